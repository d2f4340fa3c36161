import json
import random

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from transformers import BertConfig, BertModel, BertTokenizer

from modelserver.lexicon import Lexicon
from modelserver.phrases import PhraseVectors
from streams.naming import BUILT_IN
from trainer.labelled import zstd
from trainer.phrase_data import (
    STREAMS,
    Example,
    Lessons,
    build_lexicon,
    find_nouns,
    find_verbs,
    read_lessons,
    read_posts,
)
from trainer.phrase_networks import Chooser, Classifier
from trainer.phrase_practice import find_examples, practice
from trainer.phrase_teacher import Teacher
from trainer.phrase_wordings import read_written
from trainer.phrases import main, write


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def data(tmp_path):
    spans = tmp_path / "labelled" / "stressor_spans"
    spans.mkdir(parents=True)
    train = {"id": "s-1", "text": "rent for Quillon", "spans": [{"start": 0, "end": 16, "name": "rent"}]}
    (spans / "past_train.jsonl").write_text(lines([train]))
    late = {"time": "2020-01-01", "text": "zorblat", "spans": [{"start": 0, "end": 7, "name": "rent"}]}
    (spans / "more.jsonl").write_text(lines([train | {"id": "s-2", "text": "rent for a month"}, late]))
    for name in ("later", "2020"):
        (spans / f"{name}.jsonl").write_text(lines([late] * 3))
    for name in ("dev", "test"):
        (spans / f"past_{name}.jsonl").write_text(lines([{"id": f"s-{name}", "text": "", "spans": []}]))
    posts = [(str(n), "2019-12-31", f"writer{n}", "overdue rent, a hurricane, a gazebo") for n in range(8)]
    posts += [(f"x{n}", "2019-12-31", "one writer", "flimbo") for n in range(8)]
    posts += [(f"y{n}", "2020-01-01", f"writer{n}", "zorblat") for n in range(8)]
    posts += [("test", "2019-01-01", "writer0", "held out")]
    for stream in STREAMS:
        (tmp_path / "streams" / stream).mkdir(parents=True)
        rows = lines(dict(zip(("id", "time", "author", "text"), post, strict=True)) for post in posts)
        (tmp_path / "streams" / stream / "posts.jsonl.zst").write_bytes(zstd.compress(rows.encode()))
    return tmp_path


def test_only_shared_words_from_before_the_cut_off_are_learnt(data):
    rng = random.Random(0)
    lessons, posts = read_lessons(data, rng), list(read_posts(data))
    pretrained = Tokenizer(WordLevel({"Ġthe": 0, "ĠFerry": 1, "ible": 2}, "Ġthe"))
    lexicon = build_lexicon(posts, lessons, [pretrained])
    assert tuple(lessons.names) == BUILT_IN
    assert [span.text for span in lessons.spans] == ["rent for Quillon", "rent for a month"]
    assert not any("held out" in text for _, text in posts)
    assert not {"zorblat", "flimbo", "quillon", "ible"} & set(lexicon.words)
    assert lexicon.rows["gazebo"] < lexicon.familiar <= min(lexicon.rows["hurricane"], lexicon.rows["ferry"])
    found = find_examples([text for _, text in posts], lessons, rng)
    assert (("overdue", "rent"), BUILT_IN.index("rent")) in {(one.phrase, one.name) for one in found}
    assert find_nouns(["I sat in the gazebo, a quiet place."]) == {"gazebo"}
    assert find_verbs(["I sat in the gazebo, a quiet place."]) == {"sat"}


def test_a_pattern_is_spelt_out_with_every_choice():
    pairs = read_written(random.Random(0)).pairs
    assert {("work is awful", "job"), ("work is killing me", "job"), ("hit me", "family abuse")} <= set(pairs)
    assert not any(set(wording) & set("/_@{") for wording, _ in pairs)


def test_the_served_networks_agree_with_the_trained_ones(tmp_path):
    torch.manual_seed(0)
    lexicon, names = Lexicon(["a", "b", "c", "d"], 3), ["forwards", "backwards"]
    classifier = Classifier(torch.randn(4, 16), classes=3)
    phrases = [[0, 1], [1, 0], [2], [0, 3, 1]]
    classifier.learn([*zip(phrases, [0, 1, 2, 2], strict=True)], random.Random(0), epochs=30)
    chooser = Chooser(classifier.table, classes=3)
    around = torch.tensor([lexicon.surroundings(f"{word} a ? d", 4, 5) for word in "bc" * 64])
    chooser.learn(torch.tensor([[3, -1]] * 128), around, torch.eye(3)[[0, 1] * 64], epochs=30)
    lessons = Lessons(names, [(("a", "b"), 0), (("c",), 2)], [], frozenset(), frozenset())
    write(tmp_path, lexicon, lessons, {"a"}, classifier, chooser)

    served = PhraseVectors(tmp_path)
    assert [served.was_taught(*words) for words in ("ab", "ba", "a", "c")] == [True, False, False, False]
    assert served.classify(phrases).argmax(axis=1).tolist() == [0, 1, 2, 2]
    np.testing.assert_allclose(served.classify(phrases), classifier.classify(phrases), atol=0.02)
    assert served.choose([[3], [3]], around[:2].tolist()).argmax(axis=1).tolist() == [0, 1]
    around = torch.randint(-1, 4, (len(phrases), around.shape[1]))
    trained = chooser(torch.tensor([[*phrase, -1, -1][:3] for phrase in phrases]), around)[:, :-1].detach()
    np.testing.assert_allclose(
        served.choose(phrases, around.tolist()), trained, atol=0.03 * trained.abs().max()
    )


def test_the_teacher_names_each_span_of_a_post_by_the_words_beside_it(tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "my", "dad", "wife", "boss", "shouts", "and"]
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(tmp_path)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(words), initializer_range=0.2, **sizes)).save_pretrained(tmp_path)
    examples = [
        Example("my wife shouts", 8, 14, 1),
        Example("my boss and my dad shouts", 3, 7, 2),
        Example("my boss and my dad shouts", 19, 25, 0),
    ]
    teacher = Teacher(str(tmp_path), ["dad", "wife"])

    teacher.learn(examples, random.Random(0), epochs=60)

    assert teacher.answer(examples[::-1]).argmax(1).tolist() == [0, 2, 1]


def test_practice_puts_whole_wordings_into_other_posts():
    rng = random.Random(0)
    spans = [Example("my rent and exams, sadly", 3, 7, 0), Example("my rent and exams, sadly", 12, 17, 1)]
    spans.append(Example("the final exams", 4, 15, 1))
    lessons = Lessons(["rent", "exams"], [], spans, frozenset(), frozenset([spans[0].text]))

    made = practice(["No, our rent is late. Sorry"] * 9, lessons, rng)

    wordings = {(text, text[start:end]) for text, start, end, _ in made}
    assert {wording for text, wording in wordings if text.endswith("and final exams, sadly")} > {
        "final exams"
    }
    found = {wording for text, wording in wordings if text.startswith("No")}
    assert (
        {"rent"}
        < found
        <= {before + "rent" + after for before in ("", "our ") for after in ("", " is", " is late")}
    )


def test_a_wrong_data_folder_is_explained(tmp_path):
    result = CliRunner().invoke(main, [str(tmp_path), "--out", str(tmp_path / "out")])
    assert result.exit_code == 1
    assert "past_train.jsonl is missing" in result.output

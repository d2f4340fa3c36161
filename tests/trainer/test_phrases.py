import json
import random

import numpy as np
import pytest
import torch
from backports import zstd
from click.testing import CliRunner
from tokenizers import Tokenizer
from tokenizers.models import WordLevel

from modelserver.lexicon import Lexicon
from modelserver.phrases import PhraseVectors
from streams.naming import BUILT_IN
from trainer.phrase_data import (
    STREAMS,
    Lessons,
    build_lexicon,
    find_examples,
    find_nouns,
    find_verbs,
    read_lessons,
    read_posts,
)
from trainer.phrase_networks import Chooser, Classifier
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
    chooser = Chooser(classifier.table, torch.randn(3, 16), torch.tensor([0, 1, 2, 0], dtype=torch.int8))
    around = torch.tensor([lexicon.surroundings(f"{word} a ? d", 4, 5) for word in "bc" * 64])
    doubts, answers = torch.full((128, 3), 1 / 3), torch.tensor([0, 1] * 64)
    chooser.learn_topics(around, answers)
    chooser.learn(doubts, around, answers, epochs=20)
    write(
        tmp_path,
        lexicon,
        Lessons(names, [(("a", "b"), 0), (("c",), 2)], [], frozenset(), []),
        {"a"},
        classifier,
        chooser,
    )

    served = PhraseVectors(tmp_path)
    assert [served.was_taught(*words) for words in ("ab", "ba", "a", "c")] == [True, False, False, False]
    assert served.classify(phrases).argmax(axis=1).tolist() == [0, 1, 2, 2]
    np.testing.assert_allclose(served.classify(phrases), classifier.classify(phrases), atol=0.02)
    assert served.choose(doubts[:2].numpy(), around[:2].tolist()) == [0, 1]
    assert served.choose(np.array([[0.01, 0.9, 0.09], [0.9, 0.01, 0.09]]), around[:2].tolist()) == [1, 0]
    around, doubts = torch.randint(-1, 4, (200, around.shape[1])), torch.rand(200, 3).mul(2).softmax(1)
    trained = chooser(doubts, around)[:, :-1].argmax(1).numpy()
    assert np.mean(served.choose(doubts.numpy(), around.tolist()) == trained) > 0.98


def test_a_wrong_data_folder_is_explained(tmp_path):
    result = CliRunner().invoke(main, [str(tmp_path), "--out", str(tmp_path / "out")])
    assert result.exit_code == 1
    assert "past_train.jsonl is missing" in result.output

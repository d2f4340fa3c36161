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
from trainer.phrase_data import STREAMS, build_lexicon, read_lessons, read_posts, sample_phrases
from trainer.phrases import Student, main


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def data(tmp_path):
    spans = tmp_path / "labelled" / "stressor_spans"
    spans.mkdir(parents=True)
    train = {"id": "s-1", "text": "rent for Quillon", "spans": [{"start": 0, "end": 16, "name": "rent"}]}
    (spans / "past_train.jsonl").write_text(lines([train]))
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
    assert not any("held out" in text for _, text in posts)
    assert not {"zorblat", "flimbo", "quillon", "ible"} & set(lexicon.words)
    assert lexicon.rows["gazebo"] < lexicon.familiar <= min(lexicon.rows["hurricane"], lexicon.rows["ferry"])
    assert ("overdue", "rent") in sample_phrases(posts, lessons, lexicon, 10, rng)


def test_the_served_student_agrees_with_the_trained_one(tmp_path):
    torch.manual_seed(0)
    student = Student(torch.randn(4, 16), familiar=3, classes=3)
    phrases = [[0, 1], [1, 0], [2], [0, 3, 1]]
    student.learn(phrases, torch.eye(3)[[0, 1, 2, 2]], random.Random(0), epochs=30)
    student.save(tmp_path, Lexicon(["a", "b", "c", "d"], 3), ["forwards", "backwards"])
    served = PhraseVectors(tmp_path).classify(phrases)
    trained = torch.cat([student(torch.tensor([phrase])).softmax(1) for phrase in phrases]).detach()
    assert served.argmax(axis=1).tolist() == [0, 1, 2, 2]
    np.testing.assert_allclose(served, trained, atol=0.02)


def test_a_wrong_data_folder_is_explained(tmp_path):
    result = CliRunner().invoke(main, [str(tmp_path), "--out", str(tmp_path / "out")])
    assert result.exit_code == 1
    assert "past_train.jsonl is missing" in result.output

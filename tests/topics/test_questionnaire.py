"""Questionnaire estimates, on simulated people."""

import json
import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from modelserver.errors import ModelError
from trainer.questionnaire import erisk, metrics
from trainer.questionnaire.classifiers import Ordinal
from trainer.questionnaire.estimation import estimate
from trainer.questionnaire.form import Form

ORDINAL = ("--classifier", "ordinal")
BASELINES = ("all 0", "all 6", "average")


@pytest.fixture(scope="module")
def cohort(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    cli("questionnaire", "simulate", folder)
    return folder


def beats_the_baselines(lines, metric):
    errors = {line["run"]: line[metric] for line in lines}
    return errors["estimates"] < min(errors[name] for name in BASELINES)


def test_estimates_beat_the_baselines_on_a_simulated_cohort_and_open_no_store(
    cli, cohort, tmp_path, monkeypatch
):
    monkeypatch.setenv("STRESSWATCH_DATA", str(tmp_path / "data"))
    learning = ("--train", cohort / "train", "--answers", cohort / "train.txt", *ORDINAL)
    (tmp_path / "run.txt").write_text(cli("questionnaire", "estimate", cohort / "test", *learning))
    scoring = (tmp_path / "run.txt", cohort / "test.txt", "--train-answers", cohort / "train.txt")
    lines = cli("questionnaire", "score", *scoring, "--json")
    assert list(lines[0]) == ["run", "MZOE", "MAE", "MAEmacro", "RS", "ECS", "SCS", "WCS", "GED"]
    assert beats_the_baselines(lines, "MAE") and beats_the_baselines(lines, "GED")
    assert not (tmp_path / "data").exists()


def test_shuffled_answers_do_not(cli, cohort):
    given = (cohort / "train", cohort / "train.txt", "--folds", 3, *ORDINAL, "--json")
    lines = cli("questionnaire", "validate", *given, "--shuffle")
    assert not beats_the_baselines(lines, "MAE") and not beats_the_baselines(lines, "GED")


def test_another_questionnaire_and_posts_with_authors(cli, planted, tmp_path):
    posts = [{"text": text, "author": f"{subject}{n % 3}"} for n, (subject, text) in enumerate(planted(15))]
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, posts)))
    given = {one["author"]: 3 if one["author"].startswith("exam") else 0 for one in posts}
    (tmp_path / "phq.txt").write_text(
        "".join(f"{who} {f'{answer} ' * 8}1\n" for who, answer in given.items())
    )
    options = ("--train", tmp_path / "posts.jsonl", "--answers", tmp_path / "phq.txt", "--form", "PHQ-9")
    lines = cli("questionnaire", "estimate", tmp_path / "posts.jsonl", *options, *ORDINAL, "--json")
    assert {line["id"]: line["scales"]["total"] for line in lines} == {k: 8 * v + 1 for k, v in given.items()}
    assert list(lines[0]["answers"]) == list("123456789")
    (tmp_path / "phq.txt").write_text("exam0 0 0 0 0 0 0 0 0 0")
    cli("questionnaire", "estimate", tmp_path / "posts.jsonl", *options, *ORDINAL, refusal="and 3 more, whom")


def test_nothing_stands_in_for_tabpfn(cli, cohort, monkeypatch):
    def unreachable(*_):
        raise LocalEntryNotFoundError("no connection")

    arguments = ("questionnaire", "validate", cohort / "train", cohort / "train.txt")
    monkeypatch.setitem(sys.modules, "tabpfn", None)
    assert not cli(*arguments, refusal="pip install '.[tabpfn]'")
    monkeypatch.setitem(sys.modules, "tabpfn", SimpleNamespace(TabPFNClassifier=None))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    assert not cli(*arguments, refusal="weights could not be fetched")


def test_the_ordinal_model_gives_only_answers_that_it_has_seen_and_in_order():
    share = np.linspace(0, 1, 30, dtype=np.float32)
    shares = np.stack([share, 1 - share], axis=1)
    answers = np.stack([np.repeat([0, 2, 6], 10), np.full(30, 4)], axis=1)
    assert estimate(Ordinal(), shares, answers, shares[[0, 15, 29]]).tolist() == [[0, 4], [2, 4], [6, 4]]


def test_the_metrics_match_worked_values():
    form = Form.load("ede-q")
    true, estimated = np.zeros((2, 2, 22), np.int64)
    true[0, form.items.index(8)] = 4  # It counts in both shape and weight.
    estimated[1, form.items.index(19)] = 5
    assert metrics.errors(form, true, estimated) == pytest.approx(
        {
            "MZOE": 2 / 44,
            "MAE": 9 / 44,
            "MAEmacro": ((0 + 4) / 2 + 5 / 22) / 2,
            "RS": 0,
            "ECS": math.sqrt((5 / 5) ** 2 / 2),
            "SCS": math.sqrt((4 / 8) ** 2 / 2),
            "WCS": math.sqrt((4 / 5) ** 2 / 2),
            "GED": math.sqrt((((4 / 8 + 4 / 5) / 4) ** 2 + (1 / 4) ** 2) / 2),
        }
    )
    assert metrics.baselines(form, estimated, 1)["average"][0, form.items.index(19)] == 3


def test_writings_are_read_whatever_their_order_and_root(tmp_path):
    (tmp_path / "a.XML").write_text(
        "<people><WRITING><TEXT> later &amp; last </TEXT><DATE> 2021-03-05 01:00:00 </DATE></WRITING>"
        "<WRITING><DATE>2021-03-04 17:20:05</DATE><TITLE>title</TITLE><TEXT>body</TEXT></WRITING>"
        "<WRITING><TITLE/></WRITING><ID> subject1 </ID></people>",
        "utf-16",
    )
    (tmp_path / "._a.xml").write_bytes(b"\0")
    files = erisk.xml_files(tmp_path)
    assert erisk.read_writings(files, 2) == {"subject1": ["title\n\nbody", "later & last"]}
    with pytest.raises(ModelError, match="at most 1 writings"):
        erisk.read_writings(files, 1)
    with pytest.raises(ModelError, match="one file a person"):
        erisk.read_writings(files * 2, 9)
    files[0].write_text("<INDIVIDUAL><ID>a</ID><WRITING><TEXT>private & words</TEXT></WRITING></INDIVIDUAL>")
    with pytest.raises(ModelError, match=r"a\.XML is not well-formed.*line 1") as refusal:
        erisk.read_writings(files, 9)
    assert "private" not in str(refusal.value)


@pytest.mark.parametrize("line", ["a 0 3", "\ufeffa\t0\t3\r\n\r\n", '"a";0;3.0\n;;', ",a,0,3"])
def test_answers_as_people_save_them(tmp_path, line):
    (tmp_path / "answers").write_text(line, "utf-8")
    assert erisk.read_answers(tmp_path / "answers", Form("two", (1, 2), 3)) == {"a": [0, 3]}


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ("a 0", "has 1 answers"),
        ("a,0,,3", "has 3 answers"),
        ("a;1,5", "has 1 answers"),
        ("a 0 4", "item 2"),
        ("a 1.5 0", "item 1"),
        ("id q1 q2", "header"),
        ("a 0 0\na 1 1", "line 2"),
        ("", "no answers"),
    ],
)
def test_wrong_answers_are_refused(tmp_path, text, refusal):
    (tmp_path / "answers").write_text(text)
    with pytest.raises(ModelError, match=refusal):
        erisk.read_answers(tmp_path / "answers", Form("two", (1, 2), 3))


@pytest.mark.parametrize(
    ("rest", "refusal"),
    [
        ("", "highest"),
        ("highest = 3\nscales.a.items = [9]", "takes 9"),
        ("highest = 3\nlowest = 3", "less than"),
    ],
)
def test_a_wrong_questionnaire_is_refused(tmp_path, rest, refusal):
    (tmp_path / "form.toml").write_text(f'name = "own"\nitems = [1, 2]\n{rest}')
    with pytest.raises(ModelError, match=refusal):
        Form.load(str(tmp_path / "form.toml"))

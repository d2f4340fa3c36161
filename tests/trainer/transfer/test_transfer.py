"""Transfers on a tiny encoder in which, as in a real one, a word and its translation differ by one offset."""

import json
import random
from datetime import timedelta

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

from modelserver.bundle import SHIPPED, Bundle
from modelserver.errors import ModelError
from modelserver.routing import Router
from modelserver.tagger import Tagger
from stresswatch.cli import main
from tests.support import START, stresswatch
from trainer.loop import gate
from trainer.transfer.learner import ignore_shift
from trainer.transfer.tasks import read_examples

# Each phrase in English and in Swahili, word for word.
OPENINGS = [("today we really", "leo sisi kweli"), ("now they truly", "sasa wao hakika")]
MOODS = [
    [("are happy about", "tuna furaha kuhusu"), ("enjoy peace with", "tunafurahia amani na")],
    [("have fear about", "wana hofu kuhusu"), ("suffer worry with", "wanateseka wasiwasi na")],
]
THINGS = [[("music", "muziki"), ("football", "mpira")], [("rent", "kodi"), ("exams", "mitihani")]]
CLOSINGS = [("every day at home", "kila siku katika nyumba"), ("this week at work", "hii wiki katika kazi")]
EN, SW = 0, 1


def posts(language, count, seed=0):
    draw, made = random.Random(seed), []
    for number in range(count):
        label = number % 2
        parts = [
            draw.choice(choices)[language] for choices in (OPENINGS, MOODS[label], THINGS[label], CLOSINGS)
        ]
        start = len(parts[0]) + len(parts[1]) + 2
        spans = [{"start": start, "end": start + len(parts[2]), "category": "money"}] * label
        made.append({"text": " ".join(parts), "label": label, "spans": spans})
    return made


def write(path, rows, *fields):
    path.write_text("".join(json.dumps({key: row[key] for key in fields or row}) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    phrases = [*OPENINGS, *MOODS[0], *MOODS[1], *THINGS[0], *THINGS[1], *CLOSINGS]
    pairs = dict(pair for phrase in phrases for pair in zip(*map(str.split, phrase), strict=True))
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *pairs, *pairs.values()]
    tokenizer = Tokenizer(models.WordLevel({word: row for row, word in enumerate(words)}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    torch.manual_seed(0)
    model = BertModel(
        BertConfig(
            vocab_size=len(words),
            hidden_size=64,
            intermediate_size=64,
            num_hidden_layers=1,
            num_attention_heads=2,
        )
    )
    table = model.embeddings.word_embeddings.weight.data.normal_()
    table[-len(pairs) :] = table[4 : 4 + len(pairs)] + torch.randn(64)
    folder = tmp_path_factory.mktemp("encoder")
    model.save_pretrained(folder)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    return folder


def transfer(folder, encoder, task, target, *more, fields=("text", "label"), check=True):
    folder.mkdir(exist_ok=True)
    source = write(folder / "source.jsonl", posts(EN, 200), *fields)
    arguments = ["--task", task, "--source", source, "--target", write(folder / "target.jsonl", target)]
    arguments += ["--encoder", encoder, "--out", folder / "bundle", *more]
    done = CliRunner().invoke(main, ["transfer", *map(str, arguments)], catch_exceptions=False)
    assert (done.exit_code == 0) == check, done.output
    return Bundle.load(folder / "bundle") if check else done.output


def right(bundle, language, answer=lambda reading: reading.stress > 0.5):
    test = posts(language, 60, seed=9)
    readings = Tagger(bundle).tag([post["text"] for post in test])
    return np.mean([answer(reading) == post["label"] for reading, post in zip(readings, test, strict=True)])


@pytest.fixture(scope="module")
def both(tmp_path_factory, encoder):
    """The folder of a bundle that has learnt spans, and then stress."""
    folder = tmp_path_factory.mktemp("both")
    target = [{"text": post["text"], "spans": post["spans"]} for post in posts(SW, 16)]
    transfer(folder / "spans", encoder, "spans", target, "--epochs", 40, fields=("text", "spans"))
    transfer(folder, folder / "spans" / "bundle", "stress", posts(SW, 6))
    return folder / "bundle"


@pytest.mark.parametrize("options", [(), ("--method", "fine-tune"), ("--tuned", 1)])
def test_a_few_labels_give_a_bundle_for_both_languages(tmp_path, encoder, options):
    bundle = transfer(tmp_path, encoder, "stress", posts(SW, 16), *options)
    assert bundle.card.languages == ("sw", "en")
    assert min(right(bundle, SW), right(bundle, EN)) > 0.9


def test_unlabelled_posts_are_enough(tmp_path, encoder):
    bundle = transfer(tmp_path, encoder, "stress", [{"text": post["text"]} for post in posts(SW, 40)])
    assert right(bundle, SW) > 0.9


def test_a_task_that_was_not_taught_has_no_answer(tmp_path, encoder):
    bundle = transfer(tmp_path, encoder, "suicidal-ideation", posts(SW, 6))
    assert right(bundle, SW, lambda reading: reading.clinical.suicidal_ideation > 0.5) > 0.9
    (reading,) = Tagger(bundle).tag([posts(SW, 2)[1]["text"]])
    assert (reading.spans, reading.stress, reading.wellness) == ((), None, ())
    assert (reading.clinical.depression, reading.clinical.severity) == (None, None)


def test_a_second_task_joins_the_spans_and_leaves_them_as_they_were(both):
    bundle, test = Bundle.load(both), posts(SW, 20, seed=9)
    texts = [post["text"] for post in test]
    before, after = (Tagger(x).tag(texts) for x in (Bundle.load(both.parent / "spans" / "bundle"), bundle))
    assert [reading.spans for reading in before] == [reading.spans for reading in after]
    found = [[{"start": x.start, "end": x.end, "category": x.category} for x in one.spans] for one in after]
    assert found == [post["spans"] for post in test]
    assert right(bundle, SW) > 0.9
    assert all(check.passed for check in gate.compare(bundle, bundle, gate.Evidence(), 1))


def test_english_and_swahili_go_through_two_bundles_into_one_store(tmp_path, both):
    texts = {
        "en": "I can't pay my rent this month and it keeps me up at night.",
        "sw": posts(SW, 2)[1]["text"],
    }
    texts["de"] = "Ich weiß wirklich nicht, wie ich diesen Monat die Miete und den Strom bezahlen soll."
    stream = [
        {"id": f"{code}-{n}", "time": str(START + timedelta(hours=n)), "text": text, "author": f"{code}{n}"}
        for n in range(4)
        for code, text in texts.items()
    ]
    data = ("--data", tmp_path / "data")
    stresswatch("run", write(tmp_path / "posts.jsonl", stream), "--language-model", both, *data)
    query = (
        "SELECT left(id, 2) AS language, model, readable, count(),"
        " (SELECT count() FROM mentions WHERE id LIKE 'sw%') FROM posts GROUP BY ALL ORDER BY language"
    )
    rows = [
        line.split("\t") for line in stresswatch("sql", query, "--format", "TSV", *data).stdout.splitlines()
    ]
    fast, swahili = (Bundle.load(folder).model_id for folder in (SHIPPED / "fast", both))
    assert [row[:2] + row[3:] for row in rows] == [
        [code, model, "4", "4"] for code, model in (("de", fast), ("en", fast), ("sw", swahili))
    ]
    assert [row[2] in ("1", "true") for row in rows] == [False, True, True]


def test_two_models_for_one_language_are_refused(both):
    fast, swahili = (Tagger(Bundle.load(folder)) for folder in (SHIPPED / "fast", both))
    with pytest.raises(ModelError, match="one model for each language"):
        Router(fast, [swahili, Tagger(Bundle.load(both))])


def test_a_bundle_cannot_be_tuned_out_of_what_it_knows(tmp_path, both):
    assert "Transfer spans first" in transfer(
        tmp_path, both, "stress", posts(SW, 6), "--tuned", 1, check=False
    )


def test_a_head_that_ignores_a_shift_scores_both_sides_alike_and_keeps_its_mean():
    torch.manual_seed(0)
    head, source, shift = torch.nn.Linear(20, 3), torch.randn(50, 20) + 2, torch.randn(20)
    mean = head(source).mean(0).detach()
    ignore_shift(head, source, shift)
    assert torch.allclose(head(source + shift), head(source), atol=1e-4)
    assert torch.allclose(head(source).mean(0), mean, atol=1e-4)


@pytest.mark.parametrize(
    ("task", "labels", "expected"),
    [
        ("stress", [1, "0", True, "No", 1.0, None], [1, 0, 1, 0, 1, None]),
        ("severity", [1, 2, 4], [0, 1, 3]),
        ("severity", [0, 3, "Mild"], [0, 3, 1]),
        ("depression", ["minimum", "severe", 1], [0, 1, 1]),
        ("depression", [1, 2, 4], [0, 1, 1]),
        ("suicidal_ideation", ["high", "low", "suicide", "depression"], [1, 0, 1, 0]),
        ("severity", [1, 2, 3], "from 0 to 3 or from 1 to 4"),
        ("stress", [1, "maybe"], "line 2: a label for stress is one of"),
    ],
)
def test_labels_are_read_as_the_public_sets_spell_them(tmp_path, task, labels, expected):
    path = write(tmp_path / "labels.jsonl", [{"text": "words", "label": label} for label in labels])
    if isinstance(expected, str):
        with pytest.raises(ModelError, match=expected):
            read_examples(path, task)
    else:
        assert [example.label for example in read_examples(path, task)] == expected


def test_target_labels_of_one_class_are_refused(tmp_path, encoder):
    assert "is labelled 'yes'" in transfer(tmp_path, encoder, "stress", posts(SW, 8)[1::2], check=False)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"text;label\r\nkodi;1\r\n", "is CSV"), (b"PK\x03\x04\x14\xff", "a spreadsheet")]
)
def test_a_table_is_refused_by_its_name(tmp_path, content, cause):
    (path := tmp_path / "labels").write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        read_examples(path, "stress")

"""Topics of a file, with the real encoder."""

import json
import math
import sys
from collections import Counter

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer, BertConfig, BertModel

from modelserver.errors import ModelError
from streams.sources import ReadOptions
from stresswatch.topics import document, read_posts
from trainer.topics import adaptation
from trainer.topics.encoder import Encoder, shortened, unit
from trainer.topics.fitting import Recipe, fit
from trainer.topics.model import NO_TOPIC
from trainer.topics.opening import DEFAULT_ENCODER, open_encoder
from trainer.topics.words import Document, coherence, describe, diversity


def write(path, pairs):
    lines = ({"id": f"{subject}-{place}", "text": text} for place, (subject, text) in enumerate(pairs))
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def blobs(count, each=12):
    """Groups of vectors far apart, each with a word of its own."""
    chance = np.random.default_rng(0)
    groups = np.repeat(np.arange(count), each)
    vectors = chance.normal(size=(count, 64))[groups] + 0.3 * chance.normal(size=(len(groups), 64))
    documents = [Document(f"post {place}", (f"word{group}",), place) for place, group in enumerate(groups)]
    return documents, unit(vectors.astype(np.float32))


def test_planted_subjects_are_found_and_a_saved_model_keeps_their_ids(cli, planted, tmp_path):
    posts = write(tmp_path / "posts.jsonl", planted(30))
    topics = cli("topics", posts, "--json", "--save", tmp_path / "model")
    assert [list(topic) for topic in topics] == [["id", "words", "posts"]] * len(topics)
    assert [topic["id"] for topic in topics] == list(range(len(topics)))
    assert sum(topic["posts"] for topic in topics) == 90
    assert {"landlord", "exam", "dog"} <= {word for topic in topics for word in topic["words"]}
    assert cli("topics", posts, "--json", "--using", tmp_path / "model") == topics
    assert cli("topics", write(tmp_path / "reversed.jsonl", planted(30)[::-1]), "--json") == topics

    new = [("dog", "Took the dog to the vet"), ("exam", "So nervous about my chemistry exam")]
    for line in cli(
        "topics", write(tmp_path / "new.jsonl", new), "--using", tmp_path / "model", "--each-post"
    ):
        assert line["id"].split("-")[0] in topics[line["topic"]]["words"]
    link = write(tmp_path / "link.jsonl", [("link", "https://example.test/dog")])
    assert cli("topics", link, "--using", tmp_path / "model", "--each-post")[0]["topic"] is None
    assert {path.suffix for path in (tmp_path / "model").rglob("*.*")} == {".json", ".safetensors"}
    cli("topics", posts, "--save", tmp_path / "model", refusal="already exists")
    (tmp_path / "model" / "topics.json").write_text('{"format": 1, "words": [["lonely"]]}')
    cli("topics", posts, "--using", tmp_path / "model", refusal="do not belong together")


@pytest.mark.parametrize(
    ("pairs", "options", "refusal"),
    [
        ([("a", "The same post")] * 50, (), "1 different ones, and it takes 20"),
        ([("a", f"{number} {number}") for number in range(30)], (), "no topic"),
        ([("a", "One post")], ("--stressor", "rent"), "only one of"),
        ([("a", "One post")], ("--using", "nowhere", "--seed", 1), "keeps the saved model"),
        ([("a", "One post")], ("--using", "nowhere"), "holds no topic model"),
        (
            [("a", f"post {number}") for number in range(30)],
            ("--encoder", "./no/such/folder"),
            "not be loaded",
        ),
    ],
)
def test_a_mistake_is_explained(cli, tmp_path, pairs, options, refusal):
    assert not cli("topics", write(tmp_path / "posts.jsonl", pairs), *options, refusal=refusal)


def test_a_missing_extra_is_named(cli, planted, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    assert not cli("topics", write(tmp_path / "posts.jsonl", planted(8)), refusal="'.[topics]'")


def test_a_post_that_its_file_deletes_is_left_out(tmp_path):
    commit = {"collection": "app.bsky.feed.post", "operation": "create", "record": {"text": "Rent is due"}}
    commits = [commit | {"rkey": "a"}, commit | {"rkey": "b"}]
    commits.append({"collection": "app.bsky.feed.post", "operation": "delete", "rkey": "a"})
    events = (
        {"did": "did:plc:x", "time_us": 17 * 10**14, "kind": "commit", "commit": one} for one in commits
    )
    (tmp_path / "feed.jsonl").write_text("\n".join(map(json.dumps, events)))
    assert [post.id[-1] for post in read_posts([str(tmp_path / "feed.jsonl")], ReadOptions())] == ["b"]


def test_int8_vectors_match_the_float_encoder_whatever_their_batch():
    texts = [
        "The rent is late",
        "",
        "half an emoji \ud83d",
        "My exams start on Monday. " * 60,
        "The dog is ill",
    ]
    encoder = Encoder(open_encoder(DEFAULT_ENCODER))
    vectors = encoder.embed(texts)
    assert np.array_equal(vectors, np.concatenate([encoder.embed([text]) for text in texts]))
    model, tokenizer = (
        AutoModel.from_pretrained(DEFAULT_ENCODER),
        AutoTokenizer.from_pretrained(DEFAULT_ENCODER),
    )
    for place in (0, 3):
        with torch.no_grad():
            tokens = model(**tokenizer(texts[place], truncation=True, max_length=128, return_tensors="pt"))[0]
        assert unit(tokens.mean(1).numpy())[0] @ vectors[place] > 0.98


def test_a_large_file_is_read_less_deeply_unless_told():
    bundle = open_encoder(DEFAULT_ENCODER)
    windows = [
        shortened(bundle, *given).architecture.window for given in ([500], [10**4], [10**5], [10**5, 99])
    ]
    assert windows == [128, 80, 32, 99]


@pytest.mark.parametrize(("groups", "most", "expected"), [(6, 100, 6), (6, 4, 4), (130, 100, 100)])
def test_there_are_as_many_topics_as_groups_up_to_the_limit(groups, most, expected):
    documents, vectors = blobs(groups, 20)
    model = fit(documents, vectors, Recipe(most=most))
    sizes = Counter(model.assign(vectors).tolist())
    assert [sizes[topic] for topic in range(len(model.words))] == sorted(sizes.values(), reverse=True)
    assert len(model.words) == expected
    assert np.allclose(model.probabilities(vectors).sum(axis=1), 1)
    assert model.assign(model.mean[None]) == NO_TOPIC


def test_the_bertopic_library_can_do_the_clustering(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # Compiling takes a minute.
    documents, vectors = blobs(2, 12)
    assert sorted(fit(documents, vectors, Recipe("bertopic")).words) == [["word0"], ["word1"]]


def test_words_need_the_floor_of_authors_and_are_never_handles_or_links():
    texts = [f"Evicted by landlords, says @tenant{n} u/helper at https://help.test/evicted{n}" for n in "abc"]
    topic = [document(f"{text} {author}", author) for author, text in enumerate(texts)]
    topic += [document(f"Zorblat landlord {number}", 7) for number in range(9)]
    topic += [document("Quenfy, copied word for word", author) for author in range(10, 20)]
    assert describe([topic], 3) == [["evicted", "landlords", "says"]]
    with pytest.raises(ModelError, match="21 authors"):
        fit(*blobs(3), Recipe(floor=21))


def test_coherence_and_diversity_match_worked_values():
    posts = [{"a", "b"}, {"a", "b", "c"}, {"a"}, {"d"}]
    assert coherence([["a", "b"]], posts) == pytest.approx(math.log(0.5 / (0.75 * 0.5)) / math.log(2))
    assert coherence([["a", "d"], ["b", "c"]], posts) == pytest.approx((-1 + 0.5) / 2)
    assert diversity([["a", "b"], ["b", "c"]]) == 0.75


def test_an_adapted_encoder_fills_in_masks_better_and_can_be_adapted_again(cli, planted, tmp_path):
    pairs = planted(40)
    texts = [text for _, text in pairs]
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_ENCODER).train_new_from_iterator(texts, 300)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(tokenizer), initializer_range=0.2, **sizes)).save_pretrained(
        tmp_path / "base"
    )
    tokenizer.save_pretrained(tmp_path / "base")
    before = Encoder(open_encoder(str(tmp_path / "base"))).embed(texts)
    losses = adaptation.adapt(str(tmp_path / "base"), texts, before, tmp_path / "once", epochs=15)
    after = Encoder(open_encoder(str(tmp_path / "once"))).embed(texts)
    assert losses.after < losses.before
    assert not np.array_equal(before, after) and (before * after).sum(axis=1).min() > 0.9

    posts = write(tmp_path / "posts.jsonl", pairs)
    topics = cli("topics", posts, "--json", "--encoder", tmp_path / "once", "--adapt", tmp_path / "twice")
    assert topics == cli("topics", posts, "--json", "--encoder", tmp_path / "twice")

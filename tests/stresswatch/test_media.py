"""The cross-media model through the commands and the store, on invented posts and images."""

import csv
import json
import random
import shutil
import sys
from datetime import timedelta

import msgspec
import pytest
from click.testing import CliRunner
from PIL import Image
from transformers import Dinov2Config, Dinov2Model

from streams import rereading
from streams.detection.rises import Sensitivity
from streams.naming import Namer
from streams.stages import Stages
from stresswatch.cli import main
from stresswatch.media import configured_stage
from stresswatch.post_files import unlabelled_texts
from stresswatch.settings import Settings
from tests.support import NOW, START, ListTagger, post
from warehouse import backups, erasure, posts
from warehouse.records import Post
from warehouse.store import Store

TEXTS = {
    "work": ("My boss keeps piling on deadlines", "The exams are wearing me down", "I dread my job"),
    "physiological": (
        "This back pain is awful",
        "Another migraine, I feel sick",
        "My illness is getting worse",
    ),
    "none": ("A lovely walk by the river", "Pancakes for breakfast today", "What a nice sunset"),
}
COLOURS = {"work": "navy", "physiological": "maroon", "none": "yellow"}
READINGS = "SELECT id, category, stress, modalities FROM post_media FINAL ORDER BY id"


def command(*arguments, ok=True, **options):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert (done.exit_code == 0) == ok, done.output
    return done


def write(path, rows):
    path.write_bytes(b"".join(msgspec.json.encode(row) + b"\n" for row in rows))
    return path


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(autouse=True)
def own_data(tmp_path, monkeypatch):
    monkeypatch.setenv("STRESSWATCH_DATA", str(tmp_path / "data"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds images, labelled posts and `model`, which has `fast` and a tiny image encoder in it."""
    folder, chooser = tmp_path_factory.mktemp("media"), random.Random(0)
    (folder / "images").mkdir()
    for label, colour in COLOURS.items():
        Image.new("RGB", (32, 32), colour).save(folder / "images" / f"{label}.png")
    (folder / "images" / "broken.png").write_bytes(b"no image")
    rows = [
        {"text": chooser.choice(TEXTS[label]), "label": label, "image": f"{label}.png"}
        | {"comments": chooser.randrange(3) + (0 if label == "none" else 9)}
        for label in [*TEXTS] * 20
    ]
    write(folder / "labelled.jsonl", rows)
    tiny = Dinov2Config(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, image_size=56, patch_size=28
    )
    Dinov2Model(tiny).save_pretrained(folder / "dino")
    images = ("--images", folder / "images", "--image-encoder", folder / "dino", "--data", folder / "data")
    done = command("train", folder / "labelled.jsonl", "--media", "--out", folder / "model", *images)
    assert "60 posts' text, image, counts" in done.stderr
    return folder


@pytest.fixture(scope="module")
def flags(folder):
    return "--media-model", folder / "model", "--images", folder / "images"


@pytest.fixture(scope="module")
def stage(folder):
    return configured_stage(Settings(media_model=folder / "model", images=folder / "images"))


def feed(store, stage, records, batch=100, now=NOW):
    tagger = ListTagger()
    stages = Stages(store, lambda: tagger, Sensitivity(), media=stage, clock=lambda: now)
    for start in range(0, len(records), batch):
        admitted = stages.admit(records[start : start + batch])
        stages.store(admitted, stages.tag(admitted))
        stages.close(final=start + batch >= len(records))
    return stages.tally


def regulars():
    """Two authors, whose last posts are the same but for what came before them."""
    return [
        Post(f"{author}{day}", "So that happened", START + timedelta(day), author=author, comments=comments)
        for author, usual in {"Quiet": 0, "Popular": 400}.items()
        for day, comments in enumerate([usual] * 5 + [10])
    ]


def test_tag_reads_whatever_a_post_has(flags, tmp_path):
    rows = [
        {"text": "My boss keeps piling on deadlines", "image": "work.png", "comments": 9},
        {"text": "This back pain is awful"},
        {"text": "", "image": ["none.png", "work.png"]},
        {"text": "今天的工作压力真的很大，我快受不了了", "comments": 3},
        {"text": "I dread my job", "image": "broken.png"},
        {"text": "I dread my job", "image": "../dino/config.json"},
        {"text": "I dread my job", "image": {"url": "x"}},
    ]
    found = [line["media"] for line in lines(command("tag", write(tmp_path / "posts.jsonl", rows), *flags))]
    assert [(one["category"], one["modalities"]) for one in found] == [
        ("work", ["text", "image", "counts"]),
        ("physiological", ["text"]),
        ("none", ["image"]),
        (None, []),
        *[("work", ["text"])] * 3,
    ]
    assert found[0]["stress"] > 0.9 > 0.5 > found[2]["stress"]
    assert found[3]["stress"] is None
    assert "damaged" in found[4]["image_fault"]
    assert found[5] == found[6] | {"image_fault": "outside the image folder"}


def test_run_agrees_with_tag_on_a_file_that_is_newest_first(flags, tmp_path):
    file = write(tmp_path / "posts.jsonl", [*regulars()[::-1], post(1, "I dread my job", image="gone.png")])
    tagged = {line["id"]: line["media"]["stress"] for line in lines(command("tag", file, *flags))}
    assert tagged["Quiet5"] > tagged["Popular5"]
    done = command("run", file, *flags, "--no-trainer")
    assert "1 posts were read without their image: not in the image folder" in done.stderr
    with Store(tmp_path / "data") as store:
        assert {row[0]: row[2] for row in store.rows(READINGS)} == pytest.approx(tagged)
        assert store.rows("SELECT sum(posts), sum(with_text), sum(with_counts) FROM media_daily") == [
            (13, 13, 12)
        ]


def test_neither_order_nor_replays_nor_a_new_tagger_change_what_is_stored(stage, tmp_path):
    with Store(tmp_path / "once") as store:
        feed(store, stage, regulars())
        expected = store.rows(READINGS)
    with Store(tmp_path / "backwards") as store:
        feed(store, stage, regulars()[::-1], batch=5)
        assert feed(store, stage, regulars()).unchanged == 12
        assert rereading.reread(store, ListTagger(model_id="later"), ["listed"], Namer(), NOW) == 12
        assert store.rows(READINGS) == expected


def test_a_post_is_read_again_when_its_image_arrives_or_it_is_edited(folder, stage, store):
    late = post(1, "", image="late.png")
    feed(store, stage, [late])
    assert store.rows("SELECT category, stress FROM media_daily") == [("(unread)", None)]
    shutil.copy(folder / "images" / "work.png", folder / "images" / "late.png")
    assert feed(store, stage, [late]).replaced == 1
    feed(store, stage, [msgspec.structs.replace(late, time=START)])
    assert store.rows("SELECT day, category, with_image FROM media_daily") == [(START.date(), "work", 1)]


def test_forgetting_expiry_and_a_restore_cover_the_readings(stage, store, tmp_path):
    def rows(table):
        return store.column(f"SELECT uniqExact(id) FROM {table} WHERE NOT deleted")[0]

    feed(store, stage, regulars())
    backups.write(store, tmp_path / "backup.zip", tmp_path / "models")
    erasure.forget_author(store, "quiet", NOW.date())
    erasure.purge(store)
    assert rows("post_media") == rows("post_signals") == 6
    backups.restore(store, tmp_path / "backup.zip", [], tmp_path / "models", NOW.date())
    assert rows("post_media") == rows("post_signals") == 6
    kept = store.rows(READINGS)
    feed(store, stage, regulars(), now=NOW + posts.RETENTION)
    assert rows("post_signals") == 0
    assert store.rows(READINGS) == kept


def test_a_store_from_before_images_takes_its_posts_as_unchanged(store):
    before = (
        '{"id":"1","text":"a","time":null,"platform":"","community":"","author":"","language":"",'
        '"comments":null,"likes":null,"reposts":null,"is_repost":false}'
    )
    assert posts.digest(store, Post("1", "a", image="a.png"), "reader") == store.keyed_hash("reader" + before)


def test_evaluate_gives_each_categorys_f1_on_a_table_too(folder, flags, tmp_path):
    with (tmp_path / "labelled.csv").open("w", newline="") as file:
        rows = [(text, label.title(), f"{label}.png") for label, texts in TEXTS.items() for text in texts]
        csv.writer(file, delimiter=";").writerows([("Text", "Kind", "Photo"), *rows, ("No label", "", "")])
    done = command("evaluate", tmp_path / "labelled.csv", *flags, "--column", "label=Kind", "--json")
    [scores] = lines(done)
    assert "1 posts have no label" in done.stderr
    assert scores["posts"] == 9
    assert scores["macro_f1"] == scores["work_f1"] == scores["none_f1"] == 1


def test_hashtags_make_a_set_that_trains_the_papers_own_model(tmp_path):
    rows = [{"text": f"So tired of my awful job!! #{n} #WorkStress"} for n in range(10)]
    rows += [{"text": f"A lovely day :) #{n} #sunset"} for n in range(10)]
    rows += [{"text": "No hashtag here"}, {"text": "RT @someone: so tired #WorkStress"}]
    done = command("hashtags", write(tmp_path / "posts.jsonl", rows), "--keep-unlabelled")
    assert "Labelled 10 work, 10 none. 2 posts got no label." in done.stderr
    assert "Stress" not in done.stdout
    (tmp_path / "labelled.jsonl").write_text(done.stdout)
    for name in ("one", "two"):
        command(
            "train",
            tmp_path / "labelled.jsonl",
            "--media",
            "--text-encoder",
            "none",
            "--out",
            tmp_path / name,
        )
    assert (tmp_path / "one" / "media.json").read_text() == (tmp_path / "two" / "media.json").read_text()
    [scores] = lines(
        command("evaluate", tmp_path / "labelled.jsonl", "--media-model", tmp_path / "one", "--json")
    )
    assert (scores["posts"], scores["accuracy"]) == (20, 1)


def test_a_post_that_its_capture_deletes_is_not_learnt_from(tmp_path):
    commits = [
        {"operation": "create", "rkey": key, "record": {"text": f"{key} again #WorkStress"}}
        for key in ("gone", "kept")
    ]
    event = {"did": "did:plc:x", "time_us": 17 * 10**14, "kind": "commit"}
    events = [
        event | {"commit": commit | {"collection": "app.bsky.feed.post"}}
        for commit in (*commits, {"operation": "delete", "rkey": "gone"})
    ]
    capture = write(tmp_path / "feed.jsonl", events)
    assert [line["text"] for line in lines(command("hashtags", capture))] == ["kept again"]
    assert unlabelled_texts(capture) == ["kept again #WorkStress"]


def test_mistakes_name_their_cause(folder, tmp_path, monkeypatch):
    labelled, train = folder / "labelled.jsonl", ("--media", "--out", tmp_path / "new")
    few = write(tmp_path / "few.jsonl", [{"text": "a", "label": 0}, {"text": "b", "label": 1}])
    shutil.copytree(folder / "model", tmp_path / "damaged", ignore=shutil.ignore_patterns("*.onnx"))
    (tmp_path / "damaged" / "image_encoder.onnx").write_bytes(b"cut")
    plain = ("--text-encoder", "none", "--image-encoder", "none")
    for cause, arguments in {
        "has 1 '0', 1 '1'": ("train", few, *train),
        "the label is neither": (
            "train",
            write(tmp_path / "f.jsonl", [{"text": "a", "label": True}]),
            *train,
        ),
        "has no labels": ("train", labelled, *train, "--column", "label=kind"),
        "never overwritten": ("train", labelled, "--media", "--out", folder / "model"),
        "have a usable image": ("train", labelled, *train, *plain, "--images", folder / "dino"),
        "--only does not go with --media": ("train", labelled, *train, "--only", "fast"),
        "add --media": ("train", labelled, "--out", tmp_path / "new"),
        "--images does not go with": ("evaluate", labelled, "--images", folder),
        "labels that the model lacks": ("evaluate", few, "--media-model", folder / "model"),
        "Give --media-model too": ("tag", labelled, "--images", folder),
        "No cross-media model": ("tag", labelled, "--media-model", folder),
        "Copy or train it again": ("tag", labelled, "--media-model", tmp_path / "damaged"),
        "None of the 60 posts": ("hashtags", labelled),
    }.items():
        assert cause in command(*arguments, ok=False).stderr
    assert not (tmp_path / "new").exists()
    monkeypatch.setitem(sys.modules, "modelserver.media.images", None)
    assert "pip install '.[media]'" in command("tag", labelled, "--media-model", folder, ok=False).stderr

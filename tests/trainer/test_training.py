"""The data splits, `train` and `evaluate`, on a synthetic data folder and a tiny encoder."""

import json
import shutil

import pytest
import torch
from click.testing import CliRunner
from safetensors.numpy import load_file
from transformers import BertConfig, BertModel, BertTokenizer

from modelserver.bundle import Bundle, Card
from stresswatch.cli import main
from trainer import corpus
from trainer.export import build_from_adapter
from trainer.labelled import zstd

NAMES = {"rent": "money", "exams": "school", "boss": "work"}
LEAK = "I am worried about my boss, says a test set"


def span_rows(prefix, count, **fields):
    for index in range(count):
        name = list(NAMES)[index % 3]
        worried = index % 2
        opening = "I am worried about my " if worried else "I am happy with my "
        span = {"start": len(opening), "end": len(opening + name), "category": NAMES[name]}
        text = f"{opening}{name} {prefix} {index}"
        yield {"id": f"{prefix}-{index}", "text": text, "spans": [span] * worried} | fields


def post_rows(name, count, **fields):
    return [
        {"id": f"{name}{index}", "text": f"I am worried {name} {index}"} | fields for index in range(count)
    ]


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = "".join(json.dumps(row) + "\n" for row in rows).encode()
    path.write_bytes(zstd.compress(content) if path.suffix == ".zst" else content)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("research")
    sets = {
        "stressor_spans/past_train": [
            *span_rows("train", 90),
            {"id": "dreaddit-held", "text": "I am worried in one community", "spans": []},
        ],
        "stressor_spans/later": span_rows("later", 6, time="2021-05-01T00:00:00Z"),
        "stressor_spans/past_dev": span_rows("dev", 12),
        "stressor_spans/past_test": [
            *span_rows("test", 12),
            {"id": "reddit_mh-cut", "text": "A leak by its opening", "spans": []},
        ],
        "stressor_spans/2020": span_rows("drift", 4),
        "mise/train": [*span_rows("old", 6, period="2019H2"), *span_rows("new", 6, period="2020H1")],
        "mise/test": span_rows("mise", 4),
    }
    for split in ("train", "test"):
        sets[f"dreaddit/{split}"] = post_rows(f"d{split}", 8, label=1, subreddit="stress")
        sets[f"depseverity/{split}"] = post_rows(f"d{split}", 8, label="mild")
        sets[f"multiwd/{split}"] = post_rows(f"m{split}", 8, labels=["Social"])
        sets[f"sdcnl/{split}"] = post_rows(f"s{split}", 8, label="suicide")
        sets[f"sad/{split}"] = post_rows(f"covid{split}", 8, label="Work", severity=4.5, is_covid=1)
    sets["dreaddit/train"].append(
        {"id": "held", "text": "I am worried in one community too", "subreddit": "a"}
    )
    sets["sdcnl/test"].append({"text": LEAK, "label": "depression"})
    sets["multiwd/train"].append({"id": "copy", "text": LEAK.upper() + "!", "labels": []})
    for name, rows in sets.items():
        write(root / "labelled" / f"{name}.jsonl", rows)
    for file, name in corpus.STREAMS.items():
        rows = [*post_rows(name, 5, time="2019-12-31T23:00:00Z"), *post_rows("new", 5, time="2020-01-01")]
        if name == "reddit_mh":
            rows += [{"id": "cut", "text": "A leak by its opening, and then more"}, {"id": "x", "text": LEAK}]
        write(root / "streams" / file, rows)
    return root


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    encoder = tmp_path_factory.mktemp("encoder")
    words = f"[PAD] [UNK] [CLS] [SEP] [MASK] i am worried about happy with my {' '.join(NAMES)}".split()
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(encoder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(words),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
    )
    BertModel(config).save_pretrained(encoder)
    model = f"encoder = '{encoder}'\nschedule = {{epochs = %d, rate = 0.005, tokens = 512}}"
    path = encoder / "recipe.toml"
    path.write_text(
        f"teachers = 2\n[teacher]\n{model % 12}\n[accurate]\n{model % 3}\nrank = 8\nserved = 48\n"
        f"[fast]\n{model % 3}\nlayers = 1\ninner = 32\n"
    )
    return path


@pytest.fixture(scope="module")
def trained(folder, recipe, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    result = run("train", folder, "--out", out, "--recipe", recipe)
    assert result.stdout.split() == [str(out / "fast"), str(out / "accurate")], result.output
    return out


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def texts(posts):
    return " ".join(post.text.lower() for post in posts)


def test_no_test_text_is_learnt_from_labelled_or_not(folder):
    posts = corpus.load(folder)
    seen = texts(posts.train + posts.dev + posts.unlabelled)
    assert [word for word in ("test", "leak", "drift") if word in seen] == []
    assert "dev" not in texts(posts.train + posts.unlabelled)
    assert {post.severity for post in posts.train if post.stress} == {"mild"}


def test_before_leaves_out_later_posts_and_sets_collected_later(folder):
    late = ("later", "new", "covid", "mtrain", " strain")
    everything, early = corpus.load(folder), corpus.load(folder, before="2020-01-01")
    assert all(word in texts(everything.train) for word in late)
    assert not any(word in texts(early.train + early.dev + early.unlabelled) for word in late)
    assert "old" in texts(early.train)
    assert len(early.unlabelled) == 20


def test_a_held_out_community_gives_no_labels(folder):
    posts = corpus.load(folder, hold_out=["a"])
    assert [post.id for post in posts.held_out] == ["dreaddit-held"]
    assert "community" not in texts(posts.train + posts.dev)


def test_the_fast_bundle_has_learnt_and_its_card_agrees_with_evaluate(trained, folder, tmp_path):
    result = run("evaluate", folder, "--model", trained / "fast", "--json", "--data", tmp_path)

    scores = {line["set"]: line for line in map(json.loads, result.stdout.splitlines())}
    card = Card.read(trained / "fast")
    assert scores["mise"]["word_f1"] == card.scores["mise.word_f1"] > 0.9
    assert scores["multiwd"]["wellness_f1"] == scores["dreaddit"]["stress_f1"] == 1
    assert "non-commercial" in card.terms


def test_the_adapter_builds_a_bundle_that_has_learnt(trained, folder, tmp_path):
    build_from_adapter(trained / "accurate", tmp_path / "built")

    result = run(
        "evaluate", folder / "labelled/mise/test.jsonl", "--model", tmp_path / "built", "--data", tmp_path
    )

    scores = dict(line.split() for line in result.stdout.splitlines()[1:])
    assert scores["word_f1"] == scores["overlap_f1"] == scores["exact_f1"] == "1.000"
    assert Bundle.load(tmp_path / "built").weights["layers.1.expand.weight"].shape == (48, 32)


def test_a_second_run_reuses_the_teachers_and_overwrites_nothing(trained, folder, recipe, tmp_path):
    refused = run("train", folder, "--out", trained, "--recipe", recipe)
    assert (refused.exit_code, "already exists" in refused.stderr) == (1, True)

    (tmp_path / "teachers").symlink_to(trained / "teachers")
    result = run("train", folder, "--out", tmp_path, "--recipe", recipe, "--only", "fast")

    assert "teacher 1" not in result.stderr
    assert Bundle.load(tmp_path / "fast").model_id == Bundle.load(trained / "fast").model_id


def test_training_goes_on_from_finished_models_with_more_labels(trained, folder, tmp_path):
    data = shutil.copytree(folder, tmp_path / "data")
    write(data / "labelled/stressor_spans/more.jsonl", span_rows("more", 6))
    further = "[{0}]\nstart = '{1}/{0}'\nfrozen = 1\nschedule = {{epochs = 1, rate = 1e-4, tokens = 512}}\n"
    recipe, out = tmp_path / "recipe.toml", tmp_path / "out"
    recipe.write_text(
        "teachers = 0\n" + "".join(further.format(name, trained) for name in ("fast", "accurate"))
    )

    run("train", data, "--out", out, "--recipe", recipe)

    assert "more" in texts(corpus.load(data).train)
    for name in ("fast", "accurate"):
        before, after = Card.read(trained / name), Card.read(out / name)
        assert after.scores["mise.word_f1"] > 0.9
        assert after.parent == before.parent
        assert set(after.data) > set(before.data)
    before, after = (load_file(built / "accurate/adapter.safetensors") for built in (trained, out))
    moved = {name.split(".")[3] for name in before if "lora_" in name and (before[name] != after[name]).any()}
    assert moved == {"1"}


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ("teachres = 1", [], "teachres"),
        ("teachers =", [], "not a recipe"),
        ("fast.schedule.epochs = 0", [], "fast.schedule.epochs"),
        ("fast.start = 'x'", ["--before", "2020-01-01"], "may have learnt what is to be left out"),
        ("teachers = 0\nfast.start = 'nowhere'", [], "nowhere"),
        ("", ["--hold-out", "nowhere"], "No labelled post is from nowhere"),
    ],
)
def test_a_mistake_in_train_is_explained(folder, tmp_path, changes, options, message):
    (tmp_path / "recipe.toml").write_text(changes)
    result = run("train", folder, "--out", tmp_path / "out", "--recipe", tmp_path / "recipe.toml", *options)
    assert (result.exit_code, message in result.stderr) == (1, True)


def test_a_folder_without_the_data_is_explained(tmp_path):
    result = run("train", tmp_path, "--out", tmp_path / "out")
    assert (result.exit_code, "is missing" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "private", "spans": [{"start": 2, "end": 70}]}, "line 1: the span 2-70 is not within 7"),
        ({"text": "private", "spans": [{"start": 0, "end": 7, "category": "x"}]}, "category is not one of"),
        ({"spans": []}, "`text`"),
        ({"text": "private"}, "has no labels"),
    ],
)
def test_bad_labels_are_explained_without_their_text(tmp_path, row, message):
    result = run("evaluate", write(tmp_path / "labels.jsonl", [row]), "--data", tmp_path / "data")
    assert (result.exit_code, message in result.stderr, "private" in result.output) == (1, True, False)

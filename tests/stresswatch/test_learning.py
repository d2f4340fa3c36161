"""The loop, as a user runs it, with the shipped model."""

import json
import subprocess
import sys
import time
from itertools import product

import msgspec
import pytest

from modelserver.bundle import SHIPPED, Bundle
from modelserver.tagger import Tagger
from streams import synthetic
from tests.support import STRESSWATCH, calm, complaints, in_order, post, stresswatch
from warehouse import training
from warehouse.store import Store

# Nothing in these says that it is a stressor, so only labels can teach that.
NEWS = [
    f"{opening} the snarfle {ending}."
    for opening, ending in product(
        ("Well,", "So", "Apparently", "They say", "I hear", "It seems"),
        ("is back", "reached our street", "starts on Monday", "is here to stay"),
    )
]
PROBE = "Look, the snarfle is here again."


def worry(wording, chooser):
    return f"I'm so worried about {wording}. {synthetic.harmless('jazz', chooser)}"


def lines(posts):
    return "".join(msgspec.json.encode(one).decode() + "\n" for one in posts)


def labelled(text):
    start = text.index("snarfle")
    return {"text": text, "spans": [{"start": start, "end": start + 7}]}


def eventually(look):
    deadline = time.monotonic() + 300
    while not (seen := look()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return seen


def test_from_a_stream_to_better_spans_and_back(tmp_path):
    data = ("--data", tmp_path / "data")
    news = [post(42, text) for text in NEWS]
    stream = in_order(calm(45, 10), complaints("the snarfle", range(40, 43), 6, write=worry), news)
    stresswatch("run", "-", *data, input=lines(stream))
    queue = stresswatch("labels", "export", "--queue", "--format", "doccano", *data).stdout.splitlines()
    tasks = [json.loads(line) for line in queue]
    assert len(tasks) == 30
    for task in tasks:
        task["label"] = [[*labelled(task["text"])["spans"][0].values(), "stressor"]]
    (tmp_path / "done.jsonl").write_text(lines(tasks[:24]))

    command = [STRESSWATCH, "run", "-", *data]
    with Store(data[1]) as store, subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as run:
        sent = []

        def read_by():
            """Sends a post down the running stream, and returns its model and wordings."""
            sent.append(post(45, PROBE))
            print(lines(sent[-1:]), end="", file=run.stdin, flush=True)
            sql = "SELECT splitByChar('#', model)[1], wordings FROM post_texts FINAL WHERE id = {id:String}"
            return eventually(lambda: store.rows(sql, id=sent[-1].id))[0]

        first, wordings = read_by()
        assert wordings == []
        assert (
            "Training is requested" in stresswatch("labels", "import", tmp_path / "done.jsonl", *data).stderr
        )
        eventually(lambda: read_by() and not training.pending(store))
        (request,) = training.list_requests(store)
        assert request.state == "promoted", request.outcome
        eventually(lambda: read_by() == (request.model, ["snarfle"]))
        eventually(
            lambda: store.rows("SELECT 1 FROM posts WHERE id = {id:String} AND mentions", id=sent[0].id)
        )
        listed = [
            json.loads(line) for line in stresswatch("models", "list", "--json", *data).stdout.splitlines()
        ]
        assert [(x["id"], x["parent"], x["serving"]) for x in listed] == [
            (first, "", False),
            (request.model, first, True),
        ]

        assert first in stresswatch("models", "rollback", *data).stdout
        eventually(lambda: read_by() == (first, []))
        run.stdin.close()
        assert run.wait() == 0
        assert store.column("SELECT count() FROM posts") == [len(stream) + len(sent)]


def test_adapt_writes_a_bundle_that_can_be_compared_and_promoted(tmp_path):
    data, out, file = ("--data", tmp_path / "data"), tmp_path / "new", tmp_path / "labels.jsonl"
    file.write_text(lines(map(labelled, NEWS[:10])))
    assert stresswatch("adapt", file, "--out", out, *data).stdout == f"{out}\n"
    bundle = Bundle.load(out)
    assert bundle.card.parent == Bundle.load(SHIPPED / "fast").model_id
    assert [span.text for span in Tagger(bundle, 1).tag([PROBE])[0].spans] == ["snarfle"]
    assert "never overwritten" in stresswatch("adapt", file, "--out", out, *data, check=False).stderr
    assert "old stressors" in stresswatch("models", "compare", out, *data).stdout
    assert bundle.model_id in stresswatch("models", *data, "promote", out).stdout

    (tmp_path / "data/models/adapted" / bundle.model_id / "weights.safetensors").unlink()
    assert "cannot be read" in stresswatch("run", file, *data, check=False).stderr
    assert bundle.card.parent in stresswatch("models", "rollback", *data).stdout


def test_a_trainer_process_that_is_killed_leaves_the_model_serving_and_the_next_finishes(tmp_path):
    data, file = ("--data", tmp_path / "data"), tmp_path / "labels.jsonl"
    file.write_text(lines(map(labelled, NEWS[:12])))
    with Store(data[1]) as store:
        stresswatch("labels", "import", file, *data)
        with subprocess.Popen([STRESSWATCH, "trainer", "--now", *data]) as trainer:
            eventually(lambda: [one for one in training.pending(store) if one.state == "running"])
            trainer.kill()
        assert json.loads(stresswatch("tag", "-", *data, input=lines([post(0, PROBE)])).stdout)["spans"] == []
        stresswatch("trainer", "--once", *data)
        (request,) = training.list_requests(store)
    assert (request.state, request.attempts) == ("promoted", 2)


def test_a_folder_that_cannot_be_made_is_refused_before_training(tmp_path):
    (file := tmp_path / "labels.jsonl").write_text(lines(map(labelled, NEWS[:10])))
    done = stresswatch("adapt", file, "--out", file / "new", "--data", tmp_path / "data", check=False)
    assert "is not a folder that you may write in" in done.stderr and "Adapting" not in done.stderr


@pytest.mark.parametrize("command", [("adapt", "--out", "new"), ("labels", "import")])
def test_bad_offsets_are_reported_before_anything_is_done(tmp_path, command):
    (tmp_path / "bad.jsonl").write_text(lines([labelled(NEWS[0]), labelled(NEWS[1]) | {"text": "Short"}]))
    done = stresswatch(*command, "bad.jsonl", "--data", "data", check=False, cwd=tmp_path)
    assert "line 2: the span 10-17 is not within" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad.jsonl"]


def test_the_wiring_imports_no_torch():
    modules = "stresswatch.watching, " + ", ".join(f"stresswatch.commands.{x}" for x in ("labels", "models"))
    script = f"import sys, {modules}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"

"""The commands, as a user runs them, with the shipped model."""

import gzip
import json
import signal
import subprocess
import sys
import time
from itertools import islice

import msgspec
import pytest

from streams.synthetic import DEMO_ONSET, DEMO_STRESSOR, demo_stream
from tests.support import STRESSWATCH, stresswatch

LINES = [msgspec.json.encode(post).decode() + "\n" for post in islice(demo_stream(), 600)]


def sql(data, query):
    return stresswatch("sql", query, "--data", data).stdout.strip()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    data = tmp_path_factory.mktemp("demo")
    return data, stresswatch("demo", "--no-serve", "--data", data)


def test_the_demo_ends_in_an_alert_for_its_planted_stressor(demo):
    data, done = demo
    assert "synthetic" in done.stderr
    assert DEMO_STRESSOR in done.stdout
    alerts = [
        json.loads(line) for line in stresswatch("alerts", "--json", "--data", data).stdout.splitlines()
    ]
    [alert] = [alert for alert in alerts if alert["kind"] == "new"]
    assert alert["stressor"] == DEMO_STRESSOR
    assert f"{DEMO_ONSET:%Y-%m-%d}" < alert["time"] < "2025-05-08"
    assert alert["time"].endswith("T00:00:00Z")
    assert alert["authors"] >= 3 > alert["expected"]
    assert "acknowledged" in stresswatch("alerts", "--acknowledge", alert["id"], "--data", data).stdout


def test_tag_uses_the_name_that_an_analyst_gave(demo):
    data, _ = demo
    stresswatch("catalogue", "rename", "rent", "housing costs", "--data", data)
    assert "housing costs" in stresswatch("catalogue", "list", "--data", data).stdout
    assert "rent" in stresswatch("catalogue", "wordings", "housing costs", "--data", data).stdout
    tagged = stresswatch(
        "tag", "-", "--data", data, input='{"id": "1", "text": "I am so stressed about rent"}\n'
    )
    assert [span["name"] for span in json.loads(tagged.stdout)["spans"]] == ["housing costs"]


def test_tag_keeps_order_and_offsets_and_stores_nothing(tmp_path):
    texts = [
        "😀😀 I am so stressed about my exams",
        "",
        "Lovely weather today",
        "My boss is stressing me out",
    ]
    lines = [json.dumps({"id": str(number), "text": text}) for number, text in enumerate(texts)]
    done = stresswatch("tag", "-", "--data", tmp_path, input="\n".join([*lines[:2], "{broken", *lines[2:]]))
    tagged = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["id"] for line in tagged] == ["0", "1", "2", "3"]
    assert [[span["name"] for span in line["spans"]] for line in tagged] == [["exams"], [], [], ["boss"]]
    for text, line in zip(texts, tagged, strict=True):
        assert all(text[span["start"] : span["end"]] == span["text"] for span in line["spans"])
    assert "line 3" in done.stderr
    assert not (tmp_path / "store").exists()


def test_a_bad_record_is_reported_and_the_good_ones_go_on(tmp_path):
    path = tmp_path / "posts.jsonl.gz"
    path.write_bytes(
        gzip.compress("".join([LINES[0], '{"id": "x", "text": "my secret"}\n', LINES[1]]).encode())
    )
    done = stresswatch("run", path, "--data", tmp_path)
    assert "Stored 2 new posts" in done.stderr
    assert "line 2" in done.stderr
    assert "my secret" not in done.stderr
    assert sql(tmp_path, "SELECT line FROM rejects") == "2"

    assert (
        "Removed 1 " in stresswatch("forget", "--post", json.loads(LINES[0])["id"], "--data", tmp_path).stdout
    )
    assert "1 forgotten" in stresswatch("run", path, "--data", tmp_path).stderr
    assert sql(tmp_path, "SELECT count() FROM posts") == "1"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "missing.jsonl"], "missing.jsonl"),
        (["run", "bad.jsonl"], "line 1"),
        (["run", "bad.jsonl", "--floor", "1"], "floor"),
        (["tag", "bad.jsonl", "--model", "nowhere"], "nowhere"),
        (["alerts"], "no store"),
    ],
)
def test_a_mistake_fails_with_its_cause(tmp_path, arguments, cause):
    (tmp_path / "bad.jsonl").write_text('{"id": "1", "time": "someday", "text": "hello"}\n')
    assert cause in stresswatch(*arguments, "--data", "data", cwd=tmp_path, check=False).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_second_terminal_reads_a_running_store_and_a_stopped_run_resumes(tmp_path, stop):
    command = [STRESSWATCH, "run", "-", "--data", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        running.stdin.write("".join(LINES[:300]))
        running.stdin.flush()
        deadline = time.monotonic() + 120
        while (
            not (tmp_path / "store" / "owner.address").exists()
            or sql(tmp_path, "SELECT count() FROM posts") != "300"
        ):
            assert time.monotonic() < deadline
            time.sleep(0.2)
        assert stresswatch("alerts", "--json", "--data", tmp_path).stdout == ""
        running.send_signal(stop)
        assert "Traceback" not in running.stderr.read()
    done = stresswatch("run", "-", "--data", tmp_path, input="".join(LINES))
    assert "Stored 300 new posts" in done.stderr
    assert sql(tmp_path, "SELECT sum(posts) FROM communities_daily") == "600"


def test_serving_imports_no_torch():
    script = "import sys, stresswatch.watching, stresswatch.tagging; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"

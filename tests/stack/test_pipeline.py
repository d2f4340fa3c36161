"""Posts over Kafka's protocol to two workers, through Triton, into ClickHouse, with Prometheus scraping."""

import json
import shutil
import signal
import time
from contextlib import closing
from urllib.parse import quote

import pytest
import yaml
from kafka import TopicPartition
from msgspec.structs import replace

from benchmarks import faults
from modelserver.bundle import SHIPPED, Bundle, locate
from streams.stages import MOST_REJECTS_IN_A_ROW, wall_clock
from stresswatch.serving import open_lineage
from tests.stack import replay
from tests.stack.services import ROOT, Stack, fetch, until
from tests.support import stresswatch
from warehouse.metrics import METRICS
from warehouse.records import Deletion


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """The tests that take this go on, in order, from where the one before left it."""
    with Stack(tmp_path_factory.mktemp("running")) as stack:
        stack.start_all()
        yield stack


@pytest.fixture(scope="module")
def posts():
    stream = replay.stream()
    return [*stream, *replay.awkward(stream[-1])]


@pytest.fixture(scope="module")
def expected(running, posts):
    return replay.embedded(running, posts)


def start_monitoring(stack):
    """Prometheus and Alertmanager with the deployment's files, pointed at this stack's ports."""
    folder = shutil.copytree(ROOT / "deploy" / "prometheus", stack.folder / "monitoring")
    places = {"/etc/alertmanager": folder, "=/alertmanager": f"={folder / 'alerts'}"}
    alertmanager = stack.start_container("alertmanager", "/-/ready", [9093], places)

    def targets(*ports):
        return [{"targets": [f"127.0.0.1:{port}" for port in ports]}]

    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "1s"
    config["alerting"]["alertmanagers"][0]["static_configs"] = targets(alertmanager.ports[9093])
    workers, triton = config["scrape_configs"]
    port = workers.pop("dns_sd_configs")[0]["port"]
    workers["static_configs"] = targets(*(worker.ports[port] for worker in stack.workers))
    triton["static_configs"] = targets(stack.triton.ports[8002])
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    places = {"/etc/prometheus": folder, "=/prometheus": f"={folder / 'series'}"}
    alertmanager.wait()
    return stack.start_container("prometheus", "/-/ready", [9090], places).wait()


def ask(prometheus, query):
    page = fetch(prometheus.url.replace("/-/ready", f"/api/v1/query?query={quote(query)}"))[1]
    return [float(series["value"][1]) for series in json.loads(page)["data"]["result"]]


def dead_letters(stack):
    cluster = stack.settings.cluster()
    with closing(cluster.consumer()) as consumer:
        partition, letters = TopicPartition(cluster.dead_letter_topic, 0), []
        consumer.assign([partition])
        consumer.seek(partition, 0)
        end = consumer.end_offsets([partition])[partition]
        until(lambda: letters.extend(consumer.poll(500).get(partition, ())) or len(letters) >= end)
    return letters


def fresh(name, count):
    """Posts that come after the stream's."""
    last = replay.stream()[-count:]
    return [replace(post, id=f"{name}-{number}") for number, post in enumerate(last)]


def count(stack, name):
    return stack.store.column(f"SELECT count() FROM posts WHERE startsWith(id, '{name}-')")[0]


def test_the_stack_gives_the_embedded_runs_spans_counts_and_alerts(running, posts, expected):
    """Traps: a real worker starts on an empty broker; undecodable messages lie between good ones."""
    prometheus = start_monitoring(running)
    running.send([*posts[:100], *((b"bad", value) for value in replay.POISON)])
    stresswatch(
        "publish", replay.write(running.folder / "rest.jsonl", posts[100:]), env=running.environment()
    )
    until(running.is_settled, every=1)

    assert "wildfire" in str(expected["alerts"])
    assert replay.outcome(running.store) == expected
    assert running.store.column("SELECT count() FROM rejects") == [len(replay.POISON)]
    letters = dead_letters(running)
    assert [letter.value for letter in letters] == [value or b"" for value in replay.POISON]
    assert all(dict(letter.headers)["reason"] for letter in letters)

    until(lambda: ask(prometheus, "sum(stresswatch_records_total)") == [len(posts) + len(replay.POISON)])
    assert ask(prometheus, "up") == [1, 1, 1]
    assert all(ask(prometheus, 'stresswatch_records_total{outcome="stored"}'))
    assert ask(prometheus, "sum(nv_inference_request_success)")[0] > 0
    for metric in METRICS:
        assert ask(prometheus, metric.name + "_count" * (metric.kind == "histogram")), metric.name
    for worker in running.workers:
        assert all(json.loads(line)["level"] for line in worker.log.read_text().splitlines())
        assert "I am so stres" not in worker.log.read_text()
    prometheus.kill()


def test_the_other_containers_commands_run(running):
    trainer = running.start_container("trainer")
    console = running.start_container(
        "console", "/healthz", [8765], console_password="a long password"
    ).wait()
    assert fetch(console.url.replace("/healthz", "/"))[0] == 401
    assert stresswatch("sql", "SELECT 1", env=running.environment()).stdout == "1\n"
    assert trainer.must_run()
    console.kill()
    trainer.kill()


def test_a_stalled_post_holds_its_offset_and_not_the_heartbeat(running):
    """Traps: an offset that passes a post still in progress; a slow call that loses the group."""
    joins = [worker.log.read_text().count("Joined") for worker in running.workers]
    running.triton.signal(signal.SIGSTOP)
    running.send(fresh("stalled", 20))
    time.sleep(1)
    running.send(Deletion(f"later-{number}") for number in range(20))  # These need no model.
    time.sleep(running.values["kafka_session_seconds"] + 1)
    assert running.backlog() == 40
    assert [worker.log.read_text().count("Joined") for worker in running.workers] == joins
    running.workers[0].kill()
    running.triton.signal(signal.SIGCONT)
    running.workers[0].start()
    until(lambda: running.is_balanced() and not running.backlog())
    assert count(running, "stalled") == 20


def test_a_promotion_reaches_triton_and_the_workers(running):
    lineage = open_lineage(running.store, running.settings)
    child = lineage.adopt(replay.child_of(Bundle.load(SHIPPED / "fast")), wall_clock())
    lineage.promote(child.id, wall_clock())
    posts, sent = iter(fresh("promoted", 600)), []

    def both_serve_it():
        sent.extend(batch := [next(posts) for _ in range(4)])
        running.send(batch)
        return all(("stresswatch_model_info", child.id) in worker.metrics() for worker in running.workers)

    until(both_serve_it, every=0.5)
    until(lambda: not running.backlog())
    assert count(running, "promoted") == len(sent)
    assert child.id in running.store.column("SELECT DISTINCT model FROM posts")


def test_a_worker_stops_when_everything_is_bad(running):
    assert running.workers.pop().stop() == 0
    (worker,) = running.workers
    running.send([(None, b"{")] * (MOST_REJECTS_IN_A_ROW + 1000))
    assert worker.process.wait(120) == 1
    assert "records in a row could not be read" in worker.log.read_text()


def test_faults_lose_nothing_and_count_nothing_twice(stack, running, posts, expected):
    """Traps: a model or an insert that fails mid-batch; restarts and rebalances that deliver again."""
    running.close()
    stack.values["author_key"] = running.values["author_key"]
    stack.start_all()
    strikes = [fault for fault in faults.FAULTS if hasattr(stack, "broker") or fault != "broker outage"]
    faults.replay_with_faults(stack, posts, strikes, seed=0)
    assert replay.outcome(stack.store) == expected
    assert faults.embedded_with_kills(stack, posts, kills=2, seed=0) == expected


@pytest.mark.skipif(not (SHIPPED / "accurate").exists(), reason="this release has no accurate model")
def test_the_accurate_model_gives_the_embedded_runs_too(stack):
    """On a thinner stream, as the model is some twenty times slower."""
    posts = [
        post for number, post in enumerate(replay.stream()) if number % 32 == 0 or "wildfire" in post.text
    ]
    stack.values["model"] = "accurate"
    stack.start_all()
    stack.send(posts)
    until(stack.is_settled, 300, every=1)
    expected = replay.embedded(stack, posts, model=locate("accurate", stack.settings.data))
    assert expected["mentions"]
    assert replay.outcome(stack.store) == expected

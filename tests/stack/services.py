"""The deployment's services as plain processes on loopback, for the stack's tests and benchmarks."""

import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import yaml
from prometheus_client.parser import text_string_to_metric_families

from streams.kafka_marks import read_marks
from streams.kafka_messages import encode
from stresswatch.settings import Settings
from tests.stack.broker import MockBroker
from tests.support import STRESSWATCH

ROOT = Path(__file__).parents[2]
PROGRAMS = {"prometheus": "prometheus", "alertmanager": "prometheus-alertmanager"}


def tools():
    """Where tests/stack/install.sh put things."""
    return Path(os.environ["STACK_TOOLS"]).absolute()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def fetch(url, data=None):
    """The status and the body. The status is 0 if nothing answers."""
    try:
        with build_opener(ProxyHandler({})).open(url, data, timeout=10) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


def until(condition, seconds=90, every=0.2):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still not so after {seconds} s: {condition}"
        time.sleep(every)
    return result


class Service:
    """A process with its children, which is up once `url` answers 200."""

    def __init__(self, command, log, url=None, environment=None):
        self.command, self.log, self.url, self.environment = list(map(str, command)), log, url, environment
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=self.environment, start_new_session=True
            )
        return self

    def is_running(self):
        return self.process.poll() is None

    def must_run(self):
        assert self.is_running(), self.log.read_text()[-4000:]
        return True

    def is_up(self):
        return self.must_run() and fetch(self.url)[0] == 200

    def wait(self):
        until(self.is_up)
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def signal(self, number):
        os.killpg(self.process.pid, number)

    def kill(self):
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                self.signal(signal.SIGKILL)
        self.process.wait()

    def metrics(self):
        """The samples of /metrics, by name and label values."""
        page = fetch(self.url.rpartition("/")[0] + "/metrics")[1]
        samples = (sample for family in text_string_to_metric_families(page) for sample in family.samples)
        return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


class Stack(ExitStack):
    """Starts services on request and kills them all at the end. `values` are the settings that they share."""

    def __init__(self, folder, **values):
        super().__init__()
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.values = {"data": folder / "data", "trainer": False} | values
        self.values.setdefault("author_key", secrets.token_hex(32))
        self.workers = []
        self._numbers = count()

    @property
    def settings(self):
        return Settings(**self.values)

    def environment(self, **values):
        given = {f"STRESSWATCH_{name.upper()}": str(value) for name, value in (self.values | values).items()}
        return {
            name: value for name, value in os.environ.items() if not name.startswith("STRESSWATCH_")
        } | given

    def start(self, name, command, url=None, environment=None):
        service = Service(command, self.folder / f"{name}.log", url, environment or self.environment())
        self.callback(service.kill)
        return service

    def start_clickhouse(self):
        port, password = free_port(), secrets.token_hex(8)
        url = f"http://127.0.0.1:{port}"
        front = Path(__file__).with_name("clickhouse_front.py")
        command = [sys.executable, front, self.folder / "clickhouse", port, password]
        self.clickhouse = self.start("clickhouse", command, f"{url}/ping")
        self.values |= {"clickhouse_url": url, "clickhouse_password": password, "clickhouse_lease_seconds": 6}
        return self.clickhouse.wait()

    def fail_next_insert(self, table, *, stored):
        fetch(f"{self.values['clickhouse_url']}/fail?table={table}&stored={stored:d}", b"")

    def set_disk(self, *, full):
        fetch(f"{self.values['clickhouse_url']}/disk?full={full:d}", b"")

    def start_kafka(self, partitions=4, tls=None):
        """A mock broker, unless STACK_KAFKA names a real one."""
        topic = f"posts-{secrets.token_hex(4)}"
        self.values |= {
            "kafka_topic": topic,
            "kafka_group": secrets.token_hex(4),
            "kafka_partitions": partitions,
        }
        self.values |= {"kafka_session_seconds": 4, "kafka_idle_seconds": 2}
        if address := os.environ.get("STACK_KAFKA"):
            self.values["kafka_brokers"] = address
            return
        self.broker = self.enter_context(MockBroker(tls))
        self.broker.create_topic(topic, partitions)
        self.broker.create_topic(f"{topic}-dead-letters", 1)
        self.values |= {"kafka_brokers": self.broker.address, "kafka_api_version": "2.1"}
        self.values["kafka_manage_topics"] = False

    def start_container(self, name, path=None, ports=(), places=(), **values):
        """Runs a service's command of docker-compose.yml, on loopback. It is up once its first port answers.

        Each of its `ports` becomes a free one, and `places` maps its paths to ours.
        """
        ports = {port: free_port() for port in ports}
        swaps = {"0.0.0.0": "127.0.0.1", "/models": self.folder / "repository"} | dict(places) | ports
        swaps = {str(theirs): str(ours) for theirs, ours in swaps.items()}
        swap = re.compile("|".join(map(re.escape, swaps)))
        words = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"][name]["command"]
        words = [re.sub(r"\$\{\w+:-(\w+)}", r"\1", word) for word in words]
        words = [swap.sub(lambda found: swaps[found[0]], word) for word in words]
        url = path and f"http://127.0.0.1:{next(iter(ports.values()))}{path}"
        program = tools() / "triton" / "tritonserver" if name == "triton" else PROGRAMS.get(name, STRESSWATCH)
        service = self.start(
            f"{name}-{next(self._numbers)}", [program, *words], url, self.environment(**values)
        )
        service.ports = ports
        return service

    def start_triton(self):
        self.models = self.start_container("models")
        until(lambda: self.models.must_run() and (self.folder / "repository" / ".versions").exists(), 600)
        self.triton = self.start_container("triton", "/v2/models/stresswatch/ready", (8000, 8001, 8002))
        self.values["triton_url"] = f"127.0.0.1:{self.triton.ports[8001]}"
        return self.triton.wait()

    def start_worker(self, **values):
        self.workers.append(self.start_container("worker", "/readyz", [9464], **values))
        return self.workers[-1]

    def start_all(self, workers=2):
        self.start_clickhouse()
        self.start_kafka()
        self.start_triton()
        for _ in range(workers):
            self.start_worker()
        until(self.is_balanced)

    def is_balanced(self):
        """Whether every worker is ready, and holds its share of the partitions."""
        if not all(worker.is_up() for worker in self.workers):
            return False
        held = [worker.metrics().get(("stresswatch_partitions",), 0) for worker in self.workers]
        return all(held) and sum(held) == self.values["kafka_partitions"]

    @cached_property
    def store(self):
        return self.enter_context(self.settings.open_store())

    @cached_property
    def producer(self):
        producer = self.settings.cluster().producer()
        self.callback(producer.close, timeout=1)
        return producer

    @cached_property
    def observer(self):
        return self.enter_context(closing(self.settings.cluster().consumer()))

    def send(self, messages):
        """Sends posts and deletions, and pairs of a key and a value as they are."""
        messages = [one if isinstance(one, tuple) else encode(one) for one in messages]
        for sending in [
            self.producer.send(self.values["kafka_topic"], value, key) for key, value in messages
        ]:
            sending.get()

    def marks(self):
        return read_marks(self.observer, self.values["kafka_topic"]).values()

    def backlog(self):
        return sum(mark.backlog for mark in self.marks())

    def is_settled(self):
        """Whether all is stored and committed, and the windows are closed as at the end of a file."""
        said = f"Idle after {sum(mark.offset + mark.backlog for mark in self.marks())} messages."
        return any(said in log.read_text() for log in self.folder.glob("worker-*.log"))

import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from streams.delivery.outbox import Outbox
from streams.delivery.routes import Route
from warehouse.alerts import save
from warehouse.records import Alert, Signal


class Clock:
    def __init__(self):
        self.now = datetime.now(UTC).replace(microsecond=0)

    def __call__(self):
        return self.now

    def advance(self, **amount):
        self.now += timedelta(**amount)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = SimpleNamespace(path=self.path, headers=self.headers, body=body, json=json.loads(body))
        self.server.requests.append(request)
        self.server.on_request()
        self.send_response(500 if self.path == "/broken" else self.server.status)
        for name, value in self.server.reply_headers.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def receiver():
    """An HTTP server that keeps each POST in `requests` and answers with `status`, or 500 at /broken."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.reply_headers = [], 200, {}
        server.on_request = lambda: None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def raise_alert(store, clock):
    def raise_alert(alert_id="a1", communities=("campus",), store=store, **changes):
        fields = {
            "time": clock(),
            "kind": "new",
            "stressor": "zorblat",
            "phrases": ["zorblat", "zorblat fees"],
            "community": "",
            "authors": 14,
            "expected": 0.4,
            "stressor_id": 2**62 + 1,
            "category": "money",
            "window_hours": 168,
            "first_seen": clock() - timedelta(days=5),
            "live": True,
        }
        alert = Alert(id=alert_id, **fields | changes)
        until = alert.time + timedelta(days=7)
        save(store, [alert], [Signal(alert_id, alert.time, until, 1, True, alert.phrases, list(communities))])

    return raise_alert


@pytest.fixture
def flush(store, clock):
    """Flushes through a new outbox each time, as a restarted process would."""

    def flush(*routes, store=store):
        Outbox(store, [Route.model_validate({"name": "team"} | route) for route in routes], clock).flush()

    return flush

"""No Grafana runs: variables and the ClickHouse plugin's macros are expanded as their sources do it."""

import json
import re
import shutil
import subprocess
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import pytest
import yaml
from click.testing import CliRunner
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.grafana import CLICKHOUSE, Sources, build_dashboards
from dashboards.panels import DASHBOARDS, OVERVIEW
from dashboards.selection import Filters, select
from streams.synthetic import DEMO_START
from stresswatch.cli import main
from tests.support import feed
from warehouse import erasure, models, training, trends
from warehouse.metrics import METRICS
from warehouse.records import Post, Reject

DEPLOYED = Path(__file__).parents[2] / "deploy" / "grafana"
BOARDS = [json.loads((DEPLOYED / "dashboards" / f"{board.id}.json").read_text()) for board in DASHBOARDS]
AWKWARD = 'o\'brien\\ "$__timeFilter(x)" <b>'


def expand(sql, start, end, **variables):
    values = {"community": "*", "category": "*", "step": "auto"} | variables
    sql = re.sub(r"\$\{(\w+):percentencode\}", lambda found: quote(values[found[1]], safe=""), sql)
    for macro, time in (("$__fromTime", start), ("$__toTime", end)):
        sql = sql.replace(macro, f"toDateTime({int(time.timestamp())})")
    assert "$" not in sql
    return sql


def walk(node):
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from walk(child)


def test_the_deployed_files_are_current_and_fit_the_sdks_models():
    assert build_dashboards(Sources(), 3) == BOARDS, (
        "Run: stresswatch dashboards write deploy/grafana/dashboards"
    )
    register_default_plugins()
    for board in BOARDS:
        read = json.loads(JSONEncoder().encode(Dashboard.from_json(board)))
        assert read == board


def test_every_query_names_a_provisioned_data_source():
    provisioned = yaml.safe_load((DEPLOYED / "provisioning/datasources/stresswatch.yml").read_text())
    known = [{"type": source["type"], "uid": source["uid"]} for source in provisioned["datasources"]]
    asking = [
        node for node in walk(BOARDS) if node.keys() & {"targets", "target", "rawSql", "expr", "allValue"}
    ]
    assert len(asking) > 50
    assert all(node["datasource"] in known for node in asking)
    assert "${DS_" not in json.dumps(BOARDS)


def test_every_metric_and_label_exists():
    endings = {"histogram": ("_bucket", "_sum", "_count")}
    known = {metric.name + end: metric for metric in METRICS for end in endings.get(metric.kind, ("",))}
    targets = [node for node in walk(BOARDS) if "expr" in node]
    assert targets
    for target in targets:
        (metric,) = {known[name] for name in re.findall(r"stresswatch_\w+", target["expr"])}
        assert set(re.findall(r'"(\w+)"', target["expr"])) <= set(metric.values)
        labels = re.findall(r"by \((\w+)\)|\{+(\w+)", target["expr"] + target["legendFormat"])
        assert set(map("".join, labels)) <= {metric.label, "le"}


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
def test_prometheus_accepts_every_expression(tmp_path):
    expressions = [re.sub(r"\$__\w+", "5m", node["expr"]) for node in walk(BOARDS) if "expr" in node]
    rules = [{"record": f"panel:{number}", "expr": one} for number, one in enumerate(expressions)]
    (tmp_path / "rules.yml").write_text(yaml.dump({"groups": [{"name": "panels", "rules": rules}]}))
    assert subprocess.run(["promtool", "check", "rules", tmp_path / "rules.yml"]).returncode == 0


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "America/Los_Angeles"])
@pytest.mark.parametrize("minute", [2, 40])
def test_posts_of_five_minutes_ago_show_in_the_last_hour(store, zone, minute):
    now = datetime(2025, 3, 10, 0, minute, tzinfo=UTC)  # At 2 minutes, they fall in the day and week before.
    time = now - timedelta(minutes=5)
    feed(store, [Post(name, "Worried about rent", time, community=AWKWARD, author=name) for name in "abc"])
    trends.refresh(store, 3)
    found = {}
    for panel in BOARDS[0]["panels"]:
        sql = expand(panel["targets"][0]["rawSql"], now - timedelta(hours=1), now, community=AWKWARD)
        found[panel["title"]] = store.rows(f"{sql} SETTINGS session_timezone = '{zone}'")
    assert found["Summary"][0][1] == 3
    assert found["Top stressors"][0][1:] == ("rent", 3)
    ((drawn, _, posts),) = found["Categories"]
    assert posts == 3 and now - timedelta(hours=1) <= drawn <= now


class FakeGrafana(BaseHTTPRequestHandler):
    """The four calls of Grafana's HTTP API that a push makes."""

    def do_GET(self):
        self.answer(self.server.folders if self.path == "/api/folders" else self.server.sources)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/folders":
            self.server.folders.append(body)
            self.answer(body)
        elif self.path == "/api/dashboards/db" and body["overwrite"]:
            self.server.dashboards[body["folderUid"], body["dashboard"]["uid"]] = body["dashboard"]
            self.answer({"url": f"/d/{body['dashboard']['uid']}"})

    def answer(self, body):
        allowed = self.headers["Authorization"] == "Bearer right"
        self.send_response(200 if allowed else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body if allowed else {"message": "Invalid API key"}).encode())

    def log_message(self, *_):
        pass


def test_push_uses_the_data_sources_that_grafana_has():
    with ThreadingHTTPServer(("127.0.0.1", 0), FakeGrafana) as server:
        server.folders, server.dashboards, server.sources = [], {}, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"

        def push(*flags, token="right"):
            return CliRunner().invoke(
                main, ["dashboards", "push", address, *flags], env={"GRAFANA_TOKEN": token}
            )

        assert "Set GRAFANA_TOKEN" in push(token="").stderr
        assert "Check the address and the token" in push(token="wrong").stderr
        assert "Add one first" in push().stderr
        server.sources = [{"type": CLICKHOUSE, "uid": "theirs"}, {"type": CLICKHOUSE, "uid": "other"}]
        assert "other, theirs" in push().stderr
        assert not server.dashboards
        assert push("--clickhouse", "theirs").stdout.split()[0] == f"{address}/d/stresswatch-overview"
        server.sources.pop()
        assert push().exit_code == 0
        server.shutdown()
    assert len(server.folders) == 1 and len(server.dashboards) == len(DASHBOARDS)
    pushed = walk([*server.dashboards.values()])
    assert {node["datasource"]["uid"] for node in pushed if "datasource" in node} == {"theirs"}


class TestOnTheDemo:
    @pytest.fixture(scope="class")
    @classmethod
    def filled(cls, demo_store):
        """The demo, and one of each thing that it lacks: a reject, a training, and two stressors at once."""
        now = datetime.now(UTC)
        texts = [f"My boss and rent, for the {number}th time: rent and my boss" for number in range(3)]
        feed(demo_store, [Post(text, text, DEMO_START, "synthetic", author=text) for text in texts], now=now)
        erasure.set_aside(demo_store, [Reject("posts.jsonl", 1, "not JSON", "{")], now.date())
        training.ask_now(demo_store, now)
        check = models.Check("new labels", 5, 0.5, 0.9, 0.52)
        models.save_verdict(demo_store, models.Verdict("adapted", "first", now, True, "Better.", [check]))
        adapted = models.Version("fast", "adapted", "first", "adapted", now)
        models.add(demo_store, adapted)
        models.promote(demo_store, adapted, now)
        trends.refresh(demo_store, 3)
        return demo_store

    def test_every_query_returns_rows_from_views_alone(self, filled):
        period = DEMO_START, datetime.now(UTC) + timedelta(minutes=1)
        tables = filled.column(
            "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View'"
        )
        boards = build_dashboards(Sources(prometheus=None), 3)
        offered = {one["name"]: one["query"] for one in boards[1]["templating"]["list"]}
        stressors = {name: key for key, name in filled.rows(expand(offered["stressor"], *period))}
        assert "demo-town" in filled.column(expand(offered["community"], *period))
        assert "money" in filled.column(expand(offered["category"], *period))
        for board in boards:
            variables = {one["name"] for one in board["templating"].get("list", [])}
            for sql in (node["rawSql"] for node in walk(board) if "rawSql" in node):
                assert set(re.findall(r"\$\{(\w+)", sql)) <= variables
                assert set(re.findall(r"\w+", sql)).isdisjoint(tables)
                queries = (expand(sql, *period, stressor=stressors[name]) for name in ("wildfire", "rent"))
                assert any(map(filled.rows, queries)), sql

    def test_grafana_and_the_console_show_the_same(self, filled):
        selection = select(filled, OVERVIEW, Filters(last="30d", community="demo-valley"), 3)
        period = [datetime.fromtimestamp(at, UTC) for at in (selection.start, selection.end)]
        for panel, built in zip(OVERVIEW.panels, BOARDS[0]["panels"], strict=True):
            sql = expand(built["targets"][0]["rawSql"], *period, community="demo-valley")
            assert filled.rows(sql) == selection.rows(filled, panel.sql)

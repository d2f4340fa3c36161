import csv
import os

import httpx
import pytest
from fastapi.testclient import TestClient

from dashboards.console.guard import LARGEST_BODY
from stresswatch.console import ConsoleActions, console_app
from stresswatch.settings import Settings
from tests.support import calm, complaints, feed, in_order, stresswatch
from warehouse import trends
from warehouse.alerts import list_alerts
from warehouse.store import Store

OWN = "http://127.0.0.1:8765"
FORMULA = '=HYPERLINK("x","y")'
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    settings = Settings.model_construct(data=tmp_path_factory.mktemp("api"), trainer=False)
    with Store(settings.data) as store:
        rise = complaints("zorblat", range(20, 24), 6)
        feed(store, in_order(calm(25), rise, calm([1], community=FORMULA), calm([1], community=" @SUM(A1)")))
        trends.refresh(store, settings.floor)
        yield TestClient(console_app(settings, store, ConsoleActions(store, settings)), OWN), store


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "elsewhere.test:8765", "Origin": "http://elsewhere.test:8765"}, 400),
        ({"Host": "127.0.0.1.elsewhere.test"}, 400),
        ({"Host": "["}, 400),
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "http://127.0.0.1:9999"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_a_forged_request_changes_nothing(console, headers, status):
    client, store = console
    before = list_alerts(store)
    answer = client.post(f"/api/alerts/{before[0].id}/state", json={"state": "dismissed"}, headers=headers)
    assert answer.status_code == status
    assert list_alerts(store) == before


def test_a_link_from_another_site_and_the_consoles_own_requests_pass(console):
    client, store = console
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert "frame-ancestors 'none'" in client.get("/alerts", headers=link).headers["Content-Security-Policy"]
    assert client.get("/api/alerts", headers=link | {"Sec-Fetch-Mode": "no-cors"}).status_code == 403
    assert client.get("/api/alerts", headers={"Host": "[::1]:8765"}).status_code == 200
    address = f"/api/alerts/{list_alerts(store)[0].id}/state"
    assert client.post(address, json={"state": "acknowledged"}, headers={"Origin": OWN}).status_code == 200
    assert list_alerts(store)[0].state == "acknowledged"


def test_a_formula_stays_text_in_a_csv(console):
    client, _ = console
    rows = csv.DictReader(client.get("/api/panels/communities.csv").text.splitlines())
    assert [(row["community"], row["posts"]) for row in rows] == [
        ("campus", "524"),
        ("' @SUM(A1)", "20"),
        (f"'{FORMULA}", "20"),
    ]
    assert client.get("/api/panels/communities").json()["rows"][2]["community"] == FORMULA


def test_every_panel_exports_what_the_api_gives(console):
    client, store = console
    chosen = {"stressor": list_alerts(store)[0].stressor_id}
    for panel in client.get("/api/panels").json():
        header, *rows = csv.reader(
            client.get(f"/api/panels/{panel['id']}.csv", params=chosen).text.splitlines()
        )
        assert header == panel["columns"]
        assert len(rows) == len(client.get(f"/api/panels/{panel['id']}", params=chosen).json()["rows"])


@pytest.mark.parametrize(
    ("method", "address", "body", "status", "says"),
    [
        ("GET", "/api/panels/nothing", None, 404, "/api/panels lists them"),
        ("GET", "/?last=soon", None, 422, "last"),
        ("GET", "/?start=0001-01-01", None, 422, "start"),
        ("GET", "/?start=2021-02-01&end=2021-01-01", None, 400, "ends before it starts"),
        ("GET", "/stressors/1", None, 404, "No stressor"),
        ("GET", "/alerts/nothing", None, 404, "No alert"),
        ("POST", "/api/stressors/rent/rename", {"name": "debt"}, 400, "merge them"),
        ("POST", "/api/stressors/rent/merge", {"into": "nothing"}, 400, "No stressor is called"),
        ("PUT", "/api/labels/nothing", {"spans": []}, 409, "no longer waits"),
        ("POST", "/api/models/rollback", None, 400, "no promotion to undo"),
        ("POST", "/api/models/nothing/promote", None, 400, "No model"),
        ("POST", "/api/tag", {"text": "secret " * 20_000}, 422, "at most 100000"),
        ("POST", "/api/tag", {"text": "x" * LARGEST_BODY}, 413, "at most"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_explained(console, method, address, body, status, says):
    answer = console[0].request(method, address, json=body)
    assert answer.status_code == status
    assert says in answer.text and "secret" not in answer.text


@pytest.mark.parametrize(
    "query", ["start=1900-01-08&end=2299-01-01", "end=1900-01-08&last=9999d", "community=%00'"]
)
def test_odd_periods_and_filters_give_a_page(console, query):
    assert console[0].get(f"/?{query}").status_code == 200


def test_a_pasted_post_gets_no_clinical_reading_and_is_not_stored(console):
    client, _ = console
    before, text = client.get("/api/revision").json(), "😭😭 I'm so stressed about rent"
    reading = client.post("/api/tag", json={"text": text}).json()
    assert [(text[span["start"] : span["end"]], span["name"]) for span in reading["spans"]] == [
        ("rent", "rent")
    ]
    assert reading.keys() == {"model", "readable", "spans", "stress", "wellness"}
    assert client.post("/api/tag", content=rb'{"text": "\ud83d rent"}', headers=JSON).status_code < 500
    assert client.get("/api/revision").json() == before


def test_others_are_let_in_only_with_a_password(tmp_path, serving):
    for flags in (("--host", "0.0.0.0"), ("--allow-host", "console.test")):
        assert (
            "STRESSWATCH_CONSOLE_PASSWORD"
            in stresswatch("serve", "--data", tmp_path, *flags, check=False).stderr
        )
    environment = os.environ | {"STRESSWATCH_CONSOLE_PASSWORD": "pässword"}
    with (
        serving("serve", "--data", tmp_path, "--allow-host", "console.test", env=environment) as address,
        httpx.Client(base_url=address, headers={"Host": "console.test"}, trust_env=False) as client,
    ):
        for page in ("/", "/api/labels/waiting", "/static/console.js"):
            assert client.get(page).headers["WWW-Authenticate"].startswith("Basic")
            assert client.get(page, auth=("anyone", "wrong")).status_code == 401
            assert client.get(page, auth=("anyone", "pässword")).status_code == 200
        assert client.get("/healthz").text == "ok\n"
        taken = stresswatch("serve", "--data", tmp_path, "--port", httpx.URL(address).port, check=False)
        assert "another --host or --port" in taken.stderr

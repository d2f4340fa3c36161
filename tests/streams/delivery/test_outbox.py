import logging
import socket
from datetime import timedelta

import pytest

from streams.delivery import channels
from streams.errors import InputError
from warehouse.alerts import decide
from warehouse.store import Store

SECRET = "whsec_" + "c2VjcmV0" * 4


@pytest.fixture
def hook(receiver):
    return {"webhook": {"url": receiver.url + "/hidden-path", "secret": SECRET}}


def heard(receiver):
    return [(request.json["type"], request.json["data"]["id"]) for request in receiver.requests]


def test_an_alert_is_delivered_once_even_across_a_restart(
    store, tmp_path, receiver, hook, raise_alert, flush
):
    raise_alert()
    flush(hook)
    flush(hook)
    store.close()
    with Store(tmp_path / "data") as reopened:
        raise_alert("a2", store=reopened)
        flush(hook, store=reopened)
    assert heard(receiver) == [("alert.raised", "a1"), ("alert.raised", "a2")]


def test_history_and_old_news_page_nobody(store, clock, receiver, hook, raise_alert, flush):
    raise_alert("replayed", live=False)
    raise_alert("stale", time=clock() - timedelta(days=4))
    raise_alert("already over")
    decide(store, "already over", "dismissed")
    flush(hook)
    assert heard(receiver) == []


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, ["founded", "money", "school"]),
        ({"kinds": ["seasonal"]}, ["yearly"]),
        ({"kinds": ["surge"]}, ["school"]),
        ({"categories": ["school", "other"]}, ["founded", "school"]),
        ({"communities": ["NURSES"]}, ["school"]),
        ({"communities": ["nurses"], "categories": ["money"]}, []),
    ],
)
def test_routes_filter(receiver, hook, raise_alert, flush, filters, expected):
    raise_alert("money")
    raise_alert("founded", category="")
    raise_alert("school", kind="surge", category="school", communities=["campus", "Nurses"])
    raise_alert("yearly", kind="seasonal")
    flush(hook | filters)
    assert [alert for _, alert in heard(receiver)] == expected


def test_each_change_between_open_and_over_is_told_once(store, receiver, hook, raise_alert, flush):
    raise_alert()
    for state in ("open", "acknowledged", "dismissed", "resolved", "open", "resolved"):
        decide(store, "a1", state)
        flush(hook)
    events = [event for event, _ in heard(receiver)]
    assert events == ["alert.raised", "alert.dismissed", "alert.raised", "alert.resolved"]
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 4


def test_an_alert_that_dies_down_recovers_even_if_the_filters_changed(
    store, clock, receiver, hook, raise_alert, flush
):
    raise_alert()
    flush(hook)
    clock.advance(days=8)
    store.save_progress({"closed": int(clock().timestamp())})
    flush(hook | {"kinds": ["surge"]})
    assert heard(receiver) == [("alert.raised", "a1"), ("alert.resolved", "a1")]


def test_failures_back_off_and_keep_their_id(store, clock, receiver, hook, raise_alert, flush):
    raise_alert()
    receiver.status = 503
    attempts = []
    for seconds in (0, 9, 1, 19, 1):
        clock.advance(seconds=seconds)
        flush(hook)
        attempts.append(len(receiver.requests))
    assert attempts == [1, 1, 2, 2, 3]
    assert store.rows("SELECT notices, attempts, error FROM deliveries") == [(0, 3, "HTTP 503")]

    receiver.status = 204
    for _ in range(2):
        clock.advance(seconds=40)
        flush(hook)
    assert len(receiver.requests) == 4
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1
    assert store.rows("SELECT notices, attempts, error FROM deliveries") == [(1, 0, "")]


@pytest.mark.parametrize(("asked", "waited"), [("120", 120), ("9" * 40, 3600), ("soon", 10)])
def test_retry_after_is_honoured_up_to_an_hour(
    store, clock, receiver, hook, raise_alert, flush, asked, waited
):
    raise_alert()
    receiver.status, receiver.reply_headers = 429, {"Retry-After": asked}
    flush(hook)
    assert store.column("SELECT next_attempt FROM deliveries") == [clock() + timedelta(seconds=waited)]


def test_a_redirect_is_not_a_delivery(store, receiver, hook, raise_alert, flush):
    raise_alert()
    receiver.status, receiver.reply_headers = 302, {"Location": receiver.url + "/sign-in"}
    flush(hook)
    assert store.rows("SELECT notices, error FROM deliveries") == [(0, "HTTP 302")]


def test_a_silent_or_broken_route_holds_up_no_other(store, receiver, hook, raise_alert, flush, monkeypatch):
    monkeypatch.setattr(channels, "TIMEOUT_SECONDS", 1)
    raise_alert("a1")
    raise_alert("a2")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        broken = {"name": "broken", "slack": {"url": receiver.url + "/broken"}}
        flush({"name": "silent", "slack": {"url": url}}, broken, hook)
    assert store.rows("SELECT route, alert, notices, error FROM deliveries ORDER BY route, alert") == [
        ("broken", "a1", 0, "HTTP 500"),
        ("silent", "a1", 0, "TimeoutError"),
        ("team", "a1", 1, ""),
        ("team", "a2", 1, ""),
    ]


def test_a_backlog_is_paced_and_none_is_lost(clock, receiver, hook, raise_alert, flush):
    for number in range(5):
        raise_alert(f"a{number}")
    sent = []
    for minutes in (0, 30, 31, 61):
        clock.advance(minutes=minutes)
        flush(hook | {"per_hour": 2})
        sent.append(len(receiver.requests))
    assert sent == [2, 2, 4, 5]


def test_a_second_sender_leaves_a_notice_in_flight_alone(receiver, hook, raise_alert, flush):
    raise_alert("a1")
    raise_alert("a2")

    def flush_meanwhile():
        receiver.on_request = lambda: None
        flush(hook)

    receiver.on_request = flush_meanwhile
    flush(hook)
    assert heard(receiver) == [("alert.raised", "a1"), ("alert.raised", "a2")]


def test_a_crash_while_sending_loses_nothing(clock, receiver, hook, raise_alert, flush, monkeypatch):
    def crash(*arguments):
        raise KeyboardInterrupt

    raise_alert()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(channels, "build_opener", crash)
        flush(hook)
    clock.advance(minutes=2)
    flush(hook)
    assert heard(receiver) == [("alert.raised", "a1")]


def test_secrets_reach_neither_the_log_nor_the_store(store, receiver, hook, raise_alert, flush, caplog):
    caplog.set_level(logging.DEBUG)
    raise_alert()
    receiver.status = 403
    flush(hook, {"name": "am", "alertmanager": {"url": receiver.url, "authorization": "hidden\nvalue"}})
    written = caplog.text + str(store.rows("SELECT * FROM delivery_states"))
    assert "Route 'team' did not take alert a1 (HTTP 403)" in written
    assert not any(secret in written for secret in ("hidden", SECRET, receiver.url))


def test_two_routes_cannot_share_a_name(hook, flush):
    with pytest.raises(InputError, match="Two routes are named 'team'"):
        flush(hook, hook)

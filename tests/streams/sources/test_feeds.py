"""The feeds, against servers on this machine that follow Jetstream's and Mastodon's protocols."""

import json
import socket
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from threading import Thread, Timer
from urllib.parse import parse_qsl, urlsplit

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from streams.errors import InputError
from streams.sources import Cursor, ReadOptions, open_source
from streams.sources.mastodon import TOKEN_VARIABLE
from warehouse.records import Deletion, Post, Reject

START = 1_700_000_000


@pytest.fixture(autouse=True)
def _direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv(TOKEN_VARIABLE, "token")


@contextmanager
def listening(handler, answer=None):
    def quiet(connection):
        with suppress(ConnectionClosed):
            handler(connection)

    with serve(quiet, "127.0.0.1", 0, process_request=answer) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.socket.getsockname()[1]}"


def query(request) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(request.path).query))


def until_cursor(location, value, **options):
    """A feed's records, up to the cursor with this value."""
    source = open_source(location, ReadOptions(**options))
    assert source.live
    watchdog = Timer(20, source.close)
    watchdog.start()
    records = []
    for record in source:
        records.append(record)
        if record == Cursor(source.name, str(value)):
            source.close()
    watchdog.cancel()
    assert records[-1] == Cursor(source.name, str(value))
    return records


def texts(records):
    return [record.text for record in records if isinstance(record, Post)]


def event(number, text=None, operation="create", **record):
    record = {"text": text or f"post {number}", "createdAt": "2023-11-14T22:13:20Z"} | record
    commit = {
        "operation": operation,
        "collection": "app.bsky.feed.post",
        "rkey": str(number),
        "record": record,
    }
    return {"did": "did:plc:a", "time_us": (START + number) * 10**6, "kind": "commit", "commit": commit}


def jetstream(events, drop_after=None):
    """Replays from the cursor, and cuts the connection after so many events."""

    def handler(connection):
        asked = query(connection.request)
        assert connection.request.path.startswith("/subscribe?")
        assert asked["wantedCollections"] == "app.bsky.feed.post"
        due = [e for e in events if isinstance(e, str) or e["time_us"] >= int(asked.get("cursor", 0))]
        for message in due[:drop_after]:
            connection.send(message if isinstance(message, str) else json.dumps(message))
        if drop_after and len(due) > drop_after:
            connection.socket.shutdown(socket.SHUT_RDWR)
        connection.recv()

    return listening(handler)


def test_jetstream_loses_and_repeats_nothing_across_broken_connections():
    events = [event(number) for number in range(20)]
    with jetstream(events, drop_after=9) as host:
        records = until_cursor(f"bluesky:ws://{host}", events[-1]["time_us"])
    assert texts(records) == [f"post {number}" for number in range(20)]
    for index, record in enumerate(records):
        if isinstance(record, Cursor):  # It never runs ahead of the posts.
            assert len(texts(records[:index])) == int(record.value) // 10**6 - START + 1


def test_jetstream_resumes_just_before_the_saved_cursor():
    events = [event(number * 10) for number in range(5)]
    with jetstream(events) as host:
        name = open_source(f"ws://{host}/subscribe", ReadOptions()).name
        records = until_cursor(
            f"bluesky:ws://{host}", events[-1]["time_us"], cursors={name: str(events[2]["time_us"])}
        )
    assert texts(records) == ["post 20", "post 30", "post 40"]


def test_jetstream_takes_the_service_s_time_and_passes_deletions_and_bad_messages_on():
    events = [event(0, createdAt="2099-01-01T00:00:00Z"), "{oops", event(1, createdAt="2014-01-01T00:00:00Z")]
    events.append(event(0, operation="delete") | {"time_us": (START + 2) * 10**6})
    with jetstream(events) as host:
        records = until_cursor(f"bluesky:ws://{host}", events[-1]["time_us"])
    first, reject, second, deletion = (record for record in records if not isinstance(record, Cursor))
    assert [first.time.timestamp(), second.time.timestamp()] == [START, START + 1]
    assert isinstance(reject, Reject)
    assert deletion == Deletion(first.id, first.platform)


def test_filters_leave_out_posts_and_still_move_the_cursor():
    written = [("My RENT!", "en-GB"), ("my parents", "en"), ("我的房租很高", "zh"), ("rent", "de")]
    events = [event(number, text, langs=[language]) for number, (text, language) in enumerate(written)]
    with jetstream(events) as host:
        records = until_cursor(
            f"ws://{host}", events[-1]["time_us"], languages=("en", "zh"), keywords=("rent", "房租")
        )
    assert texts(records) == ["My RENT!", "我的房租很高"]


def test_another_thread_can_close_a_silent_feed():
    with jetstream([]) as host:
        source = open_source(f"ws://{host}", ReadOptions())
        Timer(0.3, source.close).start()
        assert list(source) == []


def status(number):
    return {
        "id": str((START + number) * 1000 << 16),
        "created_at": "2099-01-01T00:00:00.000Z",
        "content": f"<p>post {number}</p>",
        "account": {"acct": "ann"},
    }


def update(number):
    return {"stream": ["public"], "event": "update", "payload": json.dumps(status(number))}


@contextmanager
def mastodon(timeline, sessions, timeline_path="/api/v1/timelines/public", stream=None):
    """A web server and a streaming server. Each session is what one socket sends, and is then missed."""

    def streaming(connection):
        assert query(connection.request) == (stream or {"stream": "public"})
        sent, missed = sessions.pop(0)
        for message in sent:
            connection.send(json.dumps(message))
        if sessions:
            connection.ping().wait(5)
            timeline.extend(missed)
        else:
            connection.recv()

    def guard(connection, request):
        return None if request.headers.get("Authorization") == "Bearer token" else connection.respond(401, "")

    def web(connection, request):
        path, asked = urlsplit(request.path).path, query(request)
        if path == "/api/v2/instance":
            return connection.respond(
                200, json.dumps({"configuration": {"urls": {"streaming": f"ws://{sockets}"}}})
            )
        if path != timeline_path:
            return connection.respond(404, "{}")
        limit, statuses = min(int(asked["limit"]), 40), [status(number) for number in timeline]
        if "min_id" in asked:
            statuses = [one for one in statuses if int(one["id"]) > int(asked["min_id"])][:limit]
        return connection.respond(200, json.dumps(statuses[::-1][:limit]))

    with listening(streaming, guard) as sockets, listening(None, web) as host:
        yield f"mastodon:http://{host}"


def test_mastodon_fills_a_gap_from_its_timeline_and_repeats_nothing():
    deleted = {"stream": ["public"], "event": "delete", "payload": status(1)["id"]}
    sessions = [([update(1), update(2)], range(1, 101)), ([update(100), deleted, update(101)], [])]
    before = datetime.fromtimestamp(time.time() - 1, UTC)
    with mastodon([0], sessions) as location:
        records = until_cursor(location, status(101)["id"])
    posts = [record for record in records if isinstance(record, Post)]
    assert texts(posts) == [f"post {number}" for number in range(1, 102)]
    assert Deletion(posts[0].id, posts[0].platform) in records
    assert before <= posts[-1].time <= datetime.now(UTC)
    assert posts[49].time.timestamp() == START + 50


def test_mastodon_resumes_a_hashtag_from_the_saved_cursor():
    stream = {"stream": "hashtag", "tag": "rent"}
    with mastodon([1, 2, 3], [([update(4)], [])], "/api/v1/timelines/tag/rent", stream) as server:
        location = f"{server}/tags/rent"
        records = until_cursor(location, status(4)["id"], cursors={location: status(1)["id"]})
    assert texts(records) == ["post 2", "post 3", "post 4"]


def test_mastodon_streams_without_a_timeline():
    with mastodon([], [([update(4)], [])], "/closed") as location:
        assert texts(until_cursor(location, status(4)["id"])) == ["post 4"]


def test_a_refused_token_is_an_error_that_does_not_show_it(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "hush")
    with mastodon([], []) as location, pytest.raises(InputError, match=f"401.*{TOKEN_VARIABLE}") as caught:
        list(open_source(location, ReadOptions()))
    assert "hush" not in str(caught.value)


def test_a_service_that_was_never_reached_is_an_error():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot connect"):
            list(open_source(f"ws://127.0.0.1:{unheard.getsockname()[1]}", ReadOptions()))


@pytest.mark.parametrize(
    "location", ["mastodon:", "mastodon:127.0.0.1/@ann", "bluesky:ftp://127.0.0.1", "ws://127.0.0.1:x"]
)
def test_a_malformed_address_is_refused_before_any_connection(location):
    with pytest.raises(InputError):
        open_source(location, ReadOptions())

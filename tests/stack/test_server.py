"""The store on a server. Each `Store` here stands for another host."""

import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from tests.stack import replay
from tests.stack.services import Stack
from tests.support import START, calm, complaints, feed, in_order, stages_for, stresswatch
from warehouse import analysts, trends
from warehouse.engine import Engine
from warehouse.errors import StoreError
from warehouse.store import Store


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("server")) as stack:
        stack.start_clickhouse()
        yield stack


def open_store(server, **values):
    return type(server.settings)(**server.values | values).open_store()


def test_hosts_that_start_together_migrate_once(server):
    with ThreadPoolExecutor(3) as pool:
        stores = list(pool.map(lambda _: open_store(server), range(3)))
    numbers = stores[0].column("SELECT number FROM migrations ORDER BY number")
    assert numbers == list(range(1, len(numbers) + 1))


def test_a_sole_writer_is_alone_and_shared_writers_are_not(server):
    inside, company = [], []

    def write(shared):
        with open_store(server) as store:
            for _ in range(6):
                with store.writing(shared=shared), store.writing():
                    inside.append(shared)
                    time.sleep(0.03)
                    company.append(list(inside))
                    inside.remove(shared)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, [True, True, False, False]))
    assert len(company) == 24
    assert all(present == [False] for present in company if False in present)
    other = open_store(server)
    with server.store.writing(shared=True), other.writing(shared=True):
        assert other.column("SELECT count() FROM writer_claims FINAL WHERE until > now64()") == [2]


def test_a_long_writer_keeps_the_lock_and_one_that_cannot_renew_it_is_stopped(server, monkeypatch):
    first, second = (open_store(server, clickhouse_lease_seconds=2) for _ in range(2))
    entered = threading.Event()

    def wait_for_the_lock():
        with second.writing():
            entered.set()
            return second.progress().get("slow")

    with ThreadPoolExecutor(1) as pool, first.writing():
        waiting = pool.submit(wait_for_the_lock)
        assert not entered.wait(3)

        def unreachable(*_):
            raise StoreError("unreachable")

        monkeypatch.setattr(first._connection._leases[False], "_claim", unreachable)
        slow = "INSERT INTO progress SELECT 'slow', toString(sleepEachRow(1)), 1 FROM numbers(3)"
        first.execute(slow)  # It outlasts the lease.
        assert waiting.result(30) == "0"
        with pytest.raises(StoreError, match="could not be renewed"):
            first.save_progress({"late": 1})


def test_posts_are_stored_while_they_are_counted_and_a_sole_writer_waits(server, monkeypatch):
    store, other = (open_store(server, clickhouse_database="counting") for _ in range(2))
    feed(store, calm(1))
    stages = [stages_for(one) for one in (store, other)]
    execute, waiting = store.execute, []

    def write(one):
        batch = one.admit(calm(1))
        one.store(batch, one.tag(batch))

    def enter():
        with other.writing():
            pass

    def count_slowly(sql, **parameters):
        execute(sql, **parameters)
        if not waiting:
            waiting.append(pool.submit(enter))
            list(pool.map(write, stages, timeout=30))
            assert not waiting[0].done()

    write(stages[0])
    monkeypatch.setattr(store, "execute", count_slowly)
    with ThreadPoolExecutor(3) as pool:
        trends.refresh(store, 3)
    waiting[0].result()
    trends.refresh(other, 3)
    sql = "SELECT posts FROM trends WHERE measure = 'posts' AND community = '*' AND category = '*'"
    assert store.column(sql) == [80] * len(trends.STEPS)


def test_the_lock_is_taken_only_once_the_watermark_has_passed_a_window(server):
    store, other = (open_store(server, clickhouse_database="closing") for _ in range(2))
    feed(store, calm(1))
    stages = stages_for(store)
    stages.close(final=True)
    with ThreadPoolExecutor(1) as pool, other.writing():
        pool.submit(stages.close, final=False, watermark=START + timedelta(minutes=59)).result(30)
    batch = stages.admit(calm([1]))
    stages.store(batch, stages.tag(batch))
    stages.close(final=False, watermark=START + timedelta(hours=1))
    assert int(store.progress()["closed"]) == START.timestamp() + 3600


def test_stamps_follow_the_server_whatever_a_hosts_clock_says(server, monkeypatch):
    before = server.store.stamp()
    monkeypatch.setattr(time, "time_ns", lambda: 1)
    assert open_store(server).stamp() > before


def test_a_missing_or_different_key_or_password_is_refused(server):
    assert server.store
    with pytest.raises(StoreError, match="needs STRESSWATCH_AUTHOR_KEY"):
        open_store(server, author_key=None)
    with pytest.raises(StoreError, match="not the key"):
        open_store(server, author_key=secrets.token_hex(32))
    with pytest.raises(StoreError, match="does not let") as refusal:
        open_store(server, clickhouse_password="a-wrong-password")
    assert "a-wrong-password" not in str(refusal.value)


def test_an_outage_shows_no_value_of_a_query(stack, caplog):
    stack.start_clickhouse()
    store, value = stack.store, secrets.token_hex(8)
    stack.clickhouse.kill()
    for call in (store.rows, store.execute):
        with pytest.raises(StoreError) as failure:
            call("SELECT {id:String}", id=value)
        assert value not in f"{failure.value} {caplog.text}"


def test_an_analyst_reads_every_view_and_nothing_else(server):
    store, password = server.store, server.values["clickhouse_password"]
    feed(store, calm(2, author="some-author"), clinical=True)
    for _ in range(2):
        analysts.grant(store, "it's a \\ password")
    login = {"dsn": server.values["clickhouse_url"], "database": "stresswatch", "compress": False}
    tables = store.rows("SELECT name, engine FROM system.tables WHERE database = currentDatabase()")
    with closing(Engine(**login, username="analyst", password=password)) as analyst:
        assert analyst.rows("SELECT currentUser(), count() FROM posts", {}) == [("analyst", 40)]
        for name, engine in tables:
            if engine == "View":
                analyst.rows(f"SELECT * FROM {name}", {})
                columns = {row[0] for row in store.rows(f"DESCRIBE {name}")}
                assert not columns & {"author", "text", "raw"}, name
            else:
                with pytest.raises(StoreError, match="ACCESS_DENIED"):
                    analyst.rows(f"SELECT * FROM {name}", {})
        with pytest.raises(StoreError, match=r"ACCESS_DENIED|READONLY"):
            analyst.execute("DROP VIEW posts", {})


def test_a_backup_moves_an_embedded_store_to_a_server_and_back(server, tmp_path):
    posts = in_order(calm(45), complaints("zorblat", range(40, 44), 4))
    with Store(tmp_path / "first") as store:
        feed(store, posts)
        expected, key = replay.outcome(store), store.key.decode()
    assert expected["alerts"]
    stresswatch("backup", tmp_path / "first.zip", "--data", tmp_path / "first")
    refused = stresswatch("restore", tmp_path / "first.zip", env=server.environment(), check=False)
    assert "another author key" in refused.stderr

    moved = {"clickhouse_database": "moved", "author_key": key}
    stresswatch("restore", tmp_path / "first.zip", env=server.environment(**moved))
    with open_store(server, **moved) as store:
        assert replay.outcome(store) == expected
        assert feed(store, posts).unchanged == len(posts)
    stresswatch("backup", tmp_path / "second.zip", env=server.environment(**moved))
    stresswatch("restore", tmp_path / "second.zip", "--data", tmp_path / "second")
    with Store(tmp_path / "second") as store:
        assert replay.outcome(store) == expected

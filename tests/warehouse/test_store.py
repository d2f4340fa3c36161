import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import calm, feed, stresswatch
from warehouse import engine
from warehouse.errors import StoreError
from warehouse.store import Store

HOLD = """
import sys, pathlib
from warehouse.store import Store
with Store(pathlib.Path(sys.argv[1])):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("leave", ["exit", "kill"])
def test_a_guest_writes_through_the_owner_and_takes_over_when_it_leaves(tmp_path, leave):
    data = tmp_path / ("long" * 30)  # Longer than a socket's path may be.
    with subprocess.Popen(
        [sys.executable, "-c", HOLD, data], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as owner:
        assert owner.stdout.readline() == b"held\n"
        socket = (data / "store" / "owner.address").read_text()
        assert os.stat(os.path.dirname(socket)).st_mode & 0o077 == 0  # noqa: PTH116, PTH120
        with Store(data) as guest:
            feed(guest, calm(2))
            with pytest.raises(StoreError, match="nowhere"):
                guest.rows("SELECT * FROM nowhere")
            owner.kill() if leave == "kill" else owner.stdin.close()
            owner.wait()
            feed(guest, calm([2]))
            assert guest.column("SELECT count() FROM posts") == [60]


def test_threads_write_and_query_at_once(store):
    """Trap: one client shared between threads."""
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(feed, store, calm(5, seed=seed), batch=10) for seed in range(2)]
        readers = [pool.submit(store.rows, sql) for sql in ("SELECT 1", "SELECT * FROM alerts") * 20]
        readers += [pool.submit(store.report, "SELECT count() FROM posts", "CSV") for _ in range(5)]
        for future in writers + readers:
            future.result()
    assert store.column("SELECT count() FROM posts") == [200]


def test_a_late_evening_post_keeps_its_instant_and_day_in_any_zone(tmp_path):
    """Trap: naive times are local on insert."""
    line = '{"id": "1", "time": "2021-03-01T23:30:00Z", "text": "The rent is stressing me out"}\n'
    stresswatch("run", "-", "--data", tmp_path, input=line, env=os.environ | {"TZ": "Asia/Tokyo"})
    query = "SELECT time, day FROM posts, communities_daily WHERE time = '2021-03-01 23:30:00'"
    shown = stresswatch("sql", query, "--data", tmp_path, env=os.environ | {"TZ": "America/Los_Angeles"})
    assert shown.stdout == "2021-03-01T23:30:00.000Z\t2021-03-01\n"


def test_a_users_query_cannot_write_or_leave_the_store_read_only(store):
    with pytest.raises(StoreError, match="READONLY"):
        store.report("TRUNCATE TABLE post_keys", None)
    assert feed(store, calm(1)).stored == 20


def test_a_migration_that_was_cut_short_is_repeated(tmp_path):
    with Store(tmp_path) as store:
        feed(store, calm(1))
        store.execute("TRUNCATE TABLE migrations")
    with Store(tmp_path) as store:
        assert store.column("SELECT count() FROM posts") == [20]


def test_a_store_from_a_later_release_is_refused(tmp_path):
    with Store(tmp_path) as store:
        store.insert("migrations", [{"number": 9999}])
    with pytest.raises(StoreError, match="later release"):
        Store(tmp_path)


def test_a_disk_that_is_nearly_full_refuses_posts_and_loses_none(tmp_path, monkeypatch):
    first, second = calm(1), calm([1])
    with Store(tmp_path) as store:
        feed(store, first)
    with monkeypatch.context() as patched:
        patched.setitem(engine.SETTINGS, "min_free_disk_bytes_to_perform_insert", 1 << 60)
        with Store(tmp_path) as store, pytest.raises(StoreError, match="NOT_ENOUGH_SPACE"):
            feed(store, second)
    with Store(tmp_path) as store:
        tally = feed(store, [*first, *second])
    assert (tally.unchanged, tally.stored) == (20, 20)


def test_a_lost_key_is_not_silently_replaced(tmp_path):
    Store(tmp_path).close()
    (tmp_path / "store" / "author.key").unlink()
    with pytest.raises(StoreError, match=r"author\.key is missing"):
        Store(tmp_path)

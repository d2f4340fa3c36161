from datetime import timedelta

import pytest

from tests.support import NOW, calm, feed, post, stresswatch, views
from warehouse import backups, erasure, labels
from warehouse.errors import StoreError
from warehouse.store import Store

TODAY = NOW.date()
SECRETS = [post(1, "I dread rent, marker one"), post(1, "I dread my boss, marker two", author="leaver")]


def restore(store, file, later=(), today=TODAY):
    backups.restore(store, file, later, file.parent / "restored", today)


def forget(store):
    erasure.forget_posts(store, [(SECRETS[0].id, "")], TODAY)
    erasure.forget_author(store, "leaver", TODAY)
    erasure.purge(store)


def traces(store):
    """Rows with a marker in them, cancelled or not."""
    tables = ("post_texts", "labelled_posts")
    return sum(store.column(f"SELECT count() FROM {table} WHERE text LIKE '%marker%'")[0] for table in tables)


@pytest.fixture
def backup(store, tmp_path):
    feed(store, [*calm(2), *SECRETS])
    labels.save(store, [labels.Label(SECRETS[1].text, ())], "test", NOW)
    (tmp_path / "adapted" / "abc").mkdir(parents=True)
    (tmp_path / "adapted" / "abc" / "card.json").write_text("{}")
    backups.write(store, tmp_path / "old.zip", tmp_path / "adapted")
    return tmp_path / "old.zip"


def test_a_restore_puts_back_what_the_backup_held_and_no_more(store, backup):
    before = views(store)
    feed(store, calm([2]))
    restore(store, backup)
    assert views(store) == before
    assert traces(store) == 3
    assert (backup.parent / "restored" / "abc" / "card.json").read_text() == "{}"
    assert backup.stat().st_mode & 0o077 == 0
    with pytest.raises(StoreError, match="never overwritten"):
        backups.write(store, backup, backup.parent)


def test_what_was_forgotten_or_has_expired_since_does_not_come_back(store, backup):
    forget(store)
    restore(store, backup)
    assert store.column("SELECT count() FROM posts") == [40]
    assert traces(store) == 0
    assert feed(store, SECRETS).forgotten == 2

    restore(store, backup, today=TODAY + timedelta(days=30))
    assert store.column("SELECT count() FROM post_texts") == [0]
    assert store.column("SELECT count() FROM posts") == [40]


def test_a_later_backup_tells_a_new_store_what_was_forgotten(store, backup, tmp_path):
    forget(store)
    backups.write(store, tmp_path / "later.zip", tmp_path / "adapted")
    store.close()
    stresswatch("restore", backup, "--forgotten-from", tmp_path / "later.zip", "--data", tmp_path / "new")
    assert "--replace" in stresswatch("restore", backup, "--data", tmp_path / "new", check=False).stderr
    with Store(tmp_path / "new") as restored:
        assert traces(restored) == 0
        assert restored.column("SELECT sum(authors) FROM total_counts WHERE step = 86400") == [40]


def test_a_damaged_backup_is_refused_and_a_restore_cut_short_must_be_repeated(store, backup, monkeypatch):
    damaged = bytearray(backup.read_bytes())
    damaged[len(damaged) // 2] ^= 0xFF
    (backup.parent / "damaged.zip").write_bytes(damaged)
    with pytest.raises(StoreError, match="damaged"):
        backups.read_key(backup.parent / "damaged.zip")

    forget(store)
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(backups, "_unpack_models", lambda *_: 1 / 0)
        restore(store, backup)
    with pytest.raises(StoreError, match="has not finished"):
        Store(backup.parent / "data")
    restore(store, backup)
    with Store(backup.parent / "data") as again:
        assert traces(again) == 0

"""A store as one zip file, which can fill an embedded store or a server alike.

The file holds each table in ClickHouse's Native format, the author key, and the adapted models.
"""

import os
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec

from warehouse import erasure, labels, posts
from warehouse.errors import StoreError
from warehouse.posts import ANY_PLATFORM, Held
from warehouse.store import KEY_CHECK, RESTORING, Store

_FORMAT = 1
_MANIFEST = "manifest.json"
_KEY = "author.key"
_MODELS = "models"
_NOT_DATA = ("migrations", "writer_claims")
_TOMBSTONES = ("post_keys", "forgotten")

# Posts that the backup holds whole, though they or their author have been forgotten since.
_BROUGHT_BACK = f"""
SELECT id, platform, time, text.expires FROM post_readings FINAL
LEFT JOIN (SELECT id, platform, expires, author FROM post_texts FINAL) AS text USING (id, platform)
WHERE (id, platform) IN (SELECT id, platform FROM post_keys WHERE forgotten)
    OR id IN (SELECT id FROM post_keys WHERE forgotten AND platform = '{ANY_PLATFORM}')
    OR text.author IN (SELECT mark FROM forgotten WHERE is_author)"""


class _Manifest(msgspec.Struct):
    format: int
    migrations: list[int] = []
    tables: list[str] = []


def write(store: Store, path: Path, models: Path) -> None:
    """Writes a new file, whole or not at all. Other writers wait while the tables are read."""
    if path.exists():
        raise StoreError(f"{path} already exists, and a backup is never overwritten. Name a new file.")
    if not path.parent.is_dir():
        raise StoreError(f"There is no folder {path.parent}. Make it, or name another file.")
    with TemporaryDirectory(prefix=".backup-", dir=path.parent) as scratch:
        folder, tables = Path(scratch), _tables(store)
        with store.writing():
            for table in tables:
                store.dump(table, folder / table)
        manifest = _Manifest(_FORMAT, sorted(set(store.column("SELECT number FROM migrations"))), tables)
        draft = folder / "draft.zip"
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
                archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
                archive.writestr(_KEY, store.key)
                for table in tables:
                    archive.write(folder / table, f"tables/{table}")
                    (folder / table).unlink()
                for part in sorted(models.glob("[!.]*/*")):
                    archive.write(part, f"{_MODELS}/{part.parent.name}/{part.name}")
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)


def read_key(path: Path) -> bytes:
    """The backup's author key. Reads the whole file, so that a damaged one is refused before any change."""
    with _opened(path) as (archive, _):
        if damaged := archive.testzip():
            raise BadZipFile(f"{damaged} fails its checksum")
        return archive.read(_KEY)


def holds_data(store: Store) -> bool:
    """Whether a restore would replace anything. What an unfinished restore left does not count."""
    tables = ("post_readings", "labelled_posts", "alerts_raised")
    return not store.progress().get(RESTORING) and any(
        store.rows(f"SELECT 1 FROM {table} LIMIT 1") for table in tables
    )


def restore(store: Store, path: Path, later: Sequence[Path], models: Path, today: date) -> None:
    """Replaces the store's content. What the store or a `later` backup has forgotten stays forgotten.

    Until it has finished, the store opens only for another restore.
    """
    models.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _opened(path) as (archive, manifest), store.writing():
        known = store.column("SELECT number FROM migrations")
        if not set(manifest.migrations) <= set(known):
            raise StoreError(f"A later release of Stresswatch wrote {path}. Upgrade to restore it.")
        store.save_progress({RESTORING: 1})
        for table in _tables(store):
            if table == "progress":
                store.delete(table, f"name NOT IN ('{RESTORING}', '{KEY_CHECK}')")
            elif table not in _TOMBSTONES:
                store.execute(f"TRUNCATE TABLE {table}")
        for other in later:
            with _opened(other) as (newer, _):
                _load(store, newer, _TOMBSTONES, models)
        store.delete("post_keys", "NOT forgotten")
        _load(store, archive, [table for table in _tables(store) if table in manifest.tables], models)
        _unpack_models(archive, models)
        store.advance_stamps()
        _forget_again(store, today)
        erasure.expire(store, today)
        store.save_progress({RESTORING: ""})


def _forget_again(store: Store, today: date) -> None:
    back = {(row[0], row[1]): Held(row[2], 0, row[3], False) for row in store.rows(_BROUGHT_BACK)}
    written = store.stamp()
    posts.cancel(store, back, today, written)
    tombstone = {"forgotten": True, "written": written}
    store.insert("post_keys", [{"id": post, "platform": platform} | tombstone for post, platform in back])
    erasure.purge(store)
    labels.purge(store)


def _tables(store: Store) -> list[str]:
    sql = (
        "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View' ORDER BY name"
    )
    return [table for table in store.column(sql) if table not in _NOT_DATA]


def _load(store: Store, archive: ZipFile, tables: Sequence[str], beside: Path) -> None:
    with TemporaryDirectory(prefix=".restore-", dir=beside) as scratch:
        for table in tables:
            if archive.getinfo(f"tables/{table}").file_size:
                dump = Path(archive.extract(f"tables/{table}", scratch))
                store.load(table, dump)
                dump.unlink()


def _unpack_models(archive: ZipFile, models: Path) -> None:
    with TemporaryDirectory(prefix=".restore-", dir=models) as scratch:
        names = [name for name in archive.namelist() if PurePosixPath(name).parts[0] == _MODELS]
        archive.extractall(scratch, names)
        for bundle in Path(scratch, _MODELS).glob("*"):
            shutil.rmtree(models / bundle.name, ignore_errors=True)
            bundle.rename(models / bundle.name)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[ZipFile, _Manifest]]:
    try:
        with ZipFile(path) as archive:
            manifest = msgspec.json.decode(archive.read(_MANIFEST), type=_Manifest)
            if manifest.format > _FORMAT:
                raise StoreError(f"A later release of Stresswatch wrote {path}. Upgrade to restore it.")
            yield archive, manifest
    except (BadZipFile, KeyError, EOFError, zlib.error, msgspec.DecodeError) as error:
        raise StoreError(f"{path} is damaged, or is not from `stresswatch backup` ({error}).") from error

"""The store: its folder, its key, and the calls that every other module here is written with."""

import hashlib
import re
import secrets
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from warehouse.embedded import Embedded
from warehouse.errors import StoreError


class Store:
    """The store under a data folder, migrated to this release's schema. Safe to share between threads.

    Queries take their values as keyword arguments, which ClickHouse binds to `{name:Type}`.
    """

    def __init__(self, data: Path, *, create: bool = True) -> None:
        folder = data / "store"
        if not create and not self.exists(data):
            raise StoreError(f"There is no store in {data}. Fill one with `stresswatch run`, or give --data.")
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        self._writer = FileLock(folder / "writer.lock")
        self._stamping = threading.Lock()
        self._stamp = 0
        with FileLock(folder / "setup.lock"):
            self._key = _key(folder)
            self._connection = Embedded(folder, hashlib.sha256(self._key).digest())
            try:
                self._migrate()
            except BaseException:
                self.close()
                raise

    @staticmethod
    def exists(data: Path) -> bool:
        return (data / "store").is_dir()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def rows(self, sql: str, **parameters: Any) -> list[Any]:
        return self._connection.call("rows", sql, parameters)

    def column(self, sql: str, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, **parameters)]

    def array(self, sql: str, **parameters: Any) -> Any:
        """The result as a NumPy array: one row a row where the columns share a type."""
        return self._connection.call("array", sql, parameters)

    def execute(self, sql: str, **parameters: Any) -> None:
        self._connection.call("execute", sql, parameters)

    def insert(self, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Inserts rows that all have the same keys. Columns left out take their defaults."""
        if rows:
            columns = list(rows[0])
            self._connection.call("insert", table, columns, [[row[name] for name in columns] for row in rows])

    def delete(self, table: str, where: str, **parameters: Any) -> None:
        """Rewrites the parts that hold matching rows, so that they leave the disk too.

        `where` may hold no subquery: the rewrite runs outside this session, and would block the table.
        """
        if self.rows(f"SELECT 1 FROM {table} WHERE {where} LIMIT 1", **parameters):
            self.execute(f"ALTER TABLE {table} DELETE WHERE {where}", **parameters)

    def report(self, sql: str, output_format: str | None) -> bytes:
        """Runs a user's query, read-only."""
        return self._connection.call("report", sql, output_format)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Makes the caller the only writer among all threads and processes. May be nested."""
        with self._writer:
            yield

    def stamp(self) -> int:
        """A value for a `written` column, later than any before it even if the clock was put back."""
        with self._stamping:
            if not self._stamp:
                tables = ("post_keys", "progress")
                self._stamp = max(self.column(f"SELECT max(written) FROM {table}")[0] for table in tables)
            self._stamp = max(time.time_ns(), self._stamp + 1)
            return self._stamp

    def keyed_hash(self, text: str) -> int:
        """A hash that nobody can match to its text without this store's key."""
        return int.from_bytes(hashlib.blake2b(text.encode(), key=self._key, digest_size=8).digest()) >> 1

    def progress(self) -> dict[str, str]:
        return dict(self.rows("SELECT name, value FROM progress FINAL"))

    def save_progress(self, values: Mapping[str, object]) -> None:
        rows = [
            {"name": name, "value": str(value), "written": self.stamp()} for name, value in values.items()
        ]
        self.insert("progress", rows)

    def _migrate(self) -> None:
        """Every statement of a migration can be run again, so one that was cut short is simply repeated."""
        self.execute(
            "CREATE TABLE IF NOT EXISTS migrations (number UInt32, applied DateTime('UTC') DEFAULT now())"
            " ENGINE = MergeTree ORDER BY number"
        )
        applied = set(self.column("SELECT number FROM migrations"))
        scripts = {int(path.name[:4]): path for path in (files("warehouse") / "migrations").iterdir()}
        if applied - scripts.keys():
            raise StoreError("A later release of Stresswatch wrote this store. Upgrade to open it.")
        for number in sorted(scripts.keys() - applied):
            for statement in re.split(r";\n", scripts[number].read_text(encoding="utf-8"))[:-1]:
                self.execute(statement)
            self.insert("migrations", [{"number": number}])


def _key(folder: Path) -> bytes:
    path = folder / "author.key"
    if not path.exists():
        if (folder / "clickhouse").exists():
            raise StoreError(f"{path} is missing. Restore it: without it the stored authors match nobody.")
        draft = path.with_suffix(".new")
        draft.touch(mode=0o600)
        draft.write_bytes(secrets.token_bytes(32))
        draft.rename(path)
    return path.read_bytes()

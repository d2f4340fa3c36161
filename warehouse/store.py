"""The store: its folder, its key, and the calls that every other module here is written with."""

import hashlib
import re
import secrets
import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from warehouse.embedded import Embedded
from warehouse.errors import StoreError
from warehouse.server import Address, Server

# Names in `progress`.
KEY_CHECK = "key check"
RESTORING = "restoring"


class Store:
    """The store under a data folder or on a `server`, migrated to this release's schema.

    It is safe to share between threads. Queries take their values as keyword arguments, which ClickHouse
    binds to `{name:Type}`. `key` hashes the authors: a server needs one, and a folder makes its own.
    """

    def __init__(
        self,
        data: Path,
        *,
        create: bool = True,
        server: Address | None = None,
        key: bytes | None = None,
        restoring: bool = False,
    ) -> None:
        self._stamping = threading.Lock()
        self._stamp = 0
        self._connection: Embedded | Server
        if server:
            if not key:
                raise StoreError(
                    "A ClickHouse server needs STRESSWATCH_AUTHOR_KEY, the same for every command that uses "
                    "it. For a new store, make one with `openssl rand -hex 32`."
                )
            self.key = key
            self._connection = Server(server, create=create)
        else:
            if not create and not self.exists(data):
                raise StoreError(
                    f"There is no store in {data}. Fill one with `stresswatch run`, or give --data."
                )
            folder = data / "store"
            data.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            self.key = _folder_key(folder, key)
            self._connection = Embedded(folder, hashlib.sha256(self.key).digest())
        try:
            self._migrate()
            if server:
                self._check_key()
            if not restoring and self.progress().get(RESTORING):
                raise StoreError(
                    "A restore into this store has not finished. Run `stresswatch restore` again."
                )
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

    def report(self, sql: str, output_format: str | None, /, **parameters: Any) -> bytes:
        """Runs a user's query, read-only."""
        return self._connection.call("report", sql, output_format, parameters)

    def dump(self, table: str, path: Path) -> None:
        self._connection.call("dump", table, path.absolute())

    def load(self, table: str, path: Path) -> None:
        self._connection.call("load", table, path.absolute())

    def writing(self, *, shared: bool = False) -> AbstractContextManager[Any]:
        """Makes the caller the only writer among all threads, processes and hosts.

        Those who ask for it `shared` may hold it together, and must write different posts. It may be
        nested, and the outermost call decides.
        """
        return self._connection.writing(shared)

    def stamp(self) -> int:
        """A value for a `written` column, later than any before it even if the clock was put back."""
        if not self._stamp:
            self.advance_stamps()
        with self._stamping:
            self._stamp = max(self._connection.clock(), self._stamp + 1)
            return self._stamp

    def advance_stamps(self) -> None:
        """Makes the next stamp later than those of the stored rows, wherever they were written."""
        stored = [self.column(f"SELECT max(written) FROM {table}")[0] for table in ("post_keys", "progress")]
        with self._stamping:
            self._stamp = max(self._stamp, *stored)

    def keyed_hash(self, text: str) -> int:
        """A hash that nobody can match to its text without this store's key."""
        return int.from_bytes(hashlib.blake2b(text.encode(), key=self.key, digest_size=8).digest()) >> 1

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
        if not self._missing_migrations():
            return
        with self.writing():
            for number, script in self._missing_migrations():
                for statement in re.split(r";\n", script.read_text(encoding="utf-8"))[:-1]:
                    self.execute(statement)
                self.insert("migrations", [{"number": number}])

    def _missing_migrations(self) -> list[tuple[int, Traversable]]:
        applied = set(self.column("SELECT number FROM migrations"))
        scripts = {int(path.name[:4]): path for path in (files("warehouse") / "migrations").iterdir()}
        if applied - scripts.keys():
            raise StoreError("A later release of Stresswatch wrote this store. Upgrade to open it.")
        return [(number, scripts[number]) for number in sorted(scripts.keys() - applied)]

    def _check_key(self) -> None:
        """Under another key an author would count twice, and a forgotten one would be stored again."""
        mark = str(self.keyed_hash(KEY_CHECK))
        if KEY_CHECK not in self.progress():
            with self.writing():
                if KEY_CHECK not in self.progress():
                    self.save_progress({KEY_CHECK: mark})
        if self.progress()[KEY_CHECK] != mark:
            raise StoreError(
                "STRESSWATCH_AUTHOR_KEY is not the key that this store was made with. Set that one."
            )


def _folder_key(folder: Path, given: bytes | None) -> bytes:
    path = folder / "author.key"
    with FileLock(folder / "setup.lock"):
        if not path.exists():
            if (folder / "clickhouse").exists():
                raise StoreError(
                    f"{path} is missing. Restore it: without it the stored authors match nobody."
                )
            draft = path.with_suffix(".new")
            draft.touch(mode=0o600)
            draft.write_bytes(given or secrets.token_hex(32).encode())
            draft.rename(path)
    key = path.read_bytes()
    if given and given != key:
        raise StoreError(
            f"The store in {folder.parent} was made with another author key, the one in {path}. "
            "Use that key, or give --data a new folder."
        )
    return key

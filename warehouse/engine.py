"""ClickHouse through clickhouse-connect, in this process or on a server."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, BinaryIO, cast

import clickhouse_connect
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError, StreamFailureError
from urllib3.exceptions import HTTPError

from warehouse.errors import StoreError

SETTINGS = {
    "session_timezone": "UTC",
    "date_time_output_format": "iso",
    # chdb does not report a write that fails, and keeps the broken part. So the disk must never fill.
    "min_free_disk_bytes_to_perform_insert": 128 << 20,
    "mutations_sync": 2,
    "async_insert": 0,  # Inserts are batches already, and a server would hold each one back.
    "max_partitions_per_insert_block": 0,
    "max_bytes_before_external_sort": 256 << 20,
    "max_bytes_before_external_group_by": 256 << 20,
}


class Engine:
    """Runs statements from any number of threads, each on a client that no other is using.

    `address` is what `clickhouse_connect.get_client` needs to reach it. The `label` shows beside each
    running statement in `system.processes`.
    """

    def __init__(self, label: str = "", **address: Any) -> None:
        self.label = label
        self._address = address
        self._idle: SimpleQueue[Client] = SimpleQueue()
        self._layouts: dict[tuple[str, ...], Any] = {}
        with self._client():  # An embedded engine lives as long as one client is open.
            pass

    def rows(self, sql: str, parameters: Mapping[str, Any]) -> list[Any]:
        with self._client() as client:
            return list(client.query(sql, parameters=dict(parameters)).result_rows)

    def array(self, sql: str, parameters: Mapping[str, Any]) -> Any:
        with self._client() as client:
            return client.query_np(sql, parameters=dict(parameters))

    def execute(self, sql: str, parameters: Mapping[str, Any]) -> None:
        with self._client() as client:
            client.command(sql, parameters=dict(parameters))

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        with self._client() as client:
            layout = (table, *columns)
            if layout not in self._layouts:
                self._layouts[layout] = client.create_insert_context(table, list(columns)).column_types
            client.insert(table, rows, list(columns), column_types=self._layouts[layout])

    def report(self, sql: str, output_format: str | None, parameters: Mapping[str, Any]) -> bytes:
        """Runs a user's query. A session cannot leave read-only mode, so it gets one of its own."""
        with _reported(), closing(self._connect(readonly=2)) as client:
            return client.raw_query(sql, dict(parameters), fmt=output_format)

    def dump(self, table: str, path: Path) -> None:
        """Streams a table's rows into a file."""
        with self._client() as client, path.open("wb") as file:
            stream = cast(BinaryIO, client.raw_stream(f"SELECT * FROM {table}", fmt="Native"))
            with closing(stream):
                shutil.copyfileobj(stream, file)

    def load(self, table: str, path: Path) -> None:
        """Adds the rows of a dump."""
        with self._client() as client, path.open("rb") as file:
            client.raw_insert(table, insert_block=file, fmt="Native")

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    def _connect(self, **settings: Any) -> Client:
        settings |= SETTINGS | ({"log_comment": self.label} if self.label else {})
        return clickhouse_connect.get_client(
            **self._address, settings=settings, tz_mode="aware", show_clickhouse_errors="scrub"
        )

    @contextmanager
    def _client(self) -> Iterator[Client]:
        with _reported():
            try:
                client = self._idle.get_nowait()
            except Empty:
                client = self._connect()
            try:
                yield client
            finally:
                self._idle.put(client)


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (ClickHouseError, StreamFailureError, HTTPError) as error:
        raise StoreError(str(error)) from error

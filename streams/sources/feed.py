"""What live feeds share: a WebSocket that is reopened from a cursor, and gives no record twice."""

import logging
import random
import time
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from http.client import HTTPException
from urllib.error import HTTPError

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from streams.errors import InputError
from streams.sources import json_rows, limits
from streams.sources.base import Cursor, ReadOptions, Record, Row, Source, Unreadable
from streams.sources.posts import PostReader
from warehouse.records import Deletion, Post

TIMEOUT_SECONDS = 10
_POLL_SECONDS = 0.25
_CURSOR_SECONDS = 1
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 60
_REMEMBERED = 100_000

_log = logging.getLogger(__name__)


class Feed(Source):
    """A subclass says where to connect and what a message holds, and moves `_cursor` on after each."""

    live = True
    _refusal_hint = "Check the address."

    def __init__(self, name: str, options: ReadOptions) -> None:
        super().__init__(name, options)
        self._cursor = self._announced = options.cursors.get(name, "")
        self._announced_at = 0.0
        self._headers: dict[str, str] = {}
        self._messages = 0
        self._seen: OrderedDict[tuple[type, str], None] = OrderedDict()
        self._reader = PostReader(name, replace(options, columns={}, platform=None), self._note)

    @abstractmethod
    def _address(self) -> str:
        """The WebSocket to open next."""

    @abstractmethod
    def _unpack(self, event: dict[str, object]) -> Iterable[object]:
        """The rows and deletions in one message."""

    def _missed(self) -> Iterable[Iterable[object]]:
        """Batches of the rows since the cursor, for a service whose socket does not replay them."""
        return ()

    def _records(self) -> Iterator[Record]:
        opened, wait = False, _FIRST_WAIT_SECONDS
        while not self._closed.is_set():
            before = self._messages
            try:
                with connect(
                    self._address(),
                    additional_headers=self._headers,
                    open_timeout=TIMEOUT_SECONDS,
                    close_timeout=1,
                    max_size=limits.RECORD_CHARACTERS,
                ) as socket:
                    opened = True
                    yield from self._session(socket)
            except (OSError, HTTPException, WebSocketException) as error:
                status = _status(error)
                cause = f"HTTP {status}" if status else type(error).__name__
                if status in (401, 403) or not opened:
                    hint = self._refusal_hint if status else "Check the address and the network."
                    raise InputError(f"{self.name}: cannot connect ({cause}). {hint}") from error
                yield from self._announce()
                wait = (
                    _FIRST_WAIT_SECONDS if self._messages > before else min(2 * wait, _LONGEST_WAIT_SECONDS)
                )
                _log.warning("%s: the connection was lost (%s); trying again.", self.name, cause)
                self._closed.wait(wait * random.uniform(1, 1.5))

    def _session(self, socket: ClientConnection) -> Iterator[Record]:
        for batch in self._missed():
            yield from self._fresh((0, row, "") for row in batch)
            yield from self._announce()
        while not self._closed.is_set():
            try:
                message = socket.recv(_POLL_SECONDS, decode=True)
            except TimeoutError:
                yield from self._announce()
                continue
            self._messages += 1
            self.position += len(message)
            event = json_rows.decode(message)
            if isinstance(event, dict):
                yield from self._fresh((self._messages, row, message) for row in self._unpack(event))
            else:
                problem = event if isinstance(event, Unreadable) else None
                yield from self._fresh([(self._messages, problem, message)])
            if time.monotonic() - self._announced_at > _CURSOR_SECONDS:
                yield from self._announce()

    def _fresh(self, rows: Iterable[Row]) -> Iterator[Record]:
        for record in self._reader.read(rows):
            if isinstance(record, Post | Deletion):
                if (key := (type(record), record.id)) in self._seen:
                    continue
                self._seen[key] = None
                if len(self._seen) > _REMEMBERED:
                    self._seen.popitem(last=False)
            yield record

    def _announce(self) -> Iterator[Cursor]:
        if self._cursor != self._announced:
            self._announced, self._announced_at = self._cursor, time.monotonic()
            yield Cursor(self.name, self._cursor)


def _status(error: Exception) -> int | None:
    if isinstance(error, InvalidStatus):
        return error.response.status_code
    return error.code if isinstance(error, HTTPError) else None

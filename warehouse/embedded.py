"""One embedded store shared between processes.

The engine allows one process per folder. The first to come owns it and answers the others over a Unix
socket in a private folder. When the owner leaves, the next process that needs the store takes it over.
"""

import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, answer_challenge, deliver_challenge
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from warehouse.errors import StoreError

READS = ("rows", "array", "report", "dump")
PATIENCE = 60.0  # Seconds to wait for an owner that is starting or stopping.


class Embedded:
    """Calls the methods of `warehouse.engine.Engine`, in this process or in the owner's."""

    def __init__(self, folder: Path, secret: bytes) -> None:
        self._folder = folder
        self._secret = secret
        self._ownership = FileLock(folder / "owner.lock", thread_local=False)
        self._writer = FileLock(folder / "writer.lock")
        self._address = folder / "owner.address"
        self._taking_over = threading.Lock()
        self._owner: _Owner | None = None

    def call(self, method: str, *arguments: Any) -> Any:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            if owner := self._own():
                return getattr(owner.engine, method)(*arguments)
            try:
                connection = Client(self._address.read_text(), "AF_UNIX", self._secret)
            except (OSError, EOFError, AuthenticationError):
                time.sleep(0.05)
                continue
            try:
                with connection:
                    connection.send((method, arguments))
                    failure, result = connection.recv()
            except (OSError, EOFError) as error:
                if method in READS:
                    continue
                raise StoreError("The process that held the store died. Run the command again.") from error
            if failure:
                raise StoreError(failure)
            return result
        raise StoreError(f"Another process holds {self._folder} and does not answer. Stop it, and try again.")

    def writing(self, shared: bool) -> AbstractContextManager[Any]:
        """On one machine a second writer would gain nothing, so none shares the lock."""
        return self._writer

    def clock(self) -> int:
        return time.time_ns()

    def close(self) -> None:
        if self._owner:
            self._owner.close()
            self._owner = None
            self._ownership.release()

    def _own(self) -> "_Owner | None":
        with self._taking_over, suppress(Timeout):
            if self._owner is None:
                self._ownership.acquire(blocking=False)
                try:
                    self._owner = _Owner(self._folder / "clickhouse", self._secret)
                except BaseException:
                    self._ownership.release()
                    raise
                self._address.write_text(self._owner.address)
        return self._owner


class _Owner:
    def __init__(self, folder: Path, secret: bytes) -> None:
        from warehouse.engine import Engine  # Half a second that a guest need not spend.

        self.engine = Engine(interface="chdb", path=str(folder))
        self._secret = secret
        # Not in the data folder, whose path may be longer than a socket's can be.
        self._private = tempfile.TemporaryDirectory(prefix="stresswatch-")
        self.address = str(Path(self._private.name) / "socket")
        self._listener = socket.create_server(self.address, family=socket.AF_UNIX)
        self._closing = False
        self._doorman = threading.Thread(target=self._accept, daemon=True)
        self._doorman.start()

    def close(self) -> None:
        """Finishes the requests in hand, then stops the engine."""
        self._closing = True
        with socket.socket(socket.AF_UNIX) as knock, suppress(OSError):
            knock.connect(self.address)
            self._doorman.join()
        self._private.cleanup()
        self.engine.close()

    def _accept(self) -> None:
        with ThreadPoolExecutor(8) as pool, self._listener:
            while True:
                guest, _ = self._listener.accept()
                if self._closing:
                    guest.close()
                    return
                pool.submit(self._answer, Connection(guest.detach()))

    def _answer(self, connection: Connection) -> None:
        with connection, suppress(OSError, EOFError, AuthenticationError):
            deliver_challenge(connection, self._secret)
            answer_challenge(connection, self._secret)
            method, arguments = connection.recv()
            try:
                answer = ("", getattr(self.engine, method)(*arguments))
            except Exception as error:  # The guest's to report: it must not take the owner down.
                answer = (str(error) or repr(error), None)
            connection.send(answer)

"""The writers' lock of a ClickHouse server, which has no locks of its own.

A writer inserts a claim and then reads the others'. Of two who do so, at least one sees the other, so one
who sees no rival may write. The later of two rivals withdraws until the earlier is done. A claim lapses
unless it is renewed, which frees the lock of a writer that has died. All times are the server's.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import TYPE_CHECKING, Self

from warehouse.errors import StoreError

if TYPE_CHECKING:
    from warehouse.engine import Engine

_POLL = 0.02  # Seconds between looks at the claims, at first.
_SLOWEST_POLL = 0.25
_RENEWALS = 5  # In the length of a lease.
_TRUSTED = 0.7  # Of a lease. The rest is for a statement that is on its way when its writer stalls.

# Not in a migration, as those run under the lock.
_TABLE = """
CREATE TABLE IF NOT EXISTS writer_claims (
    holder String, version UInt64, shared Bool, ticket Int64, until DateTime64(3, 'UTC')
) ENGINE = ReplacingMergeTree(version) ORDER BY holder TTL toDateTime(until, 'UTC') + INTERVAL 1 DAY
SETTINGS old_parts_lifetime = 10"""
_CLAIM = """
INSERT INTO writer_claims SELECT {holder:String}, {version:UInt64}, {shared:Bool},
    if({ticket:Int64} = 0, toUnixTimestamp64Nano(now64(9)), {ticket:Int64}),
    addMilliseconds(now64(3), {lasting:Int64})"""
# The server finishes an insert whose sender has died, so a claim does not lapse while one is running.
_LIVE = """
SELECT ticket, holder, shared FROM writer_claims FINAL WHERE ticket > 0 AND (until > now64(3)
    OR splitByChar('/', holder)[1] IN
        (SELECT Settings['log_comment'] FROM system.processes WHERE query_kind = 'Insert'))"""


class Lease:
    """One process's side of the lock, to hold alone or `shared`. Its threads take turns."""

    def __init__(self, engine: "Engine", seconds: float, *, shared: bool) -> None:
        self._engine = engine
        self._seconds = seconds
        self._holder = f"{engine.label}/{'shared' if shared else 'sole'}"
        self._versions = count(1)
        self._turn = threading.Lock()
        self._thread: int | None = None
        self._starts_shared = self._shared = shared
        self._ticket = 0
        self._trusted_until = 0.0
        engine.execute(_TABLE, {})

    @property
    def is_held(self) -> bool:
        """By the calling thread."""
        return self._thread == threading.get_ident()

    @contextmanager
    def hold(self) -> Iterator[Self]:
        with self._turn:
            self._shared, self._ticket = self._starts_shared, 0
            try:
                self._acquire()
                with self._renewed():
                    self._thread = threading.get_ident()
                    yield self
            finally:
                self._thread = None
                with suppress(StoreError):  # The claim then lapses.
                    self._claim(0)

    def share(self) -> None:
        """Lets the shared writers back in, and keeps the others out, for the rest of this hold.

        Those others have later tickets, so they withdraw while they wait, and hold nobody up.
        """
        self.check()
        self._shared = True
        self._claim(self._seconds)

    def check(self) -> None:
        """Stops a writer that may have lost the lock."""
        if self.is_held and time.monotonic() > self._trusted_until:
            raise StoreError("The writers' lock could not be renewed in time. Try again.")

    def _acquire(self) -> None:
        claimed, pause = 0.0, _POLL
        while True:
            if not claimed or time.monotonic() - claimed > self._seconds / _RENEWALS:
                claimed = time.monotonic()
                self._claim(self._seconds)
            rivals = self._rivals()
            if not rivals and time.monotonic() - claimed < self._seconds / 2:
                self._trusted_until = claimed + _TRUSTED * self._seconds
                return
            if self._outranked(rivals):
                self._claim(0)
                claimed = 0.0
            while True:
                time.sleep(pause)
                pause = min(1.3 * pause, _SLOWEST_POLL)
                if claimed or not self._outranked(self._rivals()):
                    break

    def _rivals(self) -> list[tuple[int, str]]:
        rivals = []
        for ticket, holder, shared in self._engine.rows(_LIVE, {}):
            if holder == self._holder:
                self._ticket = ticket
            elif not (shared and self._shared):
                rivals.append((ticket, holder))
        return rivals

    def _outranked(self, rivals: list[tuple[int, str]]) -> bool:
        return any(rival < (self._ticket, self._holder) for rival in rivals)

    def _claim(self, seconds: float) -> None:
        """A claim for no time withdraws the one before."""
        # The version is drawn first, so that a renewal cannot undo a `share` that overtakes it.
        claim = {"version": next(self._versions), "holder": self._holder, "shared": self._shared}
        ticket = self._ticket if seconds else -1
        self._engine.execute(_CLAIM, claim | {"ticket": ticket, "lasting": int(1000 * seconds)})

    @contextmanager
    def _renewed(self) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(self._seconds / _RENEWALS):
                asked = time.monotonic()
                with suppress(StoreError):
                    self._claim(self._seconds)
                    if time.monotonic() > self._trusted_until:  # A rival may have come in between.
                        return
                    self._trusted_until = asked + _TRUSTED * self._seconds

        renewer = threading.Thread(target=renew, daemon=True)
        renewer.start()
        try:
            yield
        finally:
            done.set()
            renewer.join()

"""The Faust agents that carry records through the stages, from in-process channels or from Kafka."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import faust
from faust.types import ChannelT, EventT, StreamT

from streams.sources import Record
from streams.stages import Batch, Stages
from warehouse.records import Tagged

BATCH = 256
GATHER = 0.5  # Seconds that a batch waits to fill, which also caps the inserts that a trickle makes.
TICK = 1.0
INTERVAL = 10.0  # Seconds that a row of `pipeline_stats` covers.
CLOSING_SHARE = 0.02  # Of the time, at most, goes to closing windows while records are waiting.
FIRST_WAIT = 0.25
LONGEST_WAIT = 4.0

log = logging.getLogger(__name__)
T = TypeVar("T")


class Inlet(ABC):
    """Where the events come from. A step that raises one of `outages` is tried until it passes."""

    channel: ChannelT[Any]
    outages: tuple[type[Exception], ...] = ()

    @abstractmethod
    def read(self, event: EventT) -> list[Record]:
        """The records in an event."""

    @abstractmethod
    def acknowledge(self, events: Sequence[EventT], records: Sequence[Sequence[Record]]) -> None:
        """Learns that a batch is stored, and every batch before it."""

    def store(self, stages: Stages, events: Sequence[EventT], batch: Batch, tagged: list[Tagged]) -> None:
        stages.store(batch, tagged)

    def close_windows(self, stages: Stages) -> None:
        stages.close(final=False)


class _Work(NamedTuple):
    events: Sequence[EventT]
    records: list[list[Record]]
    admitted: float
    batch: Batch
    tagging: Awaitable[list[Tagged]]


class Agents:
    """An inlet's records are admitted, tagged and stored, and only then acknowledged.

    Batches are tagged side by side and stored in order. Faust restarts an agent that raises, and skips
    what it was holding. So no exception leaves an agent: the first one ends the run through `outcome`.
    """

    def __init__(self, app: faust.App, inlet: Inlet, stages: Stages, deliver: Callable[[], None]) -> None:
        self.outcome: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.failing: set[str] = set()
        self._inlet = inlet
        self._stages = stages
        # Not a Faust channel, which is emptied at each rebalance.
        self._work: asyncio.Queue[_Work] = asyncio.Queue(maxsize=1)
        self._threads = ThreadPoolExecutor(16)
        app.agent(inlet.channel, name="admit")(self._admit)
        self._tasks: list[asyncio.Task[None]] = []
        self.beside(self._store())
        self._full_at = 0.0
        self._next_closing = 0.0
        self.every(TICK, "close", self._close)
        self.every(TICK, "deliver", deliver)
        self.every(INTERVAL, "measure", stages.meter.end_interval)

    def every(self, seconds: float, name: str, step: Callable[[], None], first: float | None = None) -> None:
        """Runs a blocking step again and again, with a pause before each time."""

        async def repeat() -> None:
            await asyncio.sleep(seconds if first is None else first)
            while True:
                await self._attempt(name, step)
                await asyncio.sleep(seconds)

        self.beside(repeat())

    def beside(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs `work` until the agents stop. If it fails, the run ends."""

        def ended(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self.end(error)

        self._tasks.append(asyncio.create_task(work))
        self._tasks[-1].add_done_callback(ended)

    def end(self, error: BaseException | None = None) -> None:
        if not self.outcome.done():
            self.outcome.set_exception(error) if error else self.outcome.set_result(None)

    async def stop(self) -> None:
        """Waits for the steps that are running, and starts no more."""
        for task in self._tasks:
            task.cancel()
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)

    async def _admit(self, stream: StreamT[Any]) -> None:
        try:
            async for events in stream.noack_take(BATCH, within=GATHER):  # type: ignore[attr-defined]
                self._full_at = time.monotonic() if len(events) == BATCH else 0.0
                admitted, records = time.time(), [self._inlet.read(event) for event in events]
                batch = await self._attempt("admit", partial(self._stages.admit, list(chain(*records))))
                tagging = asyncio.create_task(self._attempt("tag", partial(self._stages.tag, batch)))
                # Of several that fail together, only the first is awaited.
                tagging.add_done_callback(lambda task: task.cancelled() or task.exception())
                await self._work.put(_Work(events, records, admitted, batch, tagging))
        except Exception as error:
            self.end(error)

    async def _store(self) -> None:
        while True:
            work = await self._work.get()
            step = partial(self._inlet.store, self._stages, work.events, work.batch, await work.tagging)
            await self._attempt("store", step)
            now = time.time()
            self._stages.meter.waited([now - (one.message.timestamp or work.admitted) for one in work.events])
            self._inlet.acknowledge(work.events, work.records)

    def _close(self) -> None:
        started = time.monotonic()
        busy = self._full_at and started - self._full_at < INTERVAL
        if not busy or started >= self._next_closing:
            self._inlet.close_windows(self._stages)
            self._next_closing = started + (time.monotonic() - started) / CLOSING_SHARE

    async def _attempt(self, name: str, step: Callable[[], T]) -> T:
        """Runs a step on a thread, so that a slow one never holds up the consumer's heartbeat."""
        wait = FIRST_WAIT
        while True:
            try:
                result = await asyncio.wrap_future(self._threads.submit(step))
            except self._inlet.outages as error:
                self.failing.add(name)
                log.warning("The step %r failed, and is tried again in %g s: %.400s", name, wait, error)
                await asyncio.sleep(wait)
                wait = min(2 * wait, LONGEST_WAIT)
            else:
                self.failing.discard(name)
                return result

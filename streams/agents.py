"""The Faust agents that carry records through the stages."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import faust
from faust.types import EventT, StreamT

from streams.stages import Batch, Stages
from warehouse.records import Tagged

BATCH = 256
GATHER = 0.5  # Seconds that a batch waits to fill, which also caps the inserts that a trickle makes.
TAGGING = 2  # Batches in the tagger at once, so that one's Python overlaps the other's inference.
TICK = 1.0
CLOSING_SHARE = 0.02  # Of the time, at most, goes to closing windows while records are waiting.
END = "end"
"""Put on `Agents.records`, this ends the run once all before it are stored."""


class _Work(NamedTuple):
    events: Sequence[EventT]
    batch: Batch
    tagging: Awaitable[list[Tagged]]


class Agents:
    """Records put on `records` are admitted, tagged and stored, and only then acknowledged.

    Faust restarts an agent that raises, and skips what it was holding. So no exception leaves an agent:
    the first one ends the whole run through `outcome`.
    """

    def __init__(self, app: faust.App, stages: Stages, deliver: Callable[[], None]) -> None:
        self.records = app.channel(maxsize=2 * BATCH)
        self.outcome: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._stages = stages
        self._deliver = deliver
        self._work = app.channel(maxsize=1)
        self._taggers = ThreadPoolExecutor(TAGGING)
        self._agents = [
            app.agent(self.records, name="admit")(self._admit),
            app.agent(self._work, name="store")(self._store),
        ]
        self._timers: list[asyncio.Task[None]] = []
        self._busy = False

    async def start(self) -> None:
        for agent in self._agents:
            await agent.start()
        self._timers = [asyncio.create_task(self._guard(timer())) for timer in (self._closer, self._courier)]

    async def stop(self) -> None:
        for timer in self._timers:
            timer.cancel()
        for agent in self._agents:
            await agent.stop()
        self._taggers.shutdown(cancel_futures=True)

    async def _admit(self, stream: StreamT[Any]) -> None:
        async def admit() -> None:
            async for events in stream.noack_take(BATCH, within=GATHER):  # type: ignore[attr-defined]
                self._busy = len(events) == BATCH
                records = [event.value for event in events if event.value is not END]
                batch = await asyncio.to_thread(self._stages.admit, records)
                tagging = asyncio.wrap_future(self._taggers.submit(self._stages.tag, batch))
                await self._work.send(value=_Work(events, batch, tagging))

        await self._guard(admit())

    async def _store(self, stream: StreamT[_Work]) -> None:
        async def store() -> None:
            async for work in stream:
                await asyncio.to_thread(self._stages.store, work.batch, await work.tagging)
                for event in work.events:
                    event.ack()
                if any(event.value is END for event in work.events):
                    self.outcome.set_result(None)

        await self._guard(store())

    async def _closer(self) -> None:
        spent, since = 0.0, time.monotonic()
        while True:
            await asyncio.sleep(TICK)
            if not self._busy or spent <= CLOSING_SHARE * (time.monotonic() - since):
                since = time.monotonic()
                await asyncio.to_thread(self._stages.close, final=False)
                spent = time.monotonic() - since

    async def _courier(self) -> None:
        while True:
            await asyncio.sleep(TICK)
            await asyncio.to_thread(self._deliver)

    async def _guard(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            if not self.outcome.done():
                self.outcome.set_exception(error)

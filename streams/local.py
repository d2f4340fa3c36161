"""Running the agents on in-process channels, fed by sources, until the input ends."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import cast

import faust
from faust.types import EventT

from streams.agents import BATCH, Agents, Inlet
from streams.sources import Record
from streams.stages import Stages

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_END = "end"  # Sent after the last record.


def run(
    sources: Sequence[Iterable[Record]], stages: Stages, deliver: Callable[[], None] = lambda: None
) -> bool:
    """Reads the sources side by side, closes the windows and delivers the alerts. True if all was read.

    If a source fails or a signal asks to stop, what has been read until then is stored first.
    """
    feeder = _Feeder(sources)
    asyncio.run(feeder.run(stages, deliver))
    stages.close(final=True)
    stages.meter.end_interval()
    deliver()
    if feeder.failure:
        raise feeder.failure
    return not feeder.unfinished


class _Feeder(Inlet):
    def __init__(self, sources: Sequence[Iterable[Record]]) -> None:
        self.unfinished = len(sources)
        self.failure: Exception | None = None
        self._sources = sources
        self._stopping = asyncio.Event()

    async def run(self, stages: Stages, deliver: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        app = faust.App("stresswatch", web_enabled=False, loop=self._loop)
        app.finalize()
        app.flow_control.resume()
        self.channel = app.channel(maxsize=2 * BATCH)
        self._agents = Agents(app, self, stages, deliver)
        for agent in app.agents.values():
            await agent.start()
        ending = asyncio.create_task(self._end())
        for source in self._sources:
            # A daemon, as a read from a pipe cannot be interrupted.
            threading.Thread(target=self._feed, args=(source,), daemon=True).start()
        try:
            await self._agents.outcome
        finally:
            ending.cancel()
            for agent in app.agents.values():
                await agent.stop()
            await self._agents.stop()

    def read(self, event: EventT) -> list[Record]:
        return [] if event.value is _END else [cast(Record, event.value)]

    def acknowledge(self, events: Sequence[EventT], records: Sequence[Sequence[Record]]) -> None:
        if any(event.value is _END for event in events):
            self._agents.end()

    async def _end(self) -> None:
        signals = _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
        for number in signals:
            self._loop.add_signal_handler(number, self._stopping.set)
        await self._stopping.wait()
        for number in signals:  # A second signal stops at once.
            self._loop.remove_signal_handler(number)
        for _ in range(BATCH):  # They fill the last batch, which would otherwise wait for more.
            await self.channel.send(value=_END)

    def _feed(self, source: Iterable[Record]) -> None:
        with suppress(CancelledError, RuntimeError):  # The run has ended, and its loop with it.
            for record in self._until_failure(source):
                if self._stopping.is_set():
                    return
                asyncio.run_coroutine_threadsafe(self._send(record), self._loop).result()
            self._loop.call_soon_threadsafe(self._finish)

    def _until_failure(self, source: Iterable[Record]) -> Iterator[Record]:
        try:
            yield from source
        except Exception as error:
            self.failure = self.failure or error

    async def _send(self, record: Record) -> None:
        await self.channel.send(value=record)

    def _finish(self) -> None:
        self.unfinished -= 1
        if self.failure or not self.unfinished:
            self._stopping.set()

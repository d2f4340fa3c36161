"""Running the agents as one Faust worker of a consumer group, until a signal or a fault ends it."""

import asyncio
import logging
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from tempfile import TemporaryDirectory
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, OffsetAndMetadata, TopicPartition
from aiokafka.errors import KafkaError
from faust.types import EventT
from faust.types.auth import CredentialsT

from modelserver.errors import ModelError
from streams import health
from streams.agents import BATCH, TICK, Agents, Inlet
from streams.errors import BrokerError
from streams.kafka_cluster import Cluster
from streams.kafka_marks import Mark, Watermark, read_marks
from streams.kafka_messages import MessageReader
from streams.sources import Record
from streams.stages import Batch, Stages
from warehouse import metrics
from warehouse.errors import StoreError
from warehouse.records import Post, Tagged

CLOSE_EVERY = 5.0  # Seconds.
FETCH_WAIT_MS = 100
SURVEY_EVERY = 30.0
STOP_WITHIN = 10.0

log = logging.getLogger(__name__)


def run(cluster: Cluster, stages: Stages, deliver: Callable[[], None], listen: tuple[str, int]) -> None:
    """`listen` is the address of /metrics, /healthz and /readyz."""
    cluster.declare_topics(update=True)
    with TemporaryDirectory(prefix="stresswatch-faust-") as scratch:
        asyncio.run(_work(cluster, stages, deliver, listen, scratch))


async def _work(
    cluster: Cluster, stages: Stages, deliver: Callable[[], None], listen: tuple[str, int], scratch: str
) -> None:
    app = _app(cluster, scratch)
    with closing(_Topic(app, cluster, stages)) as topic:
        agents = Agents(app, topic, stages, lambda: deliver() if topic.leads else None)
        agents.every(TICK, "read offsets", topic.read_offsets, first=0)
        agents.every(SURVEY_EVERY, "survey", stages.meter.survey, first=0)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, agents.end)

        def faults() -> list[str]:
            return sorted(agents.failing) + ([] if topic.joined else ["join the group"])

        async def tend() -> None:
            while not app.should_stop:
                await asyncio.sleep(TICK / 2)
                await topic.tend_consumer()
                await topic.commit()
                stages.meter.set(metrics.READY, not faults())
            raise BrokerError(f"The Kafka consumer stopped ({app.crash_reason!r}). Start the worker again.")

        async with health.serving(listen, stages.meter.registry, faults):
            # Side by side, as the start ends only when the group has been joined.
            agents.beside(app.start())
            agents.beside(tend())
            try:
                with cluster.reported(KafkaError):
                    await agents.outcome
            finally:
                await agents.stop()
                for step in (topic.commit, app.stop):
                    await asyncio.wait([asyncio.create_task(step())], timeout=STOP_WITHIN)


def credentials(cluster: Cluster) -> CredentialsT | None:
    context = cluster.tls_context()
    if not cluster.sasl_mechanism:
        return faust.SSLCredentials(context) if context else None
    return faust.SASLCredentials(
        username=cluster.user,
        password=cluster.password,
        mechanism=cluster.sasl_mechanism,
        ssl_context=context,
    )


def _app(cluster: Cluster, scratch: str) -> faust.App:
    app = faust.App(
        cluster.group,
        broker=[f"kafka://{broker}" for broker in cluster.brokers],
        broker_credentials=credentials(cluster),
        broker_session_timeout=cluster.session_seconds,
        broker_rebalance_timeout=cluster.session_seconds,
        broker_request_timeout=max(cluster.session_seconds, 30),
        broker_heartbeat_interval=min(3, cluster.session_seconds / 6),
        broker_max_poll_records=BATCH,
        consumer_auto_offset_reset="earliest",
        stream_buffer_maxsize=2 * BATCH,  # The rest of a backlog stays in Kafka.
        stream_wait_empty=False,
        stream_recovery_delay=0,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        datadir=scratch,
        loop=asyncio.get_running_loop(),
    )
    app.finalize()
    return app


class _Topic(Inlet):
    """The posts' topic. It commits its own offsets.

    Faust's would not do: it acknowledges a message that it skips in a rebalance, and can then commit past
    the ones before it. After a rebalance every partition is read again from its committed offset, so a
    batch from before one is dropped.
    """

    outages = (StoreError, ModelError, BrokerError)

    def __init__(self, app: faust.App, cluster: Cluster, stages: Stages) -> None:
        self.channel = app.topic(
            cluster.topic, key_serializer="raw", value_serializer="raw", allow_empty=True, acks=False
        )
        self._app = app
        self._cluster = cluster
        self._meter = stages.meter
        self._observer = cluster.consumer()
        self._producer = cluster.producer()
        self._readers: dict[int, MessageReader] = {}
        self._assigned: set[int] | None = None
        self._uncommitted: dict[int, int] = {}
        self._times: dict[int, int] = {}
        self._watermark = Watermark(cluster.idle_seconds)
        self._marks: dict[int, Mark] = {}
        self._passed = self._watermark.update({}, 0)[0], False
        self._settled: dict[int, Mark] = {}
        self._closed_at = 0.0
        app.on_partitions_assigned.connect(self._on_assigned)
        app.on_partitions_revoked.connect(self._on_revoked)

    @property
    def joined(self) -> bool:
        return self._assigned is not None

    @property
    def leads(self) -> bool:
        """One worker closes the windows and delivers the alerts. Were two to, the store's lock would do."""
        return 0 in (self._assigned or ())

    def read(self, event: EventT) -> list[Record]:
        message = event.message
        if not self._is_current(event):
            return []
        if message.partition not in self._readers:
            self._readers[message.partition] = MessageReader(self._name(event))
        return self._readers[message.partition].read(message.offset, message.value)

    def store(self, stages: Stages, events: Sequence[EventT], batch: Batch, tagged: list[Tagged]) -> None:
        if not self._is_current(events[-1]):  # Its posts may have been edited since, on another worker.
            stages.drop(batch)
            return
        if batch.rejects:
            values = {(self._name(one), one.message.offset): one.message.value or b"" for one in events}
            with self._cluster.reported():
                letters = [
                    self._cluster.send_dead_letter(self._producer, reject, values[reject.source, reject.line])
                    for reject in batch.rejects
                ]
                for letter in letters:
                    letter.get()
        stages.store(batch, tagged)

    def acknowledge(self, events: Sequence[EventT], records: Sequence[Sequence[Record]]) -> None:
        now = time.time()
        for event, held in zip(events, records, strict=True):
            if self._is_current(event):
                partition = event.message.partition
                self._uncommitted[partition] = event.message.offset + 1
                for record in held:
                    # A post dated in the future does not move the clock.
                    if isinstance(record, Post) and record.time and record.time.timestamp() <= now:
                        self._times[partition] = max(
                            self._times.get(partition, 0), int(record.time.timestamp())
                        )

    async def commit(self) -> None:
        """A commit that fails costs only a replay, and is made again at the next call."""
        offsets = dict(self._uncommitted)
        if not offsets:
            return
        commits = {}
        for partition, offset in offsets.items():
            before = self._marks[partition].time if partition in self._marks else 0
            mark = str(max(before, self._times.get(partition, 0)))
            commits[TopicPartition(self._cluster.topic, partition)] = OffsetAndMetadata(offset, mark)
        if await self._call_consumer("Offsets were not committed", lambda consumer: consumer.commit(commits)):
            self._uncommitted = dict(self._uncommitted.items() - offsets.items())

    async def tend_consumer(self) -> None:
        def tend(consumer: AIOKafkaConsumer) -> None:
            # Faust fixes this at 1.5 s. While one fetch waits, no other is sent to that broker.
            if consumer._fetcher:
                consumer._fetcher._fetch_max_wait_ms = FETCH_WAIT_MS
            # After an error, aiokafka does not rejoin until someone has taken it. Faust never would.
            if consumer._coordinator:
                consumer._coordinator.check_errors()

        await self._call_consumer("The group refused", tend)

    def read_offsets(self) -> None:
        with self._cluster.reported():
            marks = read_marks(self._observer, self._cluster.topic)
        self._marks, self._passed = marks, self._watermark.update(marks, time.monotonic())
        assigned = self._assigned or set()
        self._meter.set(metrics.PARTITIONS, len(assigned))
        self._meter.set(
            metrics.LAG, sum(mark.backlog for number, mark in marks.items() if number in assigned)
        )

    def close_windows(self, stages: Stages) -> None:
        """A topic that has fallen idle is treated like the end of a file."""
        marks, (watermark, idle) = self._marks, self._passed
        final = idle and marks != self._settled
        if self.leads and (final or time.monotonic() - self._closed_at >= CLOSE_EVERY):
            stages.close(final=final, watermark=watermark)
            self._closed_at = time.monotonic()
            if final:
                self._settled = marks
                log.info("Idle after %d messages.", sum(mark.offset for mark in marks.values()))

    def close(self) -> None:
        self._observer.close(autocommit=False, timeout_ms=1000)
        self._producer.close(timeout=1)

    async def _call_consumer(self, failure: str, call: Callable[[AIOKafkaConsumer], Any]) -> bool:
        """Faust has no public way to its aiokafka consumer, which lives on a thread of its own."""
        thread = self._app.consumer._thread  # type: ignore[attr-defined]
        if thread._consumer is None:
            return False
        try:
            await thread.call_thread(call, thread._consumer)
        except KafkaError as error:
            log.warning("%s: %.100r", failure, error)
            return False
        return True

    async def _on_assigned(self, *_: Any, **__: Any) -> None:
        self._uncommitted = {}
        self._assigned = {one.partition for one in self._app.consumer.assignment()}
        log.info("Joined the group, with the partitions %s.", sorted(self._assigned))

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        self._assigned = None

    def _is_current(self, event: EventT) -> bool:
        return event.message.generation_id == self._app.consumer_generation_id

    def _name(self, event: EventT) -> str:
        return f"kafka:{self._cluster.topic}/{event.message.partition}"

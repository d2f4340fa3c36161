"""How far the whole group has come in each partition, and so which windows may close.

With each offset a worker commits the latest event time that it has stored from that partition. Every
worker can therefore read every partition's mark from Kafka, whoever holds it and whether or not they live.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from kafka import KafkaConsumer, TopicPartition

from streams.kafka_cluster import TIMEOUT_MS


class Mark(NamedTuple):
    """A partition's committed `offset`, the messages after it, and its event time in epoch seconds."""

    offset: int
    backlog: int
    time: int


def read_marks(consumer: KafkaConsumer, topic: str) -> dict[int, Mark]:
    partitions = [TopicPartition(topic, number) for number in sorted(consumer.partitions_for_topic(topic))]
    # Before the ends, so that a partition with no backlog had none when any of the times was committed.
    committed = [consumer.committed(one, metadata=True, timeout_ms=TIMEOUT_MS) for one in partitions]
    starts = consumer.beginning_offsets(partitions, TIMEOUT_MS)
    ends = consumer.end_offsets(partitions, TIMEOUT_MS)
    marks = {}
    for partition, commit in zip(partitions, committed, strict=True):
        offset = max(commit.offset if commit else 0, starts[partition])
        time = int(commit.metadata) if commit and (commit.metadata or "").isdecimal() else 0
        marks[partition.partition] = Mark(offset, max(0, ends[partition] - offset), time)
    return marks


class Watermark:
    """The event time that every active partition has passed.

    A partition is active while it has a backlog, and for `idle_seconds` after it last
    changed. With none active the topic is `idle`, and the watermark is the latest time of any.
    """

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._changed: dict[int, tuple[Mark, float]] = {}

    def update(self, marks: Mapping[int, Mark], now: float) -> tuple[datetime, bool]:
        """Takes the marks as they are at the monotonic time `now`. Returns the watermark, and `idle`."""
        for partition, mark in marks.items():
            if partition not in self._changed or self._changed[partition][0] != mark:
                self._changed[partition] = mark, now
        active = [
            mark.time
            for mark, since in self._changed.values()
            if mark.backlog or now - since < self._idle_seconds
        ]
        seconds = min(active) if active else max((mark.time for mark in marks.values()), default=0)
        return datetime.fromtimestamp(seconds, UTC), not active

"""Sending a source's records to the topic."""

import time
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from streams.errors import InputError
from streams.kafka_cluster import Cluster
from streams.kafka_messages import encode
from streams.sources import Record
from warehouse.records import Deletion, Post, Reject

_UNCONFIRMED = 5000  # Messages at most, which bounds the memory.


@dataclass
class Published:
    """`cursors` are where each feed resumes, as far as Kafka has confirmed."""

    sent: int = 0
    rejected: int = 0
    cursors: dict[str, str] = field(default_factory=dict)


def publish(cluster: Cluster, records: Iterable[Record], done: Published, rate: float | None = None) -> None:
    """Returns once Kafka has everything. A record that cannot be read goes to the dead letters.

    `done` is kept up to date. `rate` caps the records a second.
    """
    pending: deque[tuple[Record, Any]] = deque()

    def confirm(leaving: int) -> None:
        while pending and (len(pending) > leaving or pending[0][1] is None or pending[0][1].is_done):
            record, sending = pending.popleft()
            if sending:
                sending.get()
            if isinstance(record, Post | Deletion):
                done.sent += 1
            elif isinstance(record, Reject):
                done.rejected += 1
            else:
                done.cursors[record.source] = record.value

    cluster.declare_topics(update=False)
    started = time.monotonic()
    with cluster.reported(), closing(cluster.producer()) as producer:
        try:
            for number, record in enumerate(records):
                if rate and (early := started + number / rate - time.monotonic()) > 0:
                    time.sleep(early)
                sending = None
                if isinstance(record, Post | Deletion):
                    key, value = encode(record)
                    sending = producer.send(cluster.topic, value, key)
                elif isinstance(record, Reject):
                    sending = cluster.send_dead_letter(producer, record, record.raw.encode())
                pending.append((record, sending))
                confirm(_UNCONFIRMED)
        except (InputError, KeyboardInterrupt):
            confirm(0)
            raise
        confirm(0)

"""Reaching the Kafka cluster with kafka-python: its topics, and sending to them."""

import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.admin import ConfigResource
from kafka.errors import KafkaError, TopicAlreadyExistsError

from streams.errors import BrokerError, InputError
from warehouse.posts import RETENTION
from warehouse.records import Reject

TIMEOUT_MS = 10_000
# A message can outlive `retention.ms` by the time that its segment takes to close.
_SEGMENT = timedelta(days=1)
_LARGEST_LETTER = 900_000  # Bytes. With its headers it fits in a broker's default limit, as any post does.


@dataclass(frozen=True)
class Cluster:
    """The settings whose names start with `kafka_`. docs/settings.md explains each."""

    brokers: Sequence[str]
    topic: str
    group: str
    tls: bool
    ca_file: Path | None
    certificate_file: Path | None
    sasl_mechanism: str | None
    user: str
    password: str = field(repr=False)
    api_version: str | None
    manage_topics: bool
    partitions: int
    replicas: int
    retention_days: int
    session_seconds: float
    idle_seconds: float

    @property
    def dead_letter_topic(self) -> str:
        return f"{self.topic}-dead-letters"

    def tls_context(self) -> ssl.SSLContext | None:
        if not self.tls:
            return None
        context = ssl.create_default_context(cafile=self.ca_file)
        if self.certificate_file:
            context.load_cert_chain(self.certificate_file)
        return context

    def consumer(self) -> KafkaConsumer:
        """One that asks about the group's offsets without joining it."""
        with self.reported():
            return KafkaConsumer(**self.login(), group_id=self.group, enable_auto_commit=False)

    def producer(self) -> KafkaProducer:
        with self.reported():
            return KafkaProducer(
                **self.login(),
                acks="all",
                linger_ms=20,
                batch_size=1 << 16,
            )

    def declare_topics(self, *, update: bool) -> None:
        """Makes the topics, with their retention. `update` sets that of existing ones too."""
        if not self.manage_topics:
            return
        with self.reported(), closing(KafkaAdminClient(**self.login())) as admin:
            for topic, partitions in ((self.topic, self.partitions), (self.dead_letter_topic, 1)):
                configs = {
                    "cleanup.policy": "delete",
                    "retention.ms": str(timedelta(days=self.retention_days) // timedelta(milliseconds=1)),
                    "segment.ms": str(_SEGMENT // timedelta(milliseconds=1)),
                    "message.timestamp.type": "LogAppendTime",  # Retention and latency count from arrival.
                }
                shape = {"num_partitions": partitions, "replication_factor": self.replicas}
                try:
                    admin.create_topics({topic: shape | {"configs": configs}}, wait_for_metadata=True)
                except TopicAlreadyExistsError:
                    if update:
                        altered = admin.alter_configs([ConfigResource("TOPIC", topic, configs)])
                        if (answer := altered["topic"][topic]) != "OK":
                            raise KafkaError(answer) from None

    def check_retention(self) -> None:
        """Refuses topics that keep posts longer than the store keeps text."""
        topics = [ConfigResource("TOPIC", topic) for topic in (self.topic, self.dead_letter_topic)]
        with self.reported(), closing(KafkaAdminClient(**self.login())) as admin:
            described = admin.describe_configs(topics, config_filter="all")
        for topic, configs in described["topic"].items():
            kept, segment = (int(configs[name]["value"]) for name in ("retention.ms", "segment.ms"))
            if kept < 0 or kept + segment > RETENTION // timedelta(milliseconds=1):
                raise InputError(
                    f"The topic {topic} can keep a post for over {RETENTION.days} days. "
                    "Lower its retention.ms and segment.ms."
                )

    def send_dead_letter(self, producer: KafkaProducer, reject: Reject, value: bytes) -> Any:
        """Starts to send a record that cannot be read, and returns the future."""
        headers = {"reason": reject.reason, "source": reject.source, "line": str(reject.line)}
        encoded = [(name, text.encode(errors="replace")) for name, text in headers.items()]
        return producer.send(self.dead_letter_topic, value[:_LARGEST_LETTER], headers=encoded)

    @contextmanager
    def reported(self, failure: type[Exception] = KafkaError) -> Iterator[None]:
        try:
            yield
        except failure as error:
            raise BrokerError(
                f"Kafka at {', '.join(self.brokers)} failed ({error}). "
                "Check that it is up, and the kafka_ settings."
            ) from error

    def login(self) -> dict[str, Any]:
        """What every client of kafka-python is given."""
        login: dict[str, Any] = {
            "bootstrap_servers": list(self.brokers),
            "security_protocol": ("SASL_" if self.sasl_mechanism else "")
            + ("SSL" if self.tls else "PLAINTEXT"),
            "ssl_context": self.tls_context(),
            "bootstrap_timeout_ms": TIMEOUT_MS,
            "reconnect_backoff_max_ms": 2000,
        }
        if self.api_version:
            login["api_version"] = tuple(map(int, self.api_version.split(".")))
        if self.sasl_mechanism:
            login |= {
                "sasl_mechanism": self.sasl_mechanism,
                "sasl_plain_username": self.user,
                "sasl_plain_password": self.password,
            }
        return login

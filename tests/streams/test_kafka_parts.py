"""The parts of the Kafka path that need no broker. tests/stack has the rest."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streams.kafka_marks import Mark, Watermark
from streams.kafka_messages import MessageReader, encode
from warehouse.records import Deletion, Post, Reject

NAMES = st.from_regex(r"[a-z0-9][a-z0-9/.:-]{0,8}[xyz]", fullmatch=True)
COUNTS = st.none() | st.integers(0, 2**62)
TIMES = st.datetimes(datetime(1971, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC))
TEXTS = st.text().filter(lambda text: not text.startswith("RT @"))
POSTS = st.builds(
    Post, NAMES, TEXTS, TIMES, NAMES, NAMES, NAMES, st.just("en"), COUNTS, COUNTS, COUNTS, st.booleans()
)


@given(POSTS | st.builds(Deletion, NAMES, NAMES))
def test_a_record_crosses_the_topic_unchanged(record):
    key, value = encode(record)
    assert MessageReader("kafka").read(0, value) == [record]
    assert key == encode(Deletion(record.id, record.platform))[0]


@pytest.mark.parametrize(
    "value",
    [
        None,
        b"null",
        b"\xff",
        b"[" * 100_000,
        b'{"deleted": 7}',
        b'{"deleted": "\\ud800"}',
        b'{"id": "1", "text": "when?", "time": "01/02/2021"}',
        b'{"id": "1", "text": "%s", "time": "2021-01-01T00:00:00Z"}' % (b"a" * 100_001),
    ],
    ids=range(8),
)
def test_a_bad_message_is_a_reject(value):
    (record,) = MessageReader("kafka").read(5, value)
    assert isinstance(record, Reject)
    assert record.line == 5
    assert record.raw.encode().decode() == record.raw


def test_the_slowest_active_partition_holds_the_watermark():
    watermark = Watermark(idle_seconds=30)

    def passed(now, *marks):
        time, idle = watermark.update(dict(enumerate(marks)), now)
        return time.timestamp(), idle

    never_read, ahead = Mark(0, 5, 0), Mark(90, 0, 9000)
    assert passed(0, never_read, ahead) == (0, False)
    assert passed(100, never_read, ahead) == (0, False)  # Its worker has died: it still has a backlog.
    caught_up = Mark(5, 0, 500)
    assert passed(101, caught_up, ahead) == (500, False)
    assert passed(140, caught_up, Mark(95, 3, 9500)) == (9500, False)  # The first has fallen idle.
    assert passed(141, caught_up, Mark(98, 0, 9900)) == (9900, False)
    assert passed(180, caught_up, Mark(98, 0, 9900)) == (9900, True)

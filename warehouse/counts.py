"""Counting authors per bucket of event time: the detector's long memory.

Counts are derived from the stored posts, never added to as posts arrive, so they are the same whatever
the order, the batches or the replays. A bucket that gains or loses a post is counted again.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from warehouse.store import Store

HOUR = 3600
DAY = 86400
# An author counts in `short`, `mid` or `long` if neither they nor a copy of their text used the term in
# that many buckets. A sum over as many buckets therefore holds each author, and each text, at most once.
GAPS = {HOUR: (1, 6, 6), DAY: (1, 7, 28)}
DENSE_HOUR = 20  # Posts that an hour needs to be counted on its own.
POSTS_AT_ONCE = 8000  # Bounds the memory of one counting query.

_RANGE = "time >= toDateTime64({start:Int64}, 3, 'UTC') AND time < toDateTime64({end:Int64}, 3, 'UTC')"
_BUCKET = "toInt32(intDiv(toUnixTimestamp64Second(time), {step:UInt32}))"
_WANTED = "bucket IN {buckets:Array(Int32)}"

_TOTALS = f"""
INSERT INTO total_counts
SELECT {{step:UInt32}}, bucket, community, model, expires, uniqExact(author) FROM (
    SELECT {_BUCKET} AS bucket, community, model, expires, author
    FROM post_texts FINAL WHERE counted AND {_RANGE} AND {_WANTED}
    ORDER BY time, id, platform LIMIT 1 BY bucket, fingerprint
) GROUP BY bucket, community, model, expires"""

_VOICES = f"""
WITH {{gaps:Array(Int32)}} AS gaps,
    here AS (SELECT author, fingerprint FROM post_texts WHERE counted AND {_RANGE})
SELECT {{step:UInt32}}, bucket, community, %(terms)s, expires, countIf(gap >= gaps[1]) AS short,
    countIf(gap >= gaps[2]), countIf(gap >= gaps[3]), countIf(gap >= gaps[1] AND is_cued)
FROM (
    SELECT bucket, community, %(terms)s, expires, %(cued)s AS is_cued,
        least(since_copy, bucket - lagInFrame(bucket, 1, toInt32(-1000))
            OVER (PARTITION BY author, term ORDER BY position%(ties)s)) AS gap
    FROM (
        SELECT {_BUCKET} AS bucket, community, expires, author, %(columns)s,
            row_number() OVER (ORDER BY time, id, platform) AS position,
            bucket - lagInFrame(bucket, 1, toInt32(-1000))
                OVER (PARTITION BY fingerprint ORDER BY time, id, platform) AS since_copy
        FROM post_texts FINAL
        WHERE counted AND time >= toDateTime64({{lookback:Int64}}, 3, 'UTC')
            AND time < toDateTime64({{end:Int64}}, 3, 'UTC')
            AND (author IN (SELECT author FROM here) OR fingerprint IN (SELECT fingerprint FROM here))
    ) ARRAY JOIN %(join)s
) WHERE {_WANTED} GROUP BY bucket, community, %(terms)s, expires HAVING short > 0"""

_PHRASES = "INSERT INTO phrase_counts" + _VOICES % {
    "terms": "term",
    "cued": "in_cue",
    "ties": "",
    "columns": "phrases, arrayMap(phrase -> has(cued, phrase), phrases) AS cues",
    "join": "phrases AS term, cues AS in_cue",
}
_STRESSORS = "INSERT INTO stressor_counts" + _VOICES % {
    "terms": "term, wording",
    "cued": "true",
    "ties": ", wording",
    "columns": "stressors, wording_ids",
    "join": "stressors AS term, wording_ids AS wording",
}

_STRESSOR_DAYS = f"""
INSERT INTO stressor_days
SELECT bucket, community, term, first_wording, expires, sum(posts), count() FROM (
    SELECT {_BUCKET} AS bucket, community, term, expires, min(wording) AS first_wording,
        uniqExact(id, platform) AS posts
    FROM post_texts FINAL ARRAY JOIN stressors AS term, wording_ids AS wording
    WHERE counted AND {_RANGE} AND {_WANTED} GROUP BY bucket, community, term, expires, author
) GROUP BY bucket, community, term, first_wording, expires"""


def changed_buckets(store: Store, step: int, since: int, uncounted: int) -> list[int]:
    """The buckets that gained or lost a post since the stamp `since`, or hold one from `uncounted` on."""
    select = f"SELECT DISTINCT {_BUCKET} FROM post_readings WHERE"
    sql = (
        f"{select} written > {{since:UInt64}}"
        f" UNION DISTINCT {select} time >= toDateTime64({{start:Int64}}, 3, 'UTC')"
    )
    return sorted(store.column(sql, step=step, since=since, start=uncounted * step))


def recount(store: Store, step: int, changed: Sequence[int], end: int, today: date) -> None:
    """Counts the changed buckets before `end`, and the later ones whose authors they may have heard first."""
    gaps = GAPS[step]
    affected = sorted({later for bucket in changed for later in range(bucket, min(bucket + gaps[-1], end))})
    if not affected:
        return
    stale = "bucket IN {buckets:Array(Int32)} AND expires > {today:Date}"
    for table in ("total_counts", "phrase_counts", "stressor_counts"):
        store.delete(table, f"step = {step} AND {stale}", buckets=affected, today=today)
    statements = [_TOTALS, _PHRASES, _STRESSORS]
    if step == DAY:
        store.delete("stressor_days", stale, buckets=affected, today=today)
        statements.append(_STRESSOR_DAYS)
    for buckets in _chunks(store, step, affected):
        lookback = (buckets[0] - gaps[-1] + 1) * step
        for statement in statements:
            store.execute(statement, **_span(step, buckets), gaps=list(gaps), lookback=lookback)


def _span(step: int, buckets: Sequence[int]) -> dict[str, Any]:
    return {
        "step": step,
        "buckets": list(buckets),
        "start": buckets[0] * step,
        "end": (buckets[-1] + 1) * step,
    }


def _chunks(store: Store, step: int, buckets: Sequence[int]) -> Iterator[list[int]]:
    # Posts dated only to the day all fall in its first hour, which says nothing about hours.
    dense = f"HAVING count() >= {DENSE_HOUR} AND min(time) < max(time)" if step == HOUR else ""
    sizes = store.rows(
        f"SELECT {_BUCKET} AS bucket, count() FROM post_texts FINAL WHERE counted AND {_RANGE} AND {_WANTED}"
        f" GROUP BY bucket {dense} ORDER BY bucket",
        **_span(step, buckets),
    )
    chunk: list[int] = []
    room = POSTS_AT_ONCE
    for bucket, size in sizes:
        if chunk and size > room:
            yield chunk
            chunk, room = [], POSTS_AT_ONCE
        chunk.append(bucket)
        room -= size
    if chunk:
        yield chunk

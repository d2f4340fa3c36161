"""What the detector reads from the store: counts, and the recent posts behind them."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import numpy as np

from streams.detection.scales import Scale
from streams.detection.series import LANGUAGES, TERM, Ints
from warehouse.catalogue import Catalogue
from warehouse.store import Store

MOST_WITNESSES = 300

_RANGE = "step = {step:UInt32} AND bucket >= {start:Int32} AND bucket < {end:Int32}"
# `model` is "MAIN+OTHER+OTHER#EDITION": the models that were serving, and the edition of the naming.
_READER = (
    f"toInt64(bitOr(bitAnd(xxh3(model), bitNot(toUInt64({LANGUAGES}))),"
    f" bitAnd(xxh3(extract(model, '[+][^#]*')), {LANGUAGES})))"
)
# CAST drops LowCardinality, which the client would unpack one value at a time.
_COUNTS = (
    "SELECT toInt64(term), CAST(xxh3(community) AS Int64), toInt64(bucket), toInt64(short), toInt64(mid),"
    " toInt64(long), toInt64(cued) FROM {} WHERE "
)


class Witness(NamedTuple):
    """A recent post that uses a term. `wordings` are those of its `stressors`."""

    time: datetime
    author: int
    community: str
    text: str
    phrases: frozenset[int]
    cued: frozenset[int]
    stressors: list[int]
    wordings: list[str]
    names: list[str]
    categories: list[str]


class History:
    """Buckets run from `start` up to but not including `end`. Stressors come under their merged ids."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.catalogue = Catalogue(store)

    def totals(self, scale: Scale, start: int, end: int) -> list[tuple[int, int, int, int]]:
        """Each row is (community id, bucket, authors, reader id)."""
        columns = f"toInt64(xxh3(community)), bucket, authors, {_READER}"
        sql = f"SELECT {columns} FROM total_counts WHERE {_RANGE}"
        return self.store.rows(sql, step=scale.step, start=start, end=end)

    def stressors(self, scale: Scale, start: int, end: int, only: Collection[int] | None = None) -> Ints:
        members = [member for head in only or () for member in self.catalogue.members(head)]
        where = "1" if only is None else "term IN {terms:Array(UInt64)}"
        counts = self._counts("stressor_counts", where, scale, start, end, terms=members)
        terms, positions = np.unique(counts[:, TERM], return_inverse=True)
        counts[:, TERM] = np.array([self.catalogue.head(term) for term in terms.tolist()], np.int64)[
            positions
        ]
        return counts

    def phrases(self, scale: Scale, start: int, end: int, only: Collection[int]) -> Ints:
        return self._counts(
            "phrase_counts", "term IN {terms:Array(UInt64)}", scale, start, end, terms=list(only)
        )

    def cued_phrases(self, scale: Scale, start: int, end: int, least: int) -> Ints:
        """The recent counts of each phrase that a window after `start` could find cued `least` times."""
        longest = max(scale.windows)
        candidates = (
            "SELECT term FROM phrase_counts WHERE step = {step:UInt32} "
            "AND bucket > {first:Int32} - {longest:Int32} AND bucket < {end:Int32}"
            " GROUP BY term HAVING sum(cued) >= {least:UInt32} AND max(bucket) >= {first:Int32}"
        )
        values = {"first": start, "longest": longest, "least": least}
        return self._counts(
            "phrase_counts", f"term IN ({candidates})", scale, start - longest - scale.recent, end, **values
        )

    def witnesses(self, term: int, start: datetime, end: datetime, community: int | None) -> list[Witness]:
        """The first post of each author who used a phrase or stressor, in one community or anywhere."""
        rows = self.store.rows(
            f"SELECT {', '.join(Witness._fields)} FROM post_texts FINAL"
            " WHERE counted AND time >= {start:DateTime64(3, 'UTC')} AND time < {end:DateTime64(3, 'UTC')}"
            " AND (has(phrases, {term:UInt64}) OR hasAny(stressors, {members:Array(UInt64)}))"
            + ("" if community is None else f" AND toInt64(xxh3(community)) = {community}")
            + f" ORDER BY time, id, platform LIMIT 1 BY author LIMIT {MOST_WITNESSES}",
            term=term,
            members=self.catalogue.members(term),
            start=start,
            end=end,
        )
        head = self.catalogue.head
        return [
            Witness(
                time, author, place, text, frozenset(phrases), frozenset(cued), [*map(head, stressors)], *rest
            )
            for time, author, place, text, phrases, cued, stressors, *rest in rows
        ]

    def _counts(self, table: str, where: str, scale: Scale, start: int, end: int, **values: object) -> Ints:
        sql = f"{_COUNTS.format(table)}{_RANGE} AND {where}"
        counts = self.store.array(sql, step=scale.step, start=start, end=end, **values)
        return counts.astype(np.int64, copy=False).reshape(-1, 7)

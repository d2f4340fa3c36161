"""Counting posts and authors per hour, day and week, so that a panel need not read the posts.

An interval that has gained, lost or changed a post is counted again from the stored posts, and its new rows
replace the old ones. Nothing is ever added to, so a replay changes nothing.
"""

import time
from collections.abc import Iterator
from typing import Any

import msgspec

from warehouse.counts import DAY, HOUR
from warehouse.lease import Lease
from warehouse.store import Store

WEEK = 7 * DAY
STEPS = (HOUR, DAY, WEEK)
POSTS_AT_ONCE = 50_000  # Bounds the memory of one counting query, unless one interval holds more.
SPARING_SHARE = 0.05  # Of the time, at most, that a sparing refresh takes.
MOST_PAIRED = 8  # A post's first stressors, whose pairs are counted.

_MONDAY = 3 * DAY  # Before the epoch: weeks start on one.
_SECONDS = "toUnixTimestamp64Second(time)"
_START = f"{_SECONDS} - positiveModulo({_SECONDS} + {_MONDAY}, {{step:UInt32}})"
_WANTED = (
    "time >= fromUnixTimestamp64Second({first:Int64}) AND time < fromUnixTimestamp64Second({end:Int64})"
    f" AND {_START} IN {{starts:Array(Int64)}}"
)
_HEAD = "transform(%s, {merged:Array(UInt64)}, {heads:Array(UInt64)})"
_LISTED = "SELECT id FROM catalogue_entries"
_KEY = "measure, community, subject, start, item, category"

# A merged stressor is counted under its own id too, so that its authors are known if the merge is undone.
_CELLS = f"""
WITH arrayDistinct(arrayConcat(arrayMap(s -> {_HEAD % "s"}, stressors), stressors)) AS ids,
    if({{step:UInt32}} = {WEEK}, arraySlice(ids, 1, {MOST_PAIRED}), []) AS paired,
    ifNull(stress, 0) >= 0.5 AS is_stressed,
    arrayConcat(wellness, arrayFilter((name, holds) -> holds,
        ['posts', 'scored', 'stressed', 'tagged', 'unexplained'],
        [true, stress IS NOT NULL, is_stressed, stress IS NOT NULL AND notEmpty(ids),
            is_stressed AND empty(ids)])) AS measures,
    toUInt64(0) AS none
SELECT start, place, author, arrayJoin(arrayConcat(
    arrayFlatten(arrayMap(c -> arrayMap(m -> (m, none, none, c, ''), measures),
        arrayDistinct(arrayConcat(['*'], categories)))),
    arrayMap(s -> (if(s IN ({_LISTED}), 'stressor', 'unlisted'), none, s, '*', ''), ids),
    arrayFilter(pair -> pair.2 != pair.3,
        arrayFlatten(arrayMap(a -> arrayMap(b -> ('pair', a, b, '*', ''), paired), paired))),
    if({{step:UInt32}} = {WEEK}, worded, [])
)) AS cell
FROM (
    SELECT id, platform, {_START} AS start, toString(community) AS place, stress, stressors,
        CAST(wellness, 'Array(String)') AS wellness, CAST(categories, 'Array(String)') AS categories
    FROM post_readings FINAL WHERE NOT is_repost AND {_WANTED}
) AS reading
LEFT JOIN (
    SELECT id, platform, author, arrayDistinct(arrayMap(
        (s, hash, text) -> ('wording', {_HEAD % "s"}, hash, '*', text), stressors, wording_ids, wordings
    )) AS worded
    FROM post_texts FINAL WHERE {_WANTED}
) AS living USING (id, platform)"""

# An expired post has no author. Such posts had at least the authors counted before, less one for each
# other post counted then. The old rows also cancel whatever is no longer there.
_RECOUNT = f"""
INSERT INTO trend_counts
SELECT {{step:UInt32}}, measure, community, subject, fromUnixTimestamp64Second(start), item, category,
    if(heard >= {{floor:UInt32}}, max(text), ''), sum(counted) AS total,
    least(total, greatest(sum(living), max(before).1 - greatest(0, max(before).2 - sum(expired)))) AS heard,
    {{written:UInt64}}, total = 0
FROM (
    SELECT cell.1 AS measure, arrayJoin(arrayDistinct([place, '*'])) AS community, cell.2 AS subject, start,
        cell.3 AS item, cell.4 AS category, cell.5 AS text, count() AS counted,
        uniqExactIf(author, author != 0) AS living, countIf(author = 0) AS expired,
        (toInt64(0), toInt64(0)) AS before
    FROM ({_CELLS}) GROUP BY {_KEY}, text
    UNION ALL
    SELECT toString(measure), toString(community), subject, {_SECONDS},
        arrayJoin(arrayDistinct([item, {_HEAD % "item"}])), toString(category), '', 0, 0, 0,
        (toInt64(authors), toInt64(posts))
    FROM trend_counts FINAL WHERE step = {{step:UInt32}} AND {_WANTED}
) GROUP BY {_KEY}"""

# Most stressors are too rare for the catalogue, and lie apart so that no panel has to read past them.
_ADMIT = f"""
INSERT INTO trend_counts
SELECT step, moved.1, community, subject, time, item, category, wording, posts, authors, {{written:UInt64}},
    moved.2
FROM trend_counts FINAL ARRAY JOIN [('stressor', 0), ('unlisted', 1)] AS moved
WHERE step = {{step:UInt32}} AND measure = 'unlisted' AND item IN ({_LISTED})"""

_NEWER = "SELECT 1 FROM post_readings WHERE written > {since:UInt64} LIMIT 1"
_SIZES = f"SELECT {_START} AS start, count() FROM post_readings WHERE %s GROUP BY start ORDER BY start"


class _Counted(msgspec.Struct):
    """How far a step is counted: the posts up to a stamp, and the catalogue then. It rests until `due`."""

    written: int = 0
    listed: int = 0
    merges: dict[int, int] = {}
    due: float = 0.0


def interval_start(seconds: int, step: int) -> int:
    return seconds - (seconds + _MONDAY) % step


def refresh(store: Store, floor: int, *, sparing: bool = False) -> None:
    """Brings the counts up to date. A `sparing` call skips a step counted too lately for what it cost.

    On a server, posts are stored meanwhile, unless the caller holds the lock. They get later stamps than
    the one saved here, so the next call counts their intervals again.
    """
    if not _behind(store, _listing(store), sparing):  # Taking the lock holds up every writer.
        return
    with store.writing() as lock:
        admitted, now = store.stamp(), _listing(store, store.stamp())
        if isinstance(lock, Lease):
            store.save_progress({"trends begun": now.written})  # See `Server.clock`.
            lock.share()
        values = {"merged": [*now.merges], "heads": [*now.merges.values()], "written": now.written}
        for step, before in _behind(store, now, sparing).items():
            started = time.time()
            if now.listed != before.listed:
                store.execute(_ADMIT, step=step, written=admitted)
            moved = [stressor for stressor, _ in now.merges.items() ^ before.merges.items()]
            if changed := _changed(store, step, before.written, moved):
                for starts in _chunks(store, step, changed):
                    store.execute(_RECOUNT, **_span(step, starts), **values, floor=floor)
            now.due = started + (time.time() - started) / SPARING_SHARE if sparing else 0.0
            store.save_progress({f"trends {step}": msgspec.json.encode(now).decode()})


def _listing(store: Store, written: int = 0) -> _Counted:
    entries = store.rows("SELECT id, merged_into FROM catalogue_entries FINAL")
    return _Counted(written, len(entries), {stressor: head for stressor, head in entries if head})


def _behind(store: Store, now: _Counted, sparing: bool) -> dict[int, _Counted]:
    """The steps that are to be counted, with how far each is."""
    progress, behind = store.progress(), {}
    for step in STEPS:
        before = msgspec.json.decode(progress.get(f"trends {step}", "{}"), type=_Counted)
        if (not sparing or before.due <= time.time()) and (
            (before.listed, before.merges) != (now.listed, now.merges)
            or store.rows(_NEWER, since=before.written)
        ):
            behind[step] = before
    return behind


def _changed(store: Store, step: int, since: int, moved: list[int]) -> list[int]:
    where = "written > {since:UInt64}" + (" OR hasAny(stressors, {moved:Array(UInt64)})" if moved else "")
    return store.column(_SIZES % where, step=step, since=since, moved=moved)


def _chunks(store: Store, step: int, starts: list[int]) -> Iterator[list[int]]:
    sizes = dict(
        store.rows(_SIZES % "time >= fromUnixTimestamp64Second({first:Int64})", step=step, first=starts[0])
    )
    chunk: list[int] = []
    room = POSTS_AT_ONCE
    for start in starts:
        # An interval takes room of its own, as the starts travel in the query.
        size = sizes.get(start, 0) + 10
        if chunk and size > room:
            yield chunk
            chunk, room = [], POSTS_AT_ONCE
        chunk.append(start)
        room -= size
    yield chunk


def _span(step: int, starts: list[int]) -> dict[str, Any]:
    return {"step": step, "starts": starts, "first": starts[0], "end": starts[-1] + step}

"""The stored posts that themes are found in, and what is told of a theme. Themes are never stored."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from warehouse.catalogue import Catalogue
from warehouse.counts import DAY, HOUR
from warehouse.records import Alert
from warehouse.store import Store
from warehouse.trends import WEEK

MOST_POSTS = 3000
STEP_NAMES = {HOUR: "hour", DAY: "day", WEEK: "week", 4 * WEEK: "four weeks", 52 * WEEK: "year"}
NO_POSTS = "The store holds the text of no such post. It keeps text for 30 days from when it was read in."


class Written(NamedTuple):
    text: str
    author: int
    time: datetime | None


class Sample(NamedTuple):
    """At most MOST_POSTS, drawn evenly from the `total` that match, and always the same ones."""

    posts: list[Written]
    total: int


class Interval(Struct, frozen=True):
    """`posts` is None where they have fewer authors than the floor."""

    time: datetime
    posts: int | None


class Theme(Struct, frozen=True, omit_defaults=True):
    id: int
    words: list[str]
    posts: int
    course: list[Interval] = []


class Themes(Struct, frozen=True):
    """Found in `posts` posts. Each interval of a course is `step` seconds long."""

    themes: list[Theme]
    posts: int
    step: int = 0


def all_posts(store: Store) -> Sample:
    return _sample(store, "true")


def stressor_posts(store: Store, stressor: int) -> Sample:
    return _sample(store, "hasAny(stressors, {terms:Array(UInt64)})", terms=_members(store, stressor))


def alert_posts(store: Store, alert: Alert) -> Sample:
    """Those with its stressor or a phrase that raised it, from its first window until it last rose."""
    core = store.column(
        "SELECT term FROM alert_signals FINAL WHERE is_core AND alert = {a:String}", a=alert.id
    )
    where = """(hasAny(stressors, {terms:Array(UInt64)}) OR hasAny(phrases, {terms:Array(UInt64)}))
        AND time >= {raised:DateTime64(3, 'UTC')} - toIntervalHour({hours:UInt32})
        AND time < {last:DateTime64(3, 'UTC')}
        AND (empty({places:Array(String)}) OR has({places:Array(String)}, community))"""
    return _sample(
        store,
        where,
        terms=[*core, *_members(store, alert.stressor_id)],
        raised=alert.time,
        hours=alert.window_hours,
        last=alert.last_seen or alert.time,
        places=[alert.community, *alert.communities] if alert.community else [],
    )


def _members(store: Store, stressor: int) -> list[int]:
    catalogue = Catalogue(store)
    return catalogue.members(catalogue.head(stressor))


def _sample(store: Store, where: str, **parameters: object) -> Sample:
    """Of posts that differ only in links, handles or numbers, the first stands for all."""
    matching = f"""
        SELECT time, id, platform FROM post_texts FINAL WHERE counted AND time <= now() AND {where}
        ORDER BY time, id, platform LIMIT 1 BY fingerprint"""
    rows = store.rows(
        f"""SELECT text, author, time FROM post_texts FINAL WHERE (time, id, platform) IN (
            SELECT * FROM ({matching}) ORDER BY cityHash64(id, platform) LIMIT {MOST_POSTS}
        ) ORDER BY time, id, platform""",
        **parameters,
    )
    (total,) = store.column(f"SELECT count() FROM ({matching})", **parameters)
    return Sample([Written(*row) for row in rows], total)

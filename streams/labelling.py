"""Queueing the posts behind a `new` alert for labelling, the most informative first."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date, datetime, timedelta
from itertools import chain, zip_longest
from typing import NamedTuple

from modelserver.scripts import MARKS, SPACED
from streams.words import phrase_id, scrub
from warehouse import labels
from warehouse.catalogue import Catalogue
from warehouse.labels import ENOUGH, Label, Mark, Queued
from warehouse.records import Alert
from warehouse.store import Store

QUEUE = 2 * ENOUGH
_CANDIDATES = 300
_COMFORTABLE = 1000  # Characters. Longer posts take long to label, and come last.
_SURE_SCORE = 0.8
_IN_A_WORD = f"(?:{SPACED}|[{MARKS}])"
_EDGE = f"(?!(?<={_IN_A_WORD}){_IN_A_WORD})"  # As `\b`, which misses those of Chinese and Bengali words.
_MISSED, _DOUBTED, _LEFT_ALONE, _SURE = range(4)

_POSTS = f"""
SELECT id, platform, time, expires, text, starts, ends, categories, stressors,
    hasAny(cued, {{terms:Array(UInt64)}})
FROM post_texts FINAL
WHERE counted AND time >= {{start:DateTime64(3, 'UTC')}} AND time <= {{end:DateTime64(3, 'UTC')}}
    AND (hasAny(phrases, {{terms:Array(UInt64)}}) OR hasAny(stressors, {{terms:Array(UInt64)}}))
    AND author NOT IN (
        SELECT author FROM post_texts WHERE (time, id, platform) IN
            (SELECT time, post, platform FROM queued_posts WHERE alert = {{alert:String}})
    )
ORDER BY lengthUTF8(text) > {_COMFORTABLE}, time, id LIMIT 1 BY author LIMIT {_CANDIDATES}"""


class _Post(NamedTuple):
    id: str
    platform: str
    time: datetime
    expires: date
    text: str
    starts: list[int]
    ends: list[int]
    categories: list[str]
    stressors: list[int]
    is_cued: bool


def fill_queue(store: Store, alert: Alert) -> None:
    """Tops the alert's queue up with posts by further authors."""
    queued = dict(
        store.rows("SELECT label, skipped FROM queued_posts FINAL WHERE alert = {a:String}", a=alert.id)
    )
    room = QUEUE - len(queued) + sum(queued.values())
    if room > 0:
        taken = {*queued, *store.column("SELECT id FROM labelled_posts")}
        fresh = {entry.label.id: entry for entry in _ranked(store, alert) if entry.label.id not in taken}
        labels.enqueue(store, list(fresh.values())[:room], len(queued))


def _ranked(store: Store, alert: Alert) -> Iterator[Queued]:
    """One of each kind and wording in turn: what the model missed, doubted, left alone, and was sure of.

    The posts that it left alone may be harmless uses, without which it would learn to tag every use.
    """
    signals = store.rows(
        "SELECT term, wordings FROM alert_signals FINAL WHERE is_core AND alert = {a:String}", a=alert.id
    )
    wordings = {*alert.phrases, *chain.from_iterable(some for _, some in signals)}
    terms = {term for term, _ in signals} | set(map(phrase_id, wordings))
    terms |= set(Catalogue(store).members(alert.stressor_id))
    span = {"start": alert.time - timedelta(hours=alert.window_hours), "end": alert.time + timedelta(days=42)}
    posts = [_Post(*row) for row in store.rows(_POSTS, terms=list(terms), alert=alert.id, **span)]
    rows = store.rows(
        "SELECT id, platform, scores, stress FROM post_readings FINAL WHERE id IN {ids:Array(String)}"
        " AND time >= {start:DateTime64(3, 'UTC')} AND time <= {end:DateTime64(3, 'UTC')}",
        ids=[post.id for post in posts],
        **span,
    )
    readings = {(post, platform): (scores, stress or 0) for post, platform, scores, stress in rows}
    pattern = _pattern(wordings)
    groups = defaultdict(list)
    for post in posts:
        scores, stress = readings.get((post.id, post.platform), ([], 0))
        marks = list(map(Mark, post.starts, post.ends, [""] * len(post.starts), post.categories))
        uses = [Mark(*match.span(), "", alert.category) for match in pattern.finditer(scrub(post.text))]
        found = [
            score
            for mark, stressor, score in zip(marks, post.stressors, scores, strict=False)
            if stressor in terms or any(_overlap(mark, use) for use in uses)
        ]
        kind = _MISSED if post.is_cued or stress >= 0.5 else _LEFT_ALONE
        if found:
            kind = _DOUBTED if min(found) < _SURE_SCORE else _SURE
        if kind != _LEFT_ALONE:
            marks += [use for use in uses if not any(_overlap(use, mark) for mark in marks)]
        wording = post.text[uses[0].start : uses[0].end].lower() if uses else ""
        label = Label(post.text, tuple(marks), post.id, post.platform, post.time, alert.id)
        groups[kind, wording].append(Queued(label, post.expires))
    return filter(None, chain.from_iterable(zip_longest(*(groups[key] for key in sorted(groups)))))


def _pattern(wordings: Collection[str]) -> re.Pattern[str]:
    """Any of the wordings, the longest first, with whatever parts its words, in singular or plural."""
    forms = (r"\W{1,3}".join(map(re.escape, wording.split())) for wording in sorted(wordings, key=len)[::-1])
    either = "|".join(filter(None, forms)) or "(?!)"
    return re.compile(rf"{_EDGE}(?=\w)(?:{either})s?{_EDGE}", re.IGNORECASE)


def _overlap(first: Mark, second: Mark) -> bool:
    return first.start < second.end and second.start < first.end

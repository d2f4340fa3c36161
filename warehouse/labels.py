"""Labelled posts, and the queue of posts that wait for a label."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date, datetime
from itertools import pairwise
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from warehouse import posts, training
from warehouse.errors import StoreError
from warehouse.posts import ANY_PLATFORM
from warehouse.store import Store

ENOUGH = 15
"""Each time an alert has this many more labels, training is requested."""
HELD_OUT_EVERY = 3

_TOMBSTONES = "SELECT id, platform FROM post_keys WHERE forgotten"
_FORGOTTEN_POST = (
    f"(post, platform) IN ({_TOMBSTONES}) OR (post, '{ANY_PLATFORM}') IN ({_TOMBSTONES})"
    f" OR (platform = '{ANY_PLATFORM}' AND post IN (SELECT id FROM ({_TOMBSTONES})))"
)
_FORGOTTEN = f"({_FORGOTTEN_POST} OR author IN (SELECT mark FROM forgotten WHERE is_author))"


class Mark(NamedTuple):
    """A stressor in a text, in code points. The name and the category may be empty."""

    start: int
    end: int
    name: str = ""
    category: str = ""


class Label(Struct, frozen=True):
    """A text and all its stressors. No spans is a label too.

    Where the store holds a post with this very text, `save` takes the post's key, author and time from
    it, and the alert from the queue. The fields from `source` on are the store's to fill.
    """

    text: str
    spans: tuple[Mark, ...]
    post: str = ""
    platform: str = ANY_PLATFORM
    time: datetime | None = None
    alert: str = ""
    author: str = ""
    """Only on the way in: the store keeps a keyed hash."""
    source: str = ""
    held_out: bool = False
    """Kept for the gate, and never trained on."""
    written: int = 0

    @property
    def id(self) -> str:
        return label_id(self.text)


class Saved(NamedTuple):
    """How many labels were stored, were there already, and were refused since their post is forgotten.

    Of those stored, `replaced` took the place of an earlier label with other spans.
    """

    stored: int
    unchanged: int
    forgotten: int
    replaced: int


class Queued(NamedTuple):
    """A post to queue, with the spans to suggest."""

    label: Label
    expires: date


def label_id(text: str) -> str:
    return xxh3_64_hexdigest(text.encode())


def fault(text: str, spans: Sequence[Mark]) -> str | None:
    """What is wrong with these spans, in words that do not quote the text."""
    if not text.strip():
        return "the text is empty"
    for start, end, *_ in spans:
        if not 0 <= start < end <= len(text):
            return f"the span {start}-{end} is not within the text's {len(text)} characters"
        if not text[start:end].strip():
            return f"the span {start}-{end} is blank"
    for first, second in pairwise(sorted(spans)):
        if second.start < first.end:
            return f"the spans {first.start}-{first.end} and {second.start}-{second.end} overlap"
    return None


def save(store: Store, labels: Sequence[Label], source: str, now: datetime) -> Saved:
    """Stores labels, all or none. A later label of a text replaces the earlier one, but keeps the alert,
    names and categories that it leaves out.

    An alert that now has enough labels gets a training request. Where a language model had suggested spans
    for the post, the label's source says so.
    """
    for label in labels:
        if problem := fault(label.text, label.spans):
            raise StoreError(f"A label cannot be saved: {problem}. Mark the post again.")
    latest = {label.id: label for label in labels}
    with store.writing():
        known = {label.id: label for label in list_labels(store)}
        rows = _rows(store, latest, now)
        refused = _refused(store, rows)
        allowed = [row for row in rows if row["id"] not in refused]
        counts = Counter((label.alert, bool(label.spans)) for label in known.values())
        assisted = set(store.column("SELECT label FROM queued_posts FINAL WHERE suggested_by != ''"))
        changed: list[dict[str, Any]] = []
        written = max([store.stamp(), *(label.written + 1 for label in known.values())])
        replaced = 0
        for row in allowed:
            if before := known.get(row["id"]):
                spans = _completed(latest[before.id].spans, before.spans)
                row |= _span_columns(spans) | {"alert": row["alert"] or before.alert}
                if (spans, row["alert"]) == (before.spans, before.alert):
                    continue
                counts[before.alert, bool(before.spans)] -= 1
                counts[row["alert"], bool(spans)] += 1
                replaced += spans != before.spans
                held_out = before.held_out
            else:
                counts[kind := (row["alert"], bool(row["starts"]))] += 1
                held_out = counts[kind] % HELD_OUT_EVERY == 0
            origin = f"{source}, model-assisted" if row["id"] in assisted else source
            changed.append(row | {"source": origin, "held_out": held_out, "written": written + len(changed)})
        store.insert("labelled_posts", changed)
        for alert in sorted({row["alert"] for row in allowed} - {""}):
            if rounds := (counts[alert, True] + counts[alert, False]) // ENOUGH:
                training.ask(store, training.Request(f"alert-{alert}-{rounds}", "alert", alert, now))
    return Saved(len(changed), len(labels) - len(changed) - len(refused), len(refused), replaced)


def _completed(spans: Sequence[Mark], earlier: Sequence[Mark]) -> tuple[Mark, ...]:
    """In order, each with what it lacks from an earlier span in the same place."""
    known = {mark[:2]: mark for mark in earlier}
    pairs = ((mark, known.get(mark[:2], mark)) for mark in sorted(spans))
    return tuple(Mark(*new[:2], new.name or old.name, new.category or old.category) for new, old in pairs)


def list_labels(store: Store, alert: str | None = None) -> list[Label]:
    """The labels of one alert, or all, in the order in which they were saved."""
    rows = store.rows(
        "SELECT text, starts, ends, names, categories, post, platform, time, alert, '', source, held_out,"
        f" written FROM labelled_posts FINAL WHERE NOT {_FORGOTTEN} {_of(alert)} ORDER BY written",
        alert=alert,
    )
    return [Label(row[0], tuple(map(Mark, *row[1:5])), *row[5:]) for row in rows]


def remove(store: Store, ids: Collection[str]) -> None:
    with store.writing():
        if unknown := set(ids) - set(store.column("SELECT id FROM labelled_posts")):
            raise StoreError(f"No label has the id {min(unknown)!r}. `stresswatch labels list` lists them.")
        _erase(store, ids)


def enqueue(store: Store, entries: Sequence[Queued], first_rank: int) -> None:
    """Queues posts in this order."""
    written = store.stamp()
    rows = [
        {"alert": label.alert, "label": label.id, "post": label.post, "platform": label.platform}
        | {name: values for name, values in _span_columns(label.spans).items() if name != "names"}
        | {"time": label.time, "rank": rank, "expires": expires, "written": written}
        for rank, (label, expires) in enumerate(entries, first_rank)
    ]
    store.insert("queued_posts", rows)


def waiting(store: Store, alert: str | None = None, *, prompted: bool = False) -> list[Label]:
    """The queued posts that have no label yet, most informative first, as labels with suggested spans.

    With `prompted`, a language model's spans stand in for the tagger's, and `source` then names that model.
    A post leaves the queue when it is edited, deleted or expires, or when its alert is dismissed.
    """
    rows = store.rows(
        "SELECT label, text, starts, ends, categories, suggested_by, suggested_starts, suggested_ends,"
        " post, platform, time, alert FROM ("
        "  SELECT * FROM queued_posts FINAL WHERE NOT skipped"
        "  AND label NOT IN (SELECT id FROM labelled_posts)"
        f" AND alert IN (SELECT id FROM alerts WHERE state != 'dismissed') {_of(alert)}"
        ") AS queued JOIN ("
        "  SELECT id AS post, platform, text FROM post_texts FINAL"
        "  WHERE (time, id, platform) IN (SELECT time, post, platform FROM queued_posts)"
        ") AS stored USING (post, platform) ORDER BY rank, alert LIMIT 1 BY label",
        alert=alert,
    )
    return [
        replace(Label(text, tuple(map(Mark, model_starts, model_ends)), *rest), source=model)
        if prompted and model
        else Label(text, tuple(map(Mark, starts, ends, [""] * len(starts), categories)), *rest)
        for queued, text, starts, ends, categories, model, model_starts, model_ends, *rest in rows
        if label_id(text) == queued
    ]


def skip(store: Store, label: str) -> None:
    """Takes the post whose label would have this id off the queue, unlabelled."""
    _amend(store, "true AS skipped", "label = {label:String}", label=label)


def suggest(store: Store, label: str, spans: Sequence[Mark], model: str) -> None:
    """Puts a language model's spans beside a queued post. It still waits for a person's label."""
    changes = (
        "{model:String} AS suggested_by, {starts:Array(UInt32)} AS suggested_starts,"
        " {ends:Array(UInt32)} AS suggested_ends"
    )
    _amend(store, changes, "label = {label:String}", label=label, model=model, **_span_columns(spans))


def withdraw_suggestions(store: Store, alert: str | None = None) -> None:
    _amend(store, "'' AS suggested_by", f"true {_of(alert)}", alert=alert)


def purge(store: Store) -> None:
    """Takes the labels and queue entries of forgotten posts and authors off the disk."""
    _erase(store, store.column(f"SELECT DISTINCT id FROM labelled_posts WHERE {_FORGOTTEN}"))
    keys = store.rows(f"SELECT DISTINCT post, platform FROM queued_posts WHERE {_FORGOTTEN_POST}")
    where = "(post, platform) IN {keys:Array(Tuple(String, String))}"
    store.delete("queued_posts", where, keys=list(map(tuple, keys)))


def _amend(store: Store, changes: str, where: str, **parameters: Any) -> None:
    with store.writing():
        store.execute(
            f"INSERT INTO queued_posts SELECT * REPLACE ({changes}, {{written:UInt64}} AS written)"
            f" FROM queued_posts FINAL WHERE {where}",
            written=store.stamp(),
            **parameters,
        )


def _erase(store: Store, ids: Collection[str]) -> None:
    if ids:
        store.delete("labelled_posts", "id IN {ids:Array(String)}", ids=list(ids))
        # Dropping a partition, even one that does not exist, removes the files of the rewritten parts.
        store.execute("ALTER TABLE labelled_posts DROP PARTITION ID 'none'")


def _of(alert: str | None) -> str:
    return "" if alert is None else "AND alert = {alert:String}"


def _span_columns(spans: Sequence[Mark]) -> dict[str, list[Any]]:
    columns = ("starts", "ends", "names", "categories")
    return {name: [span[index] for span in sorted(spans)] for index, name in enumerate(columns)}


def _rows(store: Store, labels: dict[str, Label], now: datetime) -> list[dict[str, Any]]:
    """Each label with what the store knows of its text: an earlier label's origin wins, then a post's."""
    names = ("post", "platform", "author", "time", "alert")
    found = store.rows(
        f"SELECT label, {', '.join(names)} FROM ("
        "  SELECT 0 AS choice, id AS label, post, platform, author, time, alert FROM labelled_posts FINAL"
        "  WHERE id IN {ids:Array(String)} AND author != 0"
        "  UNION ALL SELECT if(alert = '', 2, 1), label, post, platform, author, time, alert FROM ("
        "    SELECT leftPad(lower(hex(xxh3(text))), 16, '0') AS label,"
        "    id AS post, platform, author, time FROM post_texts FINAL WHERE label IN {ids:Array(String)}"
        "  ) AS stored LEFT JOIN (SELECT label, post, platform, alert FROM queued_posts) AS queued"
        "  USING (label, post, platform)"
        ") ORDER BY choice, time, post LIMIT 1 BY label",
        ids=list(labels),
    )
    origins = {key: dict(zip(names, origin, strict=True)) for key, *origin in found}
    rows = []
    for key, label in labels.items():
        author = posts.author_mark(store, label.author) if label.author else 0
        given = (label.post, label.platform, author, label.time or now, label.alert)
        row = dict(zip(names, given, strict=True)) | origins.get(key, {})
        row["alert"] = row["alert"] or label.alert
        rows.append(row | {"id": key, "text": label.text, "labelled": now} | _span_columns(label.spans))
    return rows


def _refused(store: Store, rows: Sequence[dict[str, Any]]) -> set[str]:
    """The ids of the labels whose post or author has been forgotten."""
    sql = (
        "SELECT label FROM (SELECT label, post, platform, author FROM system.one"
        " ARRAY JOIN {ids:Array(String)} AS label, {posts:Array(String)} AS post,"
        f" {{platforms:Array(String)}} AS platform, {{authors:Array(UInt64)}} AS author) WHERE {_FORGOTTEN}"
    )
    columns = {f"{name}s": [row[name] for row in rows] for name in ("id", "post", "platform", "author")}
    return set(store.column(sql, **columns))

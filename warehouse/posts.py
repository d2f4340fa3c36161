"""Writing posts: one replaceable row each, so that a replay changes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from warehouse.records import Media, Post, Tagged
from warehouse.store import Store

RETENTION = timedelta(days=30)
_TEXT_TABLES = ("post_texts", "post_clinical", "post_readings")
POST_TABLES = ("post_signals", "post_media", *_TEXT_TABLES)
EXPIRING_TABLES = ("post_signals", "post_texts", "post_clinical")

Key = tuple[str, str]
ANY_PLATFORM = "*"
"""In the tombstone of a post that was forgotten by id before it was read."""


class Held(NamedTuple):
    """What the store knows of a post that it has met."""

    time: datetime
    digest: int
    expires: date
    forgotten: bool


def key(post: Post) -> Key:
    return post.id, post.platform


def digest(store: Store, post: Post, reader: str) -> int:
    """Changes when the post does, or the `reader`: whatever decides how it is read."""
    fields = msgspec.structs.asdict(post)
    del fields["image"]  # It counts only where images are read, and then as part of `reader`.
    return store.keyed_hash(reader + msgspec.json.encode(fields).decode())


def author_mark(store: Store, author: str) -> int:
    return store.keyed_hash(author.casefold())


def held(store: Store, keys: Iterable[Key]) -> dict[Key, Held]:
    keys = list(keys)
    rows = store.rows(
        "SELECT id, platform, time, digest, expires, forgotten FROM post_keys FINAL"
        " WHERE id IN {ids:Array(String)}",
        ids=[post_id for post_id, _ in keys],
    )
    found = {(row[0], row[1]): Held(*row[2:]) for row in rows}
    return {key: known for key in keys if (known := found.get(key) or found.get((key[0], ANY_PLATFORM)))}


def stored(store: Store, keys: Iterable[Key]) -> dict[Key, Held]:
    """Those that the store holds and has not forgotten."""
    return {key: known for key, known in held(store, keys).items() if not known.forgotten}


def write(
    store: Store, batch: Sequence[Tagged], reader: str, today: date, authors: Mapping[Key, int] | None = None
) -> int:
    """Stores posts, the last of each key, and returns how many were not new to the store.

    A post keeps the expiry of its first reading. Once that has passed only its readings are replaced:
    its counts are already in the long memory, and its text is not stored again.

    `authors` gives the hashes of posts that are read again from the store, which has no names. Those
    keep their cross-media readings.
    """
    latest = {key(tagged.post): tagged for tagged in batch}
    with store.writing():
        known = held(store, latest)
        written = store.stamp()
        tables: dict[str, list[dict[str, Any]]] = {name: [] for name in (*POST_TABLES, "post_keys")}
        superseded = {}
        for post_key, tagged in latest.items():
            post, before = tagged.post, known.get(post_key)
            version = digest(store, post, reader + (tagged.media.version if tagged.media else ""))
            if before and (before.forgotten or before.digest == version):
                continue
            if before:
                superseded[post_key] = before
            expires = before.expires if before else today + RETENTION
            row: dict[str, Any] = {
                "id": post.id,
                "platform": post.platform,
                "time": post.time,
                "written": written,
            }
            tables["post_readings"].append(row | _readings(tagged))
            if tagged.media:
                tables["post_media"].append(row | media_row(post, tagged.media))
            row["expires"] = expires
            tables["post_keys"].append(row | {"digest": version})
            if expires <= today:
                continue
            author = authors[post_key] if authors else _author(store, post)
            row |= {"community": post.community, "author": author}
            tables["post_texts"].append(row | _text(tagged))
            if tagged.media and tagged.media.drive:
                tables["post_signals"].append(row | _signals(post, tagged.media))
            if tagged.clinical:
                scores = zip(("depression", "severity", "suicidal_ideation"), tagged.clinical, strict=True)
                tables["post_clinical"].append(row | dict(scores))
        for table in POST_TABLES:
            store.insert(table, tables[table])
        # The earlier version may have had another time, and so another row.
        cancel(store, superseded, today, written - 1, _TEXT_TABLES if authors else POST_TABLES)
        store.insert("post_keys", tables["post_keys"])
    return len(batch) - len(tables["post_keys"]) + len(superseded)


def cancel(
    store: Store, posts: dict[Key, Held], today: date, written: int, tables: Sequence[str] = POST_TABLES
) -> None:
    """Hides stored posts from every query. `warehouse.erasure.purge` takes them off the disk."""
    rows = [
        {"id": post_id, "platform": platform, "time": post.time, "written": written, "deleted": 1}
        for (post_id, platform), post in posts.items()
    ]
    expiring = [
        row | {"expires": post.expires}
        for row, post in zip(rows, posts.values(), strict=True)
        if post.expires > today
    ]
    for table in tables:
        store.insert(table, expiring if table in EXPIRING_TABLES else rows)


def media_row(post: Post, media: Media) -> dict[str, Any]:
    return {
        "id": post.id,
        "platform": post.platform,
        "time": post.time,
        "community": post.community,
        "is_repost": post.is_repost,
        "model": media.model,
        "category": media.category or "",
        "stress": media.stress,
        "modalities": media.modalities,
    }


def _author(store: Store, post: Post) -> int:
    """A post with no author counts as its own author."""
    return author_mark(store, post.author) if post.author else store.keyed_hash(repr(key(post)))


def _readings(tagged: Tagged) -> dict[str, Any]:
    post, mentions = tagged.post, tagged.mentions
    return {
        "community": post.community,
        "language": post.language,
        "is_repost": post.is_repost,
        "comments": post.comments,
        "likes": post.likes,
        "reposts": post.reposts,
        "model": tagged.model,
        "readable": tagged.readable,
        "stress": tagged.stress,
        "wellness": tagged.wellness,
        "stressors": [mention.stressor for mention in mentions],
        "categories": [mention.category for mention in mentions],
        "scores": [mention.score for mention in mentions],
    }


def _signals(post: Post, media: Media) -> dict[str, Any]:
    counts = {"comments": post.comments, "reposts": post.reposts, "likes": post.likes}
    read = {"model": media.model, "modalities": media.modalities, "drive": media.drive}
    return {"is_repost": post.is_repost} | counts | read


def _text(tagged: Tagged) -> dict[str, Any]:
    post, mentions = tagged.post, tagged.mentions
    return {
        "model": tagged.models or tagged.model,
        "text": post.text,
        "fingerprint": tagged.fingerprint,
        "counted": tagged.readable and bool(post.text) and not post.is_repost,
        "starts": [mention.start for mention in mentions],
        "ends": [mention.end for mention in mentions],
        "wordings": [mention.wording for mention in mentions],
        "wording_ids": [mention.wording_id for mention in mentions],
        "stressors": [mention.stressor for mention in mentions],
        "names": [mention.name for mention in mentions],
        "categories": [mention.category for mention in mentions],
        "phrases": tagged.phrases,
        "cued": tagged.cued,
    }

"""Revising cross-media readings once an author's earlier posts are known."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from warehouse.posts import media_row
from warehouse.records import Media, Post
from warehouse.store import Store

_PROGRESS = "media revised"
_AUTHORS_AT_ONCE = 500  # Other writers wait for one such batch at a time.
_CHANGED = (
    "SELECT author, min(time) FROM post_signals WHERE written > {since:UInt64} AND NOT deleted GROUP BY 1"
)
_SIGNALS = """
SELECT author, model, modalities, drive, id, platform, time, community, is_repost, comments, reposts, likes
FROM post_signals FINAL WHERE author IN {authors:Array(UInt64)}"""
_OF_POST = ("id", "platform", "time", "community", "is_repost", "comments", "reposts", "likes")


class Signals(NamedTuple):
    """A stored post with no text, and with its author's hash for a name."""

    post: Post
    model: str
    modalities: Sequence[str]
    drive: Sequence[float]
    stale: bool
    """It, or an earlier post of its author's, was stored since the last revision."""


def revise(store: Store, judge: Callable[[list[Signals]], Iterable[tuple[Post, Media]]]) -> None:
    """Hands `judge` all the posts of the authors who have new ones, and stores the readings that it gives."""
    since = int(store.progress().get(_PROGRESS, 0))
    if not store.rows(_CHANGED + " LIMIT 1", since=since):
        return
    with store.writing():  # Until no insert with an earlier stamp is under way.
        until = store.stamp()
    changed = store.rows(_CHANGED, since=since)
    for start in range(0, len(changed), _AUTHORS_AT_ONCE):
        with store.writing():
            readings = judge(_signals(store, dict(changed[start : start + _AUTHORS_AT_ONCE])))
            written = store.stamp()
            store.insert(
                "post_media", [media_row(post, media) | {"written": written} for post, media in readings]
            )
    store.save_progress({_PROGRESS: until})


def _signals(store: Store, changed_from: dict[int, datetime]) -> list[Signals]:
    found = []
    for author, model, modalities, drive, *values in store.rows(_SIGNALS, authors=list(changed_from)):
        fields = dict(zip(_OF_POST, values, strict=True))
        post = Post(text="", author=str(author), **fields)
        found.append(Signals(post, model, modalities, drive, fields["time"] >= changed_from[author]))
    return found

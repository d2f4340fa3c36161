"""Removing things for good: forgotten posts and authors, and whatever has expired."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import date

from warehouse import labels, posts
from warehouse.errors import StoreError
from warehouse.posts import ANY_PLATFORM, Key
from warehouse.records import Reject
from warehouse.store import Store

_FIELD = re.compile(r"""[^"',;:|\t\r\n{}\[\]]{1,200}""")
_EXPIRING = (*posts.EXPIRING_TABLES, "dead_letters", "queued_posts")
_AT_ONCE = 1000  # Keys in one deletion, whose text has a limit.


def forget_posts(store: Store, keys: Collection[Key], today: date) -> int:
    """Leaves tombstones, for posts not yet read too, and returns how many stored posts they cover."""
    if not keys:
        return 0
    with store.writing():
        stored = posts.stored(store, keys)
        written = store.stamp()
        posts.cancel(store, stored, today, written)
        _remember(store, [post_id for post_id, _ in keys], is_author=False)
        tombstone = {"forgotten": True, "written": written}
        store.insert(
            "post_keys", [{"id": post_id, "platform": platform} | tombstone for post_id, platform in keys]
        )
    return len(stored)


def platform_of(store: Store, post_id: str, named: str | None = None) -> str:
    """The platform of the post with this id. One that is `named` may be in any letter case."""
    sql = "SELECT platform FROM post_keys FINAL WHERE id = {id:String} AND NOT forgotten"
    platforms = store.column(sql, id=post_id)
    if named is not None:
        alike = [platform for platform in platforms if platform.casefold() == named.casefold()]
        return named if named in alike else next(iter(alike), named)
    if len(platforms) > 1:
        raise StoreError(
            f"The id {post_id!r} is on the platforms {sorted(platforms)}. Choose one with --platform."
        )
    if not platforms:
        platforms = store.column("SELECT platform FROM post_keys WHERE id = {id:String}", id=post_id)
    return platforms[0] if platforms else ANY_PLATFORM


def forget_author(store: Store, author: str, today: date) -> int:
    """Forgets the author's posts and refuses any more. An expired post has no author to be found by."""
    with store.writing():
        _remember(store, [author], is_author=True)
        keys = store.rows(
            "SELECT DISTINCT id, platform FROM post_texts WHERE author = {author:UInt64}",
            author=posts.author_mark(store, author),
        )
        return forget_posts(store, [tuple(key) for key in keys], today)


def forgotten_authors(store: Store, authors: Iterable[str]) -> set[str]:
    marks = {author: posts.author_mark(store, author) for author in authors if author}
    sql = "SELECT mark FROM forgotten WHERE is_author AND mark IN {marks:Array(UInt64)}"
    found = set(store.column(sql, marks=list(marks.values()))) if marks else set()
    return {author for author, mark in marks.items() if mark in found}


def set_aside(store: Store, rejects: Sequence[Reject], today: date) -> None:
    """Stores records that could not be read. One that names a forgotten post or author loses its content."""
    if not rejects:
        return
    marks = [
        list({posts.author_mark(store, field.strip()) for field in _FIELD.findall(reject.raw)})
        for reject in rejects
    ]
    sql = "SELECT mark FROM forgotten WHERE mark IN {marks:Array(UInt64)}"
    forgotten = set(store.column(sql, marks=list({mark for some in marks for mark in some})))
    rows = []
    for reject, its_marks in zip(rejects, marks, strict=True):
        kept = forgotten.isdisjoint(its_marks)
        content = {"raw": reject.raw if kept else "", "marks": its_marks if kept else []}
        where = {"source": reject.source, "line": reject.line, "expires": today + posts.RETENTION}
        rows.append(where | {"reason": reject.reason} | content)
    store.insert("dead_letters", rows)


def purge(store: Store) -> None:
    """Takes forgotten posts, and the dead letters that name them or their authors, off the disk."""
    with store.writing():
        if not store.rows("SELECT 1 FROM forgotten LIMIT 1"):
            return
        since, until = int(store.progress().get("purged", 0)), store.stamp()
        gone = store.rows(
            "SELECT id, platform FROM post_keys WHERE forgotten AND written > {since:UInt64}"
            " AND (id, platform) IN"
            " (SELECT id, platform FROM post_readings WHERE deleted AND written > {since:UInt64})",
            since=since,
        )
        # Not the cancelling rows, which hold nothing and tell the detector what to count again.
        where = "NOT deleted AND (id, platform) IN {keys:Array(Tuple(String, String))}"
        for start in range(0, len(gone), _AT_ONCE):
            for table in posts.POST_TABLES:
                store.delete(table, where, keys=[tuple(key) for key in gone[start : start + _AT_ONCE]])
        marks = store.column(
            "SELECT DISTINCT mark FROM forgotten WHERE mark IN (SELECT arrayJoin(marks) FROM dead_letters)"
        )
        store.delete("dead_letters", "hasAny(marks, {marks:Array(UInt64)})", marks=marks)
        labels.purge(store)
        _sweep(store)
        store.save_progress({"purged": until})


def expire(store: Store, today: date) -> None:
    """Drops the text, authors, wordings and dead letters that were read in 30 days ago or more."""
    due = store.rows(
        "SELECT DISTINCT table, partition_id FROM system.parts WHERE database = currentDatabase() AND active"
        " AND table IN {tables:Array(String)} AND max_date <= {today:Date}",
        tables=list(_EXPIRING),
        today=today,
    )
    for table, partition in due:
        store.execute(f"ALTER TABLE {table} DROP PARTITION ID '{partition}'")


def _sweep(store: Store) -> None:
    """Removes the files of rewritten parts now, which ClickHouse otherwise leaves for later.

    No statement does just that, but dropping a partition does it too, and no text expired in 1970.
    """
    for table in _EXPIRING:
        store.execute(f"ALTER TABLE {table} DROP PARTITION ID '19700101'")


def _remember(store: Store, names: Sequence[str], *, is_author: bool) -> None:
    store.insert(
        "forgotten", [{"mark": posts.author_mark(store, name), "is_author": is_author} for name in names]
    )

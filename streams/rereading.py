"""Reading recent posts again once another model serves, so that trends stay comparable."""

from collections.abc import Collection
from datetime import datetime

from streams import reading
from streams.naming import Namer
from streams.reading import Tagger
from warehouse import posts
from warehouse.catalogue import Catalogue
from warehouse.records import Post
from warehouse.store import Store

RECENT_DAYS = 28
BATCH = 256

_STALE = f"""
SELECT id, platform, time, text, author, written FROM post_texts FINAL
WHERE extract(model, '^[^+#]*') IN {{models:Array(String)}} AND expires > {{today:Date}}
AND hasAll({{others:Array(String)}}, extractAll(model, '[+]([^+#]*)')) AND time >= (
    SELECT max(time) FROM post_texts WHERE NOT deleted AND time <= {{now:DateTime64(3, 'UTC')}}
) - INTERVAL {RECENT_DAYS} DAY
ORDER BY time DESC, id LIMIT {BATCH}"""
_THESE = "time IN (SELECT arrayJoin({times:Array(DateTime64(3, 'UTC'))})) AND id IN {ids:Array(String)}"
_KEPT = ("community", "language", "comments", "likes", "reposts", "is_repost")


def reread(store: Store, tagger: Tagger, earlier: Collection[str], namer: Namer, now: datetime) -> int:
    """Replaces the readings of one batch of recent posts that an `earlier` model read, the latest first.

    Returns how many it replaced. A post that is edited or forgotten meanwhile is left as that leaves it.
    So are those of a stream with a language model that `tagger` lacks, as it would find them unreadable.
    """
    others = tagger.model_id.split("+")[1:]
    stale = store.rows(_STALE, models=list(earlier), others=others, today=now.date(), now=now)
    if not stale:
        return 0
    readings = tagger.tag([row[3] for row in stale])
    splits = Catalogue.read_splits(store)
    these = {"times": [row[2] for row in stale], "ids": [row[0] for row in stale]}
    with store.writing():
        sql = f"SELECT id, platform, written, {', '.join(_KEPT)} FROM post_readings FINAL WHERE {_THESE}"
        current = {tuple(row[:3]): dict(zip(_KEPT, row[3:], strict=True)) for row in store.rows(sql, **these)}
        sql = f"SELECT id, platform FROM post_clinical FINAL WHERE {_THESE}"
        clinical = set(map(tuple, store.rows(sql, **these)))
        batch, authors = [], {}
        for (post_id, platform, time, text, author, written), read in zip(stale, readings, strict=True):
            if kept := current.get((post_id, platform, written)):
                post = Post(post_id, text, time, platform, **kept)
                authors[key := posts.key(post)] = author
                named = reading.mentions(text, read, namer, splits)
                batch.append(reading.tagged(post, read, named, tagger.model_id, clinical=key in clinical))
        posts.write(store, batch, tagger.model_id, now.date(), authors)
    return len(batch)

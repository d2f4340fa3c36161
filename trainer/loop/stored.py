"""The store's labels and posts, as training takes them."""

from collections.abc import Sequence

from trainer.labelled import Labelled, Mention
from trainer.loop.variations import EXCERPT
from warehouse.labels import Label
from warehouse.store import Store

_RECENT = 5000
_SAMPLE = 600


def as_posts(labels: Sequence[Label]) -> list[Labelled]:
    return [
        Labelled(
            label.text,
            time=label.time.isoformat() if label.time else None,
            spans=tuple(Mention(mark.start, mark.end, mark.category or None) for mark in label.spans),
        )
        for label in labels
    ]


def recent_texts(store: Store) -> list[str]:
    """The starts of a fixed sample of the latest posts that have no label."""
    return store.column(
        f"SELECT start FROM (SELECT leftUTF8(text, {EXCERPT + 1}) AS start FROM post_texts FINAL"
        f" WHERE counted AND text NOT IN (SELECT text FROM labelled_posts)"
        f" ORDER BY time DESC, id LIMIT {_RECENT}) GROUP BY start ORDER BY xxh3(start) LIMIT {_SAMPLE}"
    )

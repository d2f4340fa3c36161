"""The store's labels and posts, as training takes them."""

from collections.abc import Collection, Sequence
from itertools import islice

from modelserver.language import readable
from trainer.labelled import Labelled, Mention
from trainer.loop.variations import EXCERPT
from warehouse.labels import Label, list_labels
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


def readable_labels(store: Store, languages: Collection[str]) -> list[Label]:
    """A mixed stream queues posts of every language, and a model can learn only from those in its own."""
    return [label for label in list_labels(store) if readable(label.text, languages)]


def recent_texts(store: Store, languages: Collection[str]) -> list[str]:
    """The starts of a fixed sample of the latest posts in these languages that have no label."""
    starts = store.column(
        f"SELECT start FROM (SELECT leftUTF8(text, {EXCERPT + 1}) AS start FROM post_texts FINAL"
        f" WHERE counted AND text NOT IN (SELECT text FROM labelled_posts)"
        f" ORDER BY time DESC, id LIMIT {_RECENT}) GROUP BY start ORDER BY xxh3(start)"
    )
    return list(islice((text for text in starts if readable(text, languages)), _SAMPLE))

"""The lines that `tag` prints."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from queue import Queue
from typing import Any, NamedTuple, NotRequired, Self, TypedDict

from modelserver.readings import Reading
from streams.naming import Namer
from streams.reading import mentions
from streams.sources import Record
from stresswatch.media import configured_lines
from stresswatch.serving import local_tagger, serving_bundle
from stresswatch.settings import Settings
from warehouse.catalogue import Catalogue
from warehouse.records import Post, Reject
from warehouse.store import Store

BATCH = 256


class LineSpan(TypedDict):
    start: int
    end: int
    text: str
    name: str
    category: str
    score: float


class Line(TypedDict):
    id: str
    spans: list[LineSpan]
    stress: float | None
    wellness: list[str]
    depression: float | None
    severity: str | None
    suicidal_ideation: float | None
    readable: bool
    media: NotRequired[dict[str, Any] | None]


class Edits(NamedTuple):
    """What a catalogue changes: the entry of each wording that was split off, and each entry's name."""

    splits: dict[int, int]
    names: dict[int, str]

    @classmethod
    def read(cls, store: Store) -> Self:
        catalogue = Catalogue(store)
        names = {key: catalogue.entries[catalogue.head(key)].name for key in catalogue.entries}
        return cls(Catalogue.read_splits(store), names)


def line_spans(text: str, reading: Reading, namer: Namer, edits: Edits) -> list[LineSpan]:
    return [
        {
            "start": mention.start,
            "end": mention.end,
            "text": text[mention.start : mention.end],
            "name": edits.names.get(mention.stressor, mention.name),
            "category": mention.category,
            "score": mention.score,
        }
        for mention in mentions(text, reading, namer, edits.splits)
    ]


class Lines:
    """Tags posts. Where there is a store, its serving model reads them and its catalogue gives the names."""

    def __init__(self, settings: Settings, ahead: Iterable[Record] = ()) -> None:
        """`ahead` are the records to come, where they can be read twice. Only a cross-media model looks."""
        self._media = configured_lines(settings, ahead)
        self._namer = Namer()
        with settings.open_store() if settings.has_store() else nullcontext() as store:
            bundle = serving_bundle(settings, store)
            self._edits = Edits.read(store) if store else Edits({}, {})
        self._tagger = local_tagger(settings, bundle)

    def prepare(self, posts: list[Post]) -> Callable[[], list[Line]]:
        """Takes the batches in order, and gives work that any thread may do."""
        cross = self._media.prepare(posts) if self._media else None

        def work() -> list[Line]:
            lines = list(map(self._line, posts, self._tagger.tag([post.text for post in posts])))
            return (
                [line | {"media": one} for line, one in zip(lines, cross(), strict=True)] if cross else lines
            )

        return work

    def _line(self, post: Post, reading: Reading) -> Line:
        clinical = reading.clinical
        return {
            "id": post.id,
            "spans": line_spans(post.text, reading, self._namer, self._edits),
            "stress": reading.stress,
            "wellness": list(reading.wellness),
            "depression": clinical.depression if clinical else None,
            "severity": clinical.severity if clinical else None,
            "suicidal_ideation": clinical.suicidal_ideation if clinical else None,
            "readable": reading.readable,
        }


def tag_records(
    records: Iterable[Record], settings: Settings, ahead: Iterable[Record] = ()
) -> Iterator[Line | Reject]:
    """A line for each post, in order and as soon as it is ready, with reading and tagging overlapped."""
    lines = Lines(settings, ahead)
    arrived: Queue[Record | Exception | None] = Queue(2 * BATCH)
    under_way: Queue[tuple[list[Any], Future[list[Line]]]] = Queue(1)

    def read() -> None:
        try:
            for record in records:
                arrived.put(record)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    def submit(pool: ThreadPoolExecutor) -> None:
        """Takes what has arrived, so that a pipe's first post does not wait for a full batch."""
        while True:
            batch = [arrived.get()]
            batch += [arrived.get() for _ in range(min(arrived.qsize(), BATCH - 1))]
            try:
                work = lines.prepare([item for item in batch if isinstance(item, Post)])
            except Exception as error:  # Raised in this thread, it would leave the caller waiting for ever.
                batch, work = [error], list
            under_way.put((batch, pool.submit(work)))

    pool = ThreadPoolExecutor(2)
    threading.Thread(target=read, daemon=True).start()
    threading.Thread(target=submit, args=(pool,), daemon=True).start()
    while True:
        batch, tagging = under_way.get()
        yield from tagging.result()
        yield from (item for item in batch if isinstance(item, Reject))
        if isinstance(batch[-1], Exception):
            raise batch[-1]
        if batch[-1] is None:
            return

"""The pipeline's steps as plain blocking calls. `streams.agents` runs them side by side."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from msgspec.structs import replace

from modelserver.errors import ModelError
from streams import reading
from streams.detection.closing import close_windows
from streams.detection.rises import Sensitivity
from streams.errors import InputError
from streams.meter import Meter
from streams.naming import Namer
from streams.reading import Tagger
from streams.sources import Cursor, Record
from warehouse import erasure, posts, trends
from warehouse.catalogue import Catalogue
from warehouse.counts import HOUR
from warehouse.posts import Key
from warehouse.records import Deletion, Post, Reject, Tagged
from warehouse.store import Store

if TYPE_CHECKING:
    from streams.media import MediaStage

Clock = Callable[[], datetime]
CURSOR = "cursor "
MOST_REJECTS_IN_A_ROW = 10_000
REJECTS_SHOWN = 5
ERASE_EVERY = timedelta(minutes=5)


def wall_clock() -> datetime:
    return datetime.now(UTC)


def saved_cursors(store: Store) -> dict[str, str]:
    """Where each feed stopped."""
    return {
        name.removeprefix(CURSOR): value
        for name, value in store.progress().items()
        if name.startswith(CURSOR)
    }


@dataclass
class Tally:
    """What became of a run's records."""

    stored: int = 0
    replaced: int = 0
    unchanged: int = 0
    forgotten: int = 0
    deleted: int = 0
    rejected: int = 0
    mentions: int = 0
    unreadable: int = 0
    future: int = 0
    first_rejects: list[str] = field(default_factory=list)
    image_faults: Counter[str] = field(default_factory=Counter)

    @property
    def accepted(self) -> int:
        return self.stored + self.replaced + self.unchanged + self.forgotten + self.deleted

    def add(self, counts: Counter[str], rejects: Sequence[Reject]) -> None:
        for name, count in counts.items():
            setattr(self, name, getattr(self, name) + count)
        for reject in rejects[: REJECTS_SHOWN - len(self.first_rejects)]:
            self.first_rejects.append(f"{reject.source}, line {reject.line}: {reject.reason}")


@dataclass
class Batch:
    """Records sorted by what is to be done with them."""

    tagger: Tagger
    to_tag: list[Post] = field(default_factory=list)
    to_forget: list[Key] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    cursors: dict[str, str] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    rejects_in_a_row: int = 0


class Stages:
    """`admit` and `store` take batches one at a time and in order. `tag` may take several at once.

    A call that fails can be made again. `serving` is asked for the tagger at each batch, so the model can
    change while the stream runs.
    """

    def __init__(
        self,
        store: Store,
        serving: Callable[[], Tagger],
        sensitivity: Sensitivity,
        *,
        clinical: bool = False,
        media: "MediaStage | None" = None,
        clock: Clock = wall_clock,
    ) -> None:
        self.tally = Tally()
        self.meter = Meter(store)
        self._store = store
        self._serving = serving
        self._namer = Namer()
        self._sensitivity = sensitivity
        self._clinical = clinical
        self._media = media
        self._clock = clock
        self._under_way: Counter[Key] = Counter()
        self._lock = threading.Lock()
        self._rejects_in_a_row = 0
        self._erased = datetime.min.replace(tzinfo=UTC)
        Catalogue(store).add(reading.first_entries())

    def admit(self, records: Sequence[Record]) -> Batch:
        """Leaves out the posts that the store holds as they are, which makes a replay cheap."""
        tagger = self._serving()
        self.meter.serving(tagger.model_id)
        batch, arrived = Batch(tagger), []
        streak = self._rejects_in_a_row
        for record in records:
            streak = streak + 1 if isinstance(record, Reject) else 0
            match record:
                case Post():
                    arrived.append(record)
                case Deletion():
                    batch.to_forget.append((record.id, record.platform))
                    batch.counts["deleted"] += 1
                case Reject():
                    batch.rejects.append(record)
                case Cursor():
                    batch.cursors[CURSOR + record.source] = record.value
        with self.meter.timed("admit"):
            self._sort(arrived, batch)
        batch.rejects_in_a_row = self._rejects_in_a_row = streak
        return batch

    def tag(self, batch: Batch) -> list[Tagged]:
        if not batch.to_tag:
            return []
        with self.meter.timed("tag"):
            try:
                readings = batch.tagger.tag([post.text for post in batch.to_tag])
            except ModelError:  # Triton may have dropped its version, so the next try takes the serving one.
                batch.tagger = self._serving()
                raise
            splits = Catalogue.read_splits(self._store)
            tagged = [
                reading.tagged(
                    post,
                    read,
                    reading.mentions(post.text, read, self._namer, splits),
                    batch.tagger.model_id,
                    clinical=self._clinical,
                )
                for post, read in zip(batch.to_tag, readings, strict=True)
            ]
            if not self._media:
                return tagged
            crossed = zip(tagged, self._media.read(batch.to_tag), strict=True)
            return [replace(one, media=media) for one, media in crossed]

    def store(self, batch: Batch, tagged: list[Tagged]) -> None:
        now = self._clock()
        with self.meter.timed("store"), self._store.writing(shared=True):
            # An author may have been forgotten while their posts were being tagged.
            refused = erasure.forgotten_authors(self._store, {one.post.author for one in tagged})
            kept = [one for one in tagged if one.post.author not in refused]
            replaced = posts.write(self._store, kept, self._reader(batch), now.date()) if kept else 0
            erasure.forget_posts(self._store, batch.to_forget, now.date())
            erasure.set_aside(self._store, batch.rejects, now.date())
            self._store.save_progress(batch.cursors)
        self.drop(batch)
        counts = batch.counts + Counter(
            stored=len(kept) - replaced,
            replaced=replaced,
            forgotten=len(tagged) - len(kept),
            rejected=len(batch.rejects),
            mentions=sum(len(one.mentions) for one in kept),
            unreadable=sum(not one.readable for one in kept),
            future=sum(one.post.time is not None and one.post.time > now + timedelta(days=1) for one in kept),
        )
        self.meter.count(counts)
        self.tally.add(counts, batch.rejects)
        self.tally.image_faults.update(filter(None, (one.media.image_fault for one in kept if one.media)))
        if batch.rejects and batch.rejects_in_a_row >= MOST_REJECTS_IN_A_ROW:
            last = batch.rejects[-1]
            raise InputError(
                f"{MOST_REJECTS_IN_A_ROW:,} records in a row could not be read. One is {last.source}, line "
                f"{last.line}: {last.reason}. `stresswatch inspect` shows how a file is read."
            )

    def drop(self, batch: Batch) -> None:
        """Lets go of an admitted batch."""
        with self._lock:
            self._under_way -= Counter(map(posts.key, batch.to_tag))

    def close(self, *, final: bool, watermark: datetime | None = None) -> None:
        """Closes the windows that event time and the `watermark` have passed, and erases what is due."""
        now = self._clock()
        with self.meter.timed("close"):
            # Even a closing with nothing to close would stop every worker's writes for a moment.
            next_end = int(self._store.progress().get("closed", 0)) + HOUR
            if final or not watermark or watermark.timestamp() >= next_end:
                close_windows(
                    self._store, self._namer, self._sensitivity, now, final=final, watermark=watermark
                )
            trends.refresh(self._store, self._sensitivity.floor, sparing=not final)
            if self._media:
                self._media.revise(self._store)
            if final or now - self._erased >= ERASE_EVERY:
                with self._store.writing():
                    erasure.purge(self._store)
                    erasure.expire(self._store, now.date())
                self._erased = now

    def _reader(self, batch: Batch) -> str:
        return f"{batch.tagger.model_id} {self._clinical}"

    def _digest(self, post: Post, batch: Batch) -> int:
        media = self._media.version(post) if self._media else ""
        return posts.digest(self._store, post, self._reader(batch) + media)

    def _sort(self, arrived: Sequence[Post], batch: Batch) -> None:
        with self._lock:
            under_way = set(self._under_way)
        held = posts.held(self._store, map(posts.key, arrived))
        refused = erasure.forgotten_authors(self._store, {post.author for post in arrived})
        for post in arrived:
            key = posts.key(post)
            before = held.get(key)
            if before and before.forgotten:
                batch.counts["forgotten"] += 1
            elif post.author in refused:
                batch.counts["forgotten"] += 1
                batch.to_forget.append(key)
            elif before and key not in under_way and before.digest == self._digest(post, batch):
                batch.counts["unchanged"] += 1
            else:
                batch.to_tag.append(post)
                under_way.add(key)
        with self._lock:
            self._under_way.update(map(posts.key, batch.to_tag))

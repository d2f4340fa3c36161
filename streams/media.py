"""The cross-media model on a stream of posts, with a store or without one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from modelserver.media import social
from modelserver.media.reader import Content, MediaReader
from streams.sources import Record
from warehouse import media
from warehouse.records import Media, Post
from warehouse.store import Store


class MediaStage:
    """Judges a post as if its author were new, and again from the store once their other posts are there.

    So neither the order of the input nor its batches change the result.
    """

    def __init__(self, reader: MediaReader) -> None:
        self._reader = reader

    def version(self, post: Post) -> str:
        return self._reader.version(post.image)

    def read(self, posts: Sequence[Post]) -> list[Media]:
        versions = list(map(self.version, posts))  # First, so that an image that changes now is read again.
        contents = self._reader.read([post.text for post in posts], [post.image for post in posts])
        return [
            self._judge(post, content, (), version)
            for post, content, version in zip(posts, contents, versions, strict=True)
        ]

    def revise(self, store: Store) -> None:
        media.revise(store, self._judge_again)

    def _judge_again(self, stored: list[media.Signals]) -> Iterator[tuple[Post, Media]]:
        history = social.History(one.post for one in stored)
        for post, model, modalities, drive, stale in stored:
            if stale and model == self._reader.model_id:
                content = Content(
                    np.array(drive, np.float32), tuple(one for one in modalities if one != "counts")
                )
                yield post, self._judge(post, content, history.earlier(post))

    def _judge(
        self, post: Post, content: Content, earlier: Sequence[social.Counts], version: str = ""
    ) -> Media:
        reading = self._reader.judge(content, social.counts(post), earlier)
        revisable = "counts" in self._reader.modalities and social.has_past(post)
        return Media(
            self._reader.model_id,
            version,
            reading.category,
            reading.stress,
            reading.modalities,
            reading.image_fault,
            tuple(content.drive.tolist()) if revisable else (),
        )


class MediaLines:
    """Readings for `tag`. A post's earlier ones are among those read `ahead`, or that came before it."""

    def __init__(self, reader: MediaReader, ahead: Iterable[Record]) -> None:
        self._reader = reader
        self._history: social.History | None = None
        if "counts" in reader.modalities:
            self._history = social.History(record for record in ahead if isinstance(record, Post))

    def prepare(self, posts: Sequence[Post]) -> Callable[[], list[dict[str, Any]]]:
        """Takes the batches in order, and gives work that any thread may do."""
        pasts = list(map(self._earlier, posts))

        def work() -> list[dict[str, Any]]:
            contents = self._reader.read([post.text for post in posts], [post.image for post in posts])
            readings = map(self._reader.judge, contents, map(social.counts, posts), pasts)
            return [reading._asdict() for reading in readings]

        return work

    def _earlier(self, post: Post) -> list[social.Counts]:
        if not self._history:
            return []
        self._history.add(post)
        return self._history.earlier(post)

"""Posts from files, for the commands that store nothing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

import click

from streams.errors import InputError
from streams.sources import ReadOptions, Record, open_source
from warehouse.records import Deletion, Post, Reject

T = TypeVar("T")

INSPECT = "`stresswatch inspect` shows how a file is read."
_MOST_UNLABELLED = 5000


class PostFiles:
    """Read once, in order. A missing file is refused at once, and rejects are reported on standard error."""

    def __init__(self, files: Sequence[str | Path], options: ReadOptions, *, need_time: bool = False) -> None:
        self._sources = [open_source(str(file), replace(options, need_time=need_time)) for file in files]
        if any(source.live for source in self._sources):
            raise InputError("This takes files, and no live feed. Save the posts, or use `stresswatch run`.")
        self._deleted: set[tuple[str, str]] = set()
        self.read = self.rejected = 0

    def records(self) -> Iterator[Record]:
        return chain.from_iterable(self._sources)

    def reporting(self, items: Iterable[T | Reject]) -> Iterator[T]:
        """Passes on the records, or what was made of them, and reports the rejects among them."""
        passed = False
        for item in items:
            if isinstance(item, Reject):
                self.rejected += 1
                click.echo(f"{item.source}, line {item.line}: {item.reason}", err=True)
            else:
                passed = True
                yield item
        for note in chain.from_iterable(source.notes for source in self._sources):
            click.echo(note, err=True)
        if self.rejected and not passed:
            raise InputError(f"No record could be read. {INSPECT}")

    def posts(self) -> Iterator[Post]:
        """Each as it comes, and so also one that a later record deletes."""
        for record in self.reporting(self.records()):
            if isinstance(record, Post):
                self.read += 1
                yield record
            elif isinstance(record, Deletion):
                self._deleted.add((record.id, record.platform))

    def undeleted(self, posts: Iterable[Post]) -> list[Post]:
        """Takes in all these `posts`, and leaves out those that the files have deleted by then."""
        return [post for post in list(posts) if (post.id, post.platform) not in self._deleted]


def unlabelled_texts(path: Path) -> list[str]:
    """The first texts of the file behind --unlabelled."""
    files = PostFiles([path], ReadOptions())
    if not (
        posts := files.undeleted(islice((post for post in files.posts() if post.text), _MOST_UNLABELLED))
    ):
        raise InputError(f"{path} has no post with a text. {INSPECT}")
    return [post.text for post in posts]

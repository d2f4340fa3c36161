"""What every source takes and gives."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal

from msgspec import Struct

from streams.sources.values import language_code
from warehouse.records import Deletion, Post, Reject


class Cursor(Struct, frozen=True):
    """Where a feed resumes. It is safe to save once every record before it is stored."""

    source: str
    value: str


class Unreadable(Struct, frozen=True):
    """Stands for a row that its format's reader could not decode."""

    reason: str


Record = Post | Deletion | Reject | Cursor
# What a format's reader gives: the line, the decoded value or Unreadable, and the text it came from if any.
Row = tuple[int, Any, str]


@dataclass(frozen=True)
class ReadOptions:
    """What a source cannot tell about itself. `columns` maps a post's field to the file's name for it."""

    need_time: bool = True
    time_zone: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    platform: str | None = None
    community: str | None = None
    encoding: str = "utf-8"
    languages: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    cursors: Mapping[str, str] = field(default_factory=dict)


class Source(ABC):
    """Records in input order, read lazily. `notes` holds lines for the closing summary."""

    live = False

    def __init__(self, name: str, options: ReadOptions, size: int | None = None) -> None:
        self.name = name
        self.size = size
        self.position = 0  # Bytes consumed.
        self.notes: list[str] = []
        self._options = options
        self._closed = Event()

    def __iter__(self) -> Iterator[Record]:
        languages = {language_code(language) for language in self._options.languages}
        # Only Latin letters and digits make a word's edge, as Chinese and Japanese have no spaces.
        words = "|".join(re.escape(word.casefold()) for word in self._options.keywords)
        keyword = re.compile(rf"(?<![0-9a-zà-ÿ])(?:{words})(?![0-9a-zà-ÿ])") if words else None
        for record in self._records():
            if self._closed.is_set():
                return
            if (languages or keyword) and isinstance(record, Post):
                if languages and record.language and record.language not in languages:
                    continue
                if keyword and not keyword.search(record.text.casefold()):
                    continue
            yield record

    def close(self) -> None:
        """End the iteration. Any thread may call this."""
        self._closed.set()

    def _note(self, line: str) -> None:
        if line not in self.notes:
            self.notes.append(line)

    @abstractmethod
    def _records(self) -> Iterator[Record]: ...

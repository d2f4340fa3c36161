"""What every source takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from warehouse.records import Deletion, Post, Reject


class Cursor(Struct, frozen=True):
    """Where a feed resumes. It is safe to save once every record before it is stored."""

    source: str
    value: str


Record = Post | Deletion | Reject | Cursor


@dataclass(frozen=True)
class ReadOptions:
    """What a source cannot tell about itself. `columns` maps a post's field to the file's name for it."""

    need_time: bool = True
    time_zone: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    platform: str | None = None
    community: str | None = None
    encoding: str = "utf-8-sig"
    languages: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    cursors: Mapping[str, str] = field(default_factory=dict)


class Source(ABC):
    """Records in input order, read lazily. `notes` holds lines for the closing summary."""

    live = False

    def __init__(self, name: str, size: int | None = None) -> None:
        self.name = name
        self.size = size
        self.notes: list[str] = []

    @property
    @abstractmethod
    def position(self) -> int:
        """The bytes consumed so far, out of `size`."""

    @abstractmethod
    def __iter__(self) -> Iterator[Record]: ...

    @abstractmethod
    def close(self) -> None:
        """End the iteration. Any thread may call this."""

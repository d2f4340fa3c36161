"""Posts from a file, a folder, a zip archive or standard input."""

import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO

from streams.errors import InputError
from streams.sources.base import ReadOptions, Record, Row, Source
from streams.sources.formats import open_rows
from streams.sources.posts import Layout, PostReader
from streams.sources.shapes import NoTextError
from streams.sources.unpack import check_ratio

_POSTS_FILE = re.compile(r"\.(?:csv|tsv|jsonl?|ndjson|parquet|xls[xmb]?|ods|gz|zst|bz2|xz)$", re.IGNORECASE)
_ARCHIVED_TWEETS = re.compile(r"tweets?(?:-part\d+)?\.js")


@dataclass(frozen=True)
class _File:
    name: str
    size: int | None  # None for a pipe, which cannot be read twice.
    open: Callable[[], AbstractContextManager[IO[bytes]]]


class FileSource(Source):
    """`format` and `layout` say how the latest file is being read."""

    def __init__(self, location: str, options: ReadOptions) -> None:
        name = location.encode(errors="replace").decode()
        with _explained(name):
            self._files = _find(location, name)
        sizes = [file.size for file in self._files if file.size is not None]
        super().__init__(name, options, sum(sizes) if sizes else None)
        self.format = ""
        self._reader: PostReader | None = None

    @property
    def layout(self) -> Layout | None:
        return self._reader.first_layout if self._reader else None

    def _records(self) -> Iterator[Record]:
        read = 0
        for file in self._files:
            start = self.position
            with _explained(file.name):
                try:
                    yield from self._read(file, start)
                    read += 1
                except NoTextError:
                    if len(self._files) == 1:
                        raise
                    self._note(f"Skipped {file.name}: no column of text was found in it.")
            self.position = self.position if file.size is None else start + file.size
        if not read:
            raise InputError(f"{self.name}: no file has a column of text. Name it with --column text=NAME.")

    def _read(self, file: _File, start: int) -> Iterator[Record]:
        def report(consumed: int) -> None:
            self.position = start + (consumed if file.size is None else min(consumed, file.size))

        def reread() -> Iterator[Row]:
            if file.size is not None:
                with file.open() as stream, open_rows(stream, file.name, self._options) as (_, rows):
                    yield from rows

        self._reader = PostReader(file.name, self._options, self._note, reread)
        with file.open() as stream, open_rows(stream, file.name, self._options, report, self._note) as opened:
            self.format, rows = opened
            yield from self._reader.read(rows)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}. Check the path and its permissions.") from error
    except MemoryError:
        raise InputError(f"{name}: there is not enough memory to read it. Save it as JSON Lines.") from None


def _find(location: str, name: str) -> list[_File]:
    if location == "-":
        # Unbuffered, so that a read gives what has arrived, and a blocked one holds no lock at exit.
        return [_File(name, None, lambda: nullcontext(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)))]
    path = Path(location)
    if path.is_dir():
        inside = _chosen([str(file.relative_to(path)) for file in path.rglob("*") if file.is_file()])
        return [_on_disk(path / file) for file in inside]
    if path.suffix.lower() == ".zip":
        with _archive(path) as archive:
            members = [archive.getinfo(member) for member in _chosen(archive.namelist())]
        check_ratio(path.stat().st_size, sum(member.file_size for member in members))
        return [_File(f"{name}/{m.filename}", m.file_size, partial(_member, path, m)) for m in members]
    return [_on_disk(path)]


def _chosen(names: list[str]) -> list[str]:
    """The files of a folder that hold posts. Of an X archive that is the tweets, and never the messages."""
    shown = sorted(
        name for name in names if not any(part.startswith((".", "~$")) for part in PurePath(name).parts)
    )
    tweets = [name for name in shown if _ARCHIVED_TWEETS.fullmatch(PurePath(name).name)]
    if chosen := tweets or [name for name in shown if _POSTS_FILE.search(name)]:
        return chosen
    raise InputError("it holds no CSV, Excel, Parquet or JSON file. Name the file of posts itself.")


def _on_disk(path: Path) -> _File:
    size = path.stat().st_size
    if regular := path.is_file():
        path.open("rb").close()
    name = str(path).encode(errors="replace").decode()
    return _File(name, size if regular else None, lambda: path.open("rb", buffering=0))


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"it cannot be read as a zip archive ({error}). Unpack it first.") from error


@contextmanager
def _member(path: Path, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    if member.flag_bits & 1:
        raise InputError("it is locked with a password. Unpack it first.")
    with _archive(path) as archive, archive.open(member) as stream:
        yield stream

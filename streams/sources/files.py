"""Posts from JSON Lines files and standard input."""

import gzip
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from backports import zstd

from streams.errors import InputError
from streams.sources.base import ReadOptions, Record, Source
from warehouse.records import Post, Reject


class FileSource(Source):
    def __init__(self, location: str, options: ReadOptions) -> None:
        try:
            self._file = sys.stdin.buffer if location == "-" else Path(location).open("rb")  # noqa: SIM115
        except OSError as error:
            raise InputError(f"Cannot read {location}: {error.strerror}. Check the path.") from error
        super().__init__(location, None if location == "-" else Path(location).stat().st_size)
        self._options = options

    @property
    def position(self) -> int:
        return self._file.tell() if self.size else 0

    def close(self) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[Record]:
        lines: Any = self._file
        if self.name.endswith(".gz"):
            lines = gzip.open(lines)  # noqa: SIM115
        elif self.name.endswith(".zst"):
            lines = zstd.open(lines, options={zstd.DecompressionParameter.window_log_max: 31})
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = msgspec.json.decode(line, type=dict)
                row = {k: v for k, v in row.items() if v is not None} | {"id": str(row.get("id", number))}
                post = msgspec.convert(row, Post, strict=False)
                time: datetime | None = post.time
                if time is None and self._options.need_time:
                    raise ValueError("no time")
                if time:
                    time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
                yield msgspec.structs.replace(post, time=time)
            except ValueError as error:
                yield Reject(self.name, number, str(error), line.decode(errors="replace"))

"""Tell a file's format from its content, and hand it to that format's reader."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO

from streams.sources import json_rows, tables
from streams.sources.base import ReadOptions, Row
from streams.sources.shapes import CLEAR_HEADER, NoTextError
from streams.sources.unpack import CountedFile, byte_chunks, lines, text_chunks

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1"
_HEAD_CHARACTERS = 100_000
_JSON_NAME = re.compile(r"\.(?:json|jsonl|ndjson)(?:\.\w+)?$", re.IGNORECASE)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


@contextmanager
def open_rows(
    file: IO[bytes],
    name: str,
    options: ReadOptions,
    report: Callable[[int], None] = lambda consumed: None,
    note: Callable[[str], None] = lambda line: None,
) -> Iterator[tuple[str, Iterator[Row]]]:
    """The format's name and the file's rows. `report` is told how many of its bytes are consumed."""
    counted = CountedFile(file, report)
    chunks = byte_chunks(counted)
    first = next(chunks, b"")
    if not first.startswith((*_WORKBOOK, _PARQUET)):
        yield _text_rows(text_chunks(chain([first], chunks), options.encoding), name, options)
        return
    import tempfile

    with tempfile.TemporaryFile() as copy:
        # Both formats keep their index at the end, so a pipe or a compressed file is copied out first.
        if first != counted.head or not file.seekable():
            copy.writelines(chain([first], chunks))
            file = copy
        if first.startswith(_PARQUET):
            yield "Parquet", tables.parquet_rows(file, report)
        else:
            yield "Excel", tables.workbook_rows(file, options.columns, note)


def _text_rows(chunks: Iterator[str], name: str, options: ReadOptions) -> tuple[str, Iterator[Row]]:
    """Look down the first lines, and no further than needed, for JSON or a table's header."""
    seen: list[str] = []
    named_json = _JSON_NAME.search(name)
    best, header, separator = 0, 0, ","
    widest: list[str] = []
    for index, line in enumerate(islice(_head(chunks, seen), tables.HEADER_ROWS)):
        if not best and _starts_document(line, name):
            rest = _LINE.sub("", "".join(seen), count=index) if index else "".join(seen)
            return "JSON", json_rows.document_rows(chain([rest], chunks), index + 1)
        if line.lstrip().startswith("{") and not best:
            return "JSON Lines", json_rows.line_rows(lines(chain(seen, chunks)))
        score, mark, cells = tables.split_header(line, options.columns)
        widest = max(widest, cells, key=len)
        if score > best and not named_json:
            best, header, separator = score, index, mark
        if best >= CLEAR_HEADER:
            break
    all_lines = lines(chain(seen, chunks))
    if best:
        rows = tables.csv_rows(islice(all_lines, header, None), separator, header + 1)
        return f"CSV with {tables.SEPARATORS[separator]}, header on line {header + 1}", rows
    if named_json or not "".join(seen).strip():
        return "JSON Lines", json_rows.line_rows(all_lines)
    raise NoTextError(widest, options.columns)


def _starts_document(line: str, name: str) -> bool:
    """Whether the line opens an array, or an object that goes on over more lines."""
    text = line.strip()
    if not text.startswith("{"):
        return bool(json_rows.ARRAY_START.match(text))
    spread = line.endswith(("\n", "\r")) and text.endswith(("{", "[", '",'))
    return text == "{" or (spread and name.lower().endswith(".json"))


def _head(chunks: Iterator[str], seen: list[str]) -> Iterator[str]:
    """The first lines, the last perhaps cut short. What is taken from `chunks` is kept in `seen`."""

    def kept() -> Iterator[str]:
        length = 0
        for chunk in chunks:
            seen.append(chunk)
            yield chunk[: _HEAD_CHARACTERS - length]
            length += len(chunk)
            if length >= _HEAD_CHARACTERS:
                return

    return lines(kept())

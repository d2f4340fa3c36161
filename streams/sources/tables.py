"""Rows from CSV, Excel and Parquet."""

import csv
import re
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, time
from itertools import islice
from typing import IO, Any

from streams.errors import InputError
from streams.sources import limits
from streams.sources.base import Row, Unreadable
from streams.sources.json_rows import TOO_LONG
from streams.sources.shapes import CLEAR_HEADER, NoTextError, header_score
from streams.sources.unpack import check_ratio

SEPARATORS = {",": "commas", "\t": "tabs", ";": "semicolons", "|": "bars"}
HEADER_ROWS = 50  # How far down a header is looked for.


def split_header(line: str, columns: Mapping[str, str]) -> tuple[int, str, list[str]]:
    """How much the line looks like a header, with the separator and names under which it does so best."""
    splits = [(mark, next(csv.reader([line], delimiter=mark, skipinitialspace=True))) for mark in SEPARATORS]
    scored = [(header_score(cells, columns), mark, cells) for mark, cells in splits]
    return max(scored, key=lambda split: (split[0], len(split[2])))


def csv_rows(lines: Iterator[str], separator: str, first_line: int) -> Iterator[Row]:
    """The rows under the header, which is the first of the lines."""
    csv.field_size_limit(limits.RECORD_CHARACTERS)
    return _named(_csv_cells(lines, separator, first_line))


def _csv_cells(lines: Iterator[str], separator: str, number: int) -> Iterator[Row]:
    header = next(lines)
    # Spaces that open a text are kept, unless the header shows that one follows every separator.
    spaced = header.count(separator + " ") == header.count(separator) > 0
    names = next(csv.reader([header], delimiter=separator, skipinitialspace=True))
    yield number, names, header
    number += 1
    taken: list[str] = []
    again: deque[str] = deque()

    def feed() -> Iterator[str]:
        length = 0
        while line := again.popleft() if again else next(lines, ""):
            length = length + len(line) if taken else len(line)
            taken.append(line)
            if length > limits.RECORD_CHARACTERS:
                raise csv.Error
            yield line

    retried_to = 0
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=spaced, strict=True):
                yield number, cells, "".join(taken)
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            # A stray quote swallows the lines after it. They are read again, but only once.
            if number >= retried_to:
                retried_to = number + len(taken) - 1
                again.extendleft(reversed(taken[1:]))
                del taken[1:]
            raw = "".join(taken)
            if len(raw) > limits.RECORD_CHARACTERS:
                yield number, TOO_LONG, raw
            elif len(taken) == 1 and raw.count(separator) == len(names) - 1:
                yield number, raw.rstrip("\r\n").split(separator), raw  # Written with no quoting at all.
            else:
                yield number, Unreadable("a quotation mark is not closed, or not doubled"), raw
            number += len(taken)
            taken.clear()


def _named(rows: Iterator[Row]) -> Iterator[Row]:
    """Turn the lists of cells under a header into records."""
    header = next(rows)[1]
    # Where a name repeats, the first column keeps it.
    first = {name: i for i, name in reversed(list(enumerate(header)))}
    names = [name if first[name] == i else f"{name} ({i + 1})" for i, name in enumerate(header)]
    width = len(names)
    for number, cells, raw in rows:
        if isinstance(cells, list):
            if not ((cells and cells[0].strip()) or "".join(cells).strip()) or cells == header:
                continue
            if len(cells) == width:
                cells = dict(zip(names, cells))  # noqa: B905 (a keyword slows this hot call)
            elif len(cells) > 1 and not "".join(cells[width:]).strip():
                cells = dict(zip(names, cells + [""] * (width - len(cells)), strict=False))
            else:
                cells = Unreadable(f"the header has {width} cells and this row has {len(cells)}")
        yield number, cells, raw


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        # A spreadsheet keeps 15 digits. The exponent marks a longer number, so a rounded id is noticed.
        return f"{cell:.15E}" if abs(cell) >= 1e15 else repr(cell).removesuffix(".0")
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)


def _sheet_cells(sheet: Any) -> Iterator[Row]:
    for number, cells in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        yield number, [_cell_text(cell) for cell in cells], ""


def workbook_rows(file: IO[bytes], columns: Mapping[str, str], note: Callable[[str], None]) -> Iterator[Row]:
    """The rows of every visible sheet with a clear header, or else of the sheet with the likeliest one."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    def read(sheet: Any, header: int) -> Iterator[Row]:
        note(f"Posts were read from the sheet {sheet.name!r}.")
        return _named(islice(_sheet_cells(sheet), header, None))

    best, likeliest, widest = 0, None, [""]
    try:
        _check_workbook(file)
        workbook = CalamineWorkbook.from_filelike(file)
        for about in workbook.sheets_metadata:
            if about.visible != SheetVisibleEnum.Visible:
                continue
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
            for index, (_, cells, _) in enumerate(islice(_sheet_cells(sheet), HEADER_ROWS)):
                widest = max(widest, cells, key=lambda row: sum(map(bool, row)))
                score = header_score(cells, columns)
                if score > best:
                    best, likeliest = score, (sheet, index)
                if score >= CLEAR_HEADER:
                    yield from read(sheet, index)
                    break
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"it cannot be read as a workbook ({error}). Save the posts as CSV.") from error
    if likeliest and best < CLEAR_HEADER:
        yield from read(*likeliest)
    elif not likeliest and any(widest):
        raise NoTextError(widest, columns)


def _check_workbook(file: IO[bytes]) -> None:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
            check_ratio(sum(part.compress_size for part in archive.infolist()), unpacked)
            for name in archive.namelist():
                if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                    with archive.open(name) as sheet:
                        _check_extent(sheet.read(4096))
        if unpacked > limits.WORKBOOK_BYTES:
            raise InputError(f"it unpacks to over {limits.WORKBOOK_BYTES:,} bytes. Save the posts as CSV.")
    file.seek(0)


def _check_extent(head: bytes) -> None:
    """A sheet starts by naming its last cell."""
    if last := re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', head):
        columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(last[1][::-1]))
        if columns * int(last[2]) > limits.SHEET_CELLS:
            raise InputError(
                f"a sheet of the workbook reaches {(last[1] + last[2]).decode()}, which makes over "
                f"{limits.SHEET_CELLS:,} cells. Delete the stray cells, or save the posts as CSV."
            )


def parquet_rows(file: IO[bytes], report: Callable[[int], None]) -> Iterator[Row]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    size = file.seek(0, 2)
    try:
        table = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        about = table.metadata
        check_ratio(size, sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
        batches: Iterable[Any] = table.iter_batches(batch_size=256, use_threads=False)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            report(size * number // about.num_rows)
            yield number, {name: "" if cell is None else cell for name, cell in row.items()}, ""
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"it cannot be read as Parquet ({type(error).__name__}). Export it again."
        ) from error

"""Rows from JSON Lines, and from JSON documents of any size."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from streams.errors import InputError
from streams.sources import limits
from streams.sources.base import Row, Unreadable

TOO_LONG = Unreadable(f"the record is longer than the limit of {limits.RECORD_CHARACTERS:,} characters")
TOO_DEEP = Unreadable("the record is nested more deeply than the limit")

# The X archive is a script that assigns an array.
_SCRIPT = r"(?:window\.YTD|Grailbird\.data)[\w.]*\s*=\s*"
ARRAY_START = re.compile(rf"{_SCRIPT}|\[\s*(?:[{{\]]|$)")
_BETWEEN_VALUES = re.compile(rf"(?:[\s,;\]]+|{_SCRIPT}|\[(?!\[))*+")


def decode(text: str) -> Any:
    """The value of one JSON text, or Unreadable."""
    if len(text) > limits.RECORD_CHARACTERS:
        return TOO_LONG
    try:
        try:
            return msgspec.json.decode(text)
        except ValueError:
            # Slower, but it takes what Python programs write: NaN, and half an emoji left by a cut.
            return json.loads(text.rstrip().removesuffix(","), strict=False)
    except json.JSONDecodeError as error:
        return Unreadable(f"not valid JSON ({error.msg.removesuffix(' at')} at character {error.pos + 1})")
    except ValueError:
        return Unreadable("a number has too many digits")
    except RecursionError:
        return TOO_DEEP


def line_rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.isspace():
            yield number, decode(line), line


def document_rows(chunks: Iterator[str], first_line: int) -> Iterator[Row]:
    """The items of an array, or objects one after another, holding little more than one at a time."""
    decoder = json.JSONDecoder(strict=False)
    text, start, line = "", 0, first_line
    while True:
        gap = _BETWEEN_VALUES.match(text, start)
        assert gap
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise InputError(f"line {line}: {TOO_DEEP.reason}. Export the posts again.") from None
        except ValueError as error:
            # Most often the value is only incomplete. Multiplying what is held keeps the retries linear.
            rest = text[start:]
            if more := _take(chunks, min(7 * len(rest), limits.RECORD_CHARACTERS - len(rest)) + 1):
                text, start = rest + more, 0
                continue
            if not rest:
                return
            broken = line + text.count("\n", start, getattr(error, "pos", start))
            cause = "is not valid JSON"
            if len(rest) > limits.RECORD_CHARACTERS:
                broken, cause = (
                    line,
                    f"begins a value that is broken or over {limits.RECORD_CHARACTERS:,} characters",
                )
            raise InputError(f"line {broken} {cause}. Mend it, or save the posts as JSON Lines.") from None
        yield line, value, text[start:end]
        line += text.count("\n", start, end)
        start = end


def _take(chunks: Iterator[str], wanted: int) -> str:
    taken = []
    while wanted > 0 and (chunk := next(chunks, "")):
        taken.append(chunk)
        wanted -= len(chunk)
    return "".join(taken)

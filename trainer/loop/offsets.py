"""Finding where a file's offsets point. Some tools count UTF-16 units, in which an emoji is two."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from modelserver.scripts import SPACED
from warehouse.labels import Mark

Unit = Literal["code-points", "utf-16"]

_INSIDE_WORD = re.compile(f"{SPACED}{{2}}")  # Between two unspaced signs a span may end.


class Claim(NamedTuple):
    """A span as a file gives it, with its words if the file has them. `exact` offsets are code points."""

    mark: Mark
    words: str | None = None
    exact: bool = False


def locate(
    text: str, claims: Sequence[Claim], unit: Unit | None, *, prefer_code_points: bool = False
) -> tuple[Mark, ...]:
    """The spans in code points, trimmed of spaces, with those that overlap joined.

    With no `unit`, and where it matters, it is the one under which every span has its own words, or else
    covers whole words. Where neither fits, or both do and they disagree, ValueError is raised.
    """
    reach = text[: max((claim.mark.end for claim in claims), default=0)]
    if from_code_points(reach, len(reach), "utf-16") == len(reach):
        unit = "code-points"
    readings, errors = [], []
    for each in [unit] if unit else get_args(Unit):
        try:
            readings.append(_joined([_placed(text, claim, each, is_guess=not unit) for claim in claims]))
        except ValueError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    if len(set(readings)) > 1 and not prefer_code_points:
        raise ValueError("the offsets fit both code points and UTF-16 units; say which with --offsets")
    return readings[0]


def from_code_points(text: str, offset: int, unit: Unit) -> int:
    return len(text[:offset].encode("utf-16-le")) // 2 if unit == "utf-16" else offset


def cuts_a_word(text: str, start: int, end: int) -> bool:
    return any(edge and _INSIDE_WORD.match(text, edge - 1) for edge in (start, end))


def _placed(text: str, claim: Claim, unit: Unit, *, is_guess: bool) -> Mark:
    start, end = claim.mark[:2]
    span = f"the span {start}-{end}"
    if claim.exact:
        return claim.mark
    if not 0 <= start < end <= from_code_points(text, len(text), unit):
        raise ValueError(f"{span} is not within the text's {len(text)} characters")
    if unit == "utf-16":
        units = text.encode("utf-16-le")
        try:
            start, end = (len(units[: 2 * offset].decode("utf-16-le")) for offset in (start, end))
        except UnicodeDecodeError:
            raise ValueError(f"{span} cuts a character in two") from None
    words = text[start:end]
    if not words.strip():
        raise ValueError(f"{span} is blank")
    if claim.words is not None:
        # Label Studio writes a line break in a span's words as a backslash and an n.
        if claim.words.strip() not in (words.strip(), words.replace("\n", "\\n").strip()):
            raise ValueError(f"{span} does not cover the words given for it")
    elif is_guess and cuts_a_word(text, start, end):
        raise ValueError(f"{span} starts or ends inside a word; say what its offsets count with --offsets")
    return claim.mark._replace(start=end - len(words.lstrip()), end=start + len(words.rstrip()))


def _joined(marks: list[Mark]) -> tuple[Mark, ...]:
    joined: list[Mark] = []
    for mark in sorted(marks):
        if joined and mark.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(joined[-1].end, mark.end))
        else:
            joined.append(mark)
    return tuple(joined)

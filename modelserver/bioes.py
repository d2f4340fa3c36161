"""The BIOES scheme over words: its tags, their legal order, and spans to tags and back."""

from collections.abc import Iterable

import numpy as np

from modelserver.tokens import Ints

TAGS = ("O", "B", "I", "E", "S")
OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(len(TAGS))

LEGAL_START = np.array([tag in "OBS" for tag in TAGS])
LEGAL_END = np.array([tag in "OES" for tag in TAGS])
LEGAL = LEGAL_END[:, None] == LEGAL_START[None, :]
"""`LEGAL[a, b]`: tag b may follow tag a."""


def word_ranges(words: Ints, spans: Iterable[tuple[int, int]]) -> Ints:
    """The first and last word that each span of code points touches, shape (spans, 2).

    Where a span touches no word, its last comes before its first.
    """
    offsets = np.array(list(spans), np.int64).reshape(-1, 2)
    first = np.searchsorted(words[:, 1], offsets[:, 0], side="right")
    last = np.searchsorted(words[:, 0], offsets[:, 1], side="left") - 1
    return np.stack([first, last], axis=1)


def to_tags(words: Ints, spans: Iterable[tuple[int, int]]) -> Ints:
    """One tag for each word. Spans grow to whole words, and those that share a word become one."""
    inside = np.zeros(len(words), bool)
    joined = np.zeros(len(words) + 1, bool)  # To the word before.
    for first, last in word_ranges(words, spans):
        inside[first : last + 1] = True
        joined[first + 1 : last + 1] = True
    left, right = joined[:-1], joined[1:]
    return np.select([left & right, left, right, inside], [INSIDE, END, BEGIN, SINGLE], OUTSIDE)


def tagged_ranges(tags: Ints) -> Ints:
    """The first and last word of each span in a legal sequence of tags, shape (spans, 2)."""
    single = tags == SINGLE
    return np.stack([np.flatnonzero(single | (tags == BEGIN)), np.flatnonzero(single | (tags == END))], 1)


def to_spans(words: Ints, tags: Ints) -> list[tuple[int, int]]:
    """The start and end in code points of each span in a legal sequence of tags."""
    return [(int(words[first, 0]), int(words[last, 1])) for first, last in tagged_ranges(tags)]

"""The word lists behind the linguistic attributes. A model carries its own, so they cannot drift from it."""

import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

import msgspec

CATEGORIES = ("affection", "work", "social", "physiological", "others")
NONE = "none"

T = TypeVar("T")

_HAN = "\u3400-\u9fff"
_LONGEST_HAN_WORD = 6
_LONGEST_STEM = 30
_TOKEN = re.compile(rf"(?P<han>[{_HAN}]+)|[^\W_{_HAN}]+(?:'[^\W_]+)?|[,;:，；：]")


class Lexicon(msgspec.Struct, frozen=True):
    """Entries are in lower case. One that ends in * stands for every word that begins so, as in LIWC."""

    categories: dict[str, str]
    """Words, each with one of CATEGORIES."""
    emotions: dict[str, float]
    """Words, each with a weight from -4 to 4."""
    emoticons: dict[str, float]
    """Emoticons and emoji, on the same scale."""
    negations: dict[str, bool]

    def category(self, word: str) -> str | None:
        return _look_up(self.categories, word) or self.categories.get(word.removesuffix("s"))

    def emotion(self, word: str) -> float:
        return 0.0 if self.negates(word) else _look_up(self.emotions, word) or 0.0

    def negates(self, word: str) -> bool:
        return bool(_look_up(self.negations, word))

    def knows(self, word: str) -> bool:
        return bool(self.category(word) or self.emotion(word) or self.negates(word))

    def tokens(self, text: str) -> list[str]:
        """Words and the marks between clauses, in lower case. Chinese is cut into the longest known words."""
        found: list[str] = []
        for match in _TOKEN.finditer(text.lower().replace("’", "'")):
            found += self._han_words(match[0]) if match["han"] else (match[0],)
        return found

    def _han_words(self, run: str) -> Iterator[str]:
        lists = (self.categories, self.emotions, self.negations)
        start = 0
        while start < len(run):
            words = (run[start : start + size] for size in range(_LONGEST_HAN_WORD, 1, -1))
            known = (word for word in words if any(word in one or f"{word}*" in one for one in lists))
            yield (word := next(known, run[start]))
            start += len(word)


def _look_up(entries: Mapping[str, T], word: str) -> T | None:
    if (whole := entries.get(word)) is not None:
        return whole
    for end in range(min(len(word), _LONGEST_STEM), 0, -1):
        if (stemmed := entries.get(word[:end] + "*")) is not None:
            return stemmed
    return None

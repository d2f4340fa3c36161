"""Splits a phrase into words, and reduces a word's spellings and inflections to one form."""

import re
import string
import unicodedata
from collections.abc import Iterator, Sequence

from modelserver.scripts import MARKS, SIGN

MAX_WORD_LENGTH = 30
REACH = 60
"""The words on each side of a span that are its surroundings."""

_WORD = re.compile(rf"(?:[a-z]+|{SIGN}|[^\W_]|[{MARKS}])+")
_LETTERS = re.compile("[a-z]+")
_CLITIC = re.compile(r"['’`](?:s\b)?")
_ACCENT = re.compile("[\u0300-\u036f]")
_POSSESSIVE = re.compile(r"['’`]s\b")
_APOSTROPHE = re.compile(r"(?<=\w)['’`](?=\w)")
_NUMBERED = re.compile(r"([^\W\d]{3,})\d+")
_STRETCH = re.compile(r"(.)\1{2,}")


def split(phrase: str) -> list[str]:
    """The phrase's words in lower case, without accents, apostrophes, numbers or a word's trailing digits."""
    text = phrase.lower()
    if not text.isascii():
        bare = _ACCENT.sub("", unicodedata.normalize("NFKD", phrase).casefold())
        text = unicodedata.normalize("NFC", bare)
    words = []
    for word in _WORD.findall(_APOSTROPHE.sub("", _POSSESSIVE.sub("", text))):
        if not word[0].isalpha() or len(word) > MAX_WORD_LENGTH:
            continue
        if word.isalpha():
            words.append(word)
        elif numbered := _NUMBERED.fullmatch(word):
            words.append(numbered[1])
        elif sum(map(str.isdigit, word)) <= 3:  # "h5n1" is a word; a longer run of digits may be someone's.
            words.append(word)
    return words


def slips(word: str) -> Iterator[str]:
    """What the writer may have meant: one letter swapped, dropped, added or changed, never the first."""
    for at in range(1, len(word) + 1):
        head, tail = word[:at], word[at:]
        if len(tail) > 1:
            yield head + tail[1] + tail[0] + tail[2:]
        if len(word) < 5:  # Most short strings are one letter from some word.
            continue
        yield head + tail[1:]
        for letter in string.ascii_lowercase:
            yield head + letter + tail
            if len(word) > 5:
                yield head + letter + tail[1:]


def _stems(word: str) -> list[str]:
    """The forms of which the word may be an inflection, the likeliest first."""
    if len(word) < 4:
        return []
    if word.endswith("ies"):
        return [word[:-3] + "y", word[:-1]]
    if word.endswith(("sses", "xes", "ches", "shes", "zzes", "uses")):
        return [word[:-2], word[:-1]]
    if word.endswith("s") and not word.endswith(("ss", "us", "is")):
        return [word[:-1], word[:-2]] if word.endswith("oes") else [word[:-1]]
    for ending in ("ing", "ed"):
        stem = word.removesuffix(ending)
        if stem != word and len(stem) > 3 and not word.endswith("eed"):
            if stem[-1] == stem[-2] and stem[-1] not in "lsfz":
                return [stem[:-1], stem]
            return [stem[:-1] + "y"] if stem.endswith("i") else [stem, stem + "e"]
    return []


class Lexicon:
    """English words, commonest first. The first `familiar` of them are those the classifier was taught."""

    def __init__(self, words: Sequence[str], familiar: int) -> None:
        self.words = words
        self.familiar = familiar
        self.rows = {word: row for row, word in enumerate(words)}

    def spell(self, word: str) -> str:
        """The lexicon's word that was meant, or `word` where it is neither a slip nor an inflection."""
        if word in self.rows:
            return word
        unstretched = [_STRETCH.sub(r"\1\1", word), _STRETCH.sub(r"\1", word)]
        for form in (*unstretched, *_stems(word)):
            if form in self.rows:
                return form
        limit = self._limit(word, 9)
        row = min((self.rows.get(slip, limit) for slip in slips(word)), default=limit)
        return self.words[row] if row < limit else word

    def base(self, word: str) -> str:
        """The word without its inflection. An "-ing" form that has a plural is a noun, and stays."""
        stems = _stems(word)
        if word not in self.rows:
            return stems[0] if stems else word
        if word.endswith("ing") and word + "s" in self.rows:
            return word
        # A rare three-letter stem is likelier an abbreviation than this word's singular.
        known = [stem for stem in stems if self.rows.get(stem, len(self.words)) < self._limit(stem, 4)]
        return min(known, key=self.rows.__getitem__, default=word)

    def singular(self, word: str) -> str:
        return self.base(word) if word.endswith("s") else word

    def surroundings(self, text: str, start: int, end: int) -> list[int]:
        """The rows of the `REACH` words before a span, then of those after it: nearest first, -1 for none."""
        width = 6 * REACH
        rows: list[int] = []
        for part, step in ((text[max(0, start - width) : start], -1), (text[end : end + width], 1)):
            # Several times quicker than `split`, and nearly the same for the lexicon's words.
            words = _LETTERS.findall(_CLITIC.sub("", part.lower()))[::step]
            side = [row for row in map(self.rows.get, words) if row is not None][:REACH]
            rows += side + [-1] * (REACH - len(side))
        return rows

    def _limit(self, word: str, long: int) -> int:
        """How far down the lexicon to look: a short word must match a familiar one."""
        return len(self.words) if len(word) >= long else self.familiar

"""The words and word pairs of a post, and which of them it gives as a cause of stress.

This is how a stressor that the tagger has never learnt is noticed. It does not depend on the model,
except that the words of a span count as causes too.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from modelserver.scripts import MARKS, SIGN, SPACED
from streams.english import AFTER_CAUSE, BEFORE_CAUSE, DENIAL, STOP_WORDS

_PRIVATE = re.compile(
    rf"""(?:https?://|www\.)\S+
    | (?<![\w.+-]) [\w.+-]{{1,64}} @ [\w-]+ (?:\.[\w-]+)+
    | (?<![\w.-]) (?:[\w-]{{1,63}}\.){{1,4}} (?:com|org|net|gov|edu|io|ly|gg|app|social|info|co\.uk)
      (?!{SPACED}) (?:/\S*)?
    | (?<![\w.-]) (?:[\w-]{{1,63}}\.){{1,4}} [a-z]{{2,}} /\S+
    | (?<!{SPACED}) (?:@[\w.-]*\w(?:@[\w.-]+)? | /?[ur]/[\w-]+)
    | (?<!{SPACED}) \+? \d (?:[\s().-]{{0,2}}\d){{6,}}
    | \[(?:link|email|phone|removed|deleted)\] | <(?:url|email)>""",
    re.IGNORECASE | re.VERBOSE,
)
# Far quicker to look for than the pattern above, which most posts never need.
_MAYBE_PRIVATE = re.compile(r"[@\[<]|[:urUR]/|\.\w\w|[wW]\.\S|\d[\s().-]{0,2}\d[\s().-]{0,2}\d")
_LETTERS = rf"(?:{SPACED}+|[{MARKS}]+)+"
_TOKEN = re.compile(rf"{_LETTERS}(?:'{_LETTERS})?|(?:{SIGN})+|[.,!?;:()\n\"…|/*，。！？；：、।]")
_ASCII_TOKEN = re.compile(_TOKEN.pattern.replace(_LETTERS, "[a-z0-9_]+"))  # The same, and twice as quick.
_SIGN = re.compile(SIGN)
_MARK = re.compile(f"[{MARKS}]")
_LONGEST_WORD = 30
_CAUSE_WORDS = 3  # The most words that a cue reaches,
_CAUSE_TOKENS = 6  # and how far away they may be.


class Phrases(NamedTuple):
    all: tuple[int, ...]
    cued: tuple[int, ...]
    fingerprint: int


def scrub(text: str) -> str:
    """Blanks handles, e-mail addresses, phone numbers and links, keeping every offset."""
    if not _MAYBE_PRIVATE.search(text):
        return text
    return _PRIVATE.sub(lambda match: "|".ljust(len(match[0])), text)


def normal_wording(span: str) -> str:
    return " ".join(token for token in _TOKEN.findall(_plain(scrub(span))) if token[0].isalnum())


def term_id(kind: str, text: str) -> int:
    return xxh3_64_intdigest(f"{kind} {text}".encode()) >> 1


def read_phrases(text: str, spans: Iterable[tuple[int, int]]) -> Phrases:
    """The ids of a post's phrases. Texts that differ only in links, handles or numbers are copies."""
    text = scrub(text)
    plain, tokens = _plain(text), _tokens(text)
    stems = list(map(_stem, tokens))
    causes = [_tokens(text[start:end]) for start, end in spans]
    causes += _cued(plain)
    phrases = set(_phrases(stems))
    cued = phrases.intersection(phrase for cause in causes for phrase in _phrases(list(map(_stem, cause))))
    words = " ".join(filter(str.isalpha if plain.isascii() else _is_lettered, tokens))
    return Phrases(_ids(phrases), _ids(cued), term_id("text", words or plain))


def spellings(text: str, phrase: int) -> Iterator[str]:
    """Each way in which `text` writes the phrase with this id."""
    tokens = _tokens(scrub(text))
    stems = list(map(_stem, tokens))
    for length in (1, 2):
        for start in range(len(tokens) - length + 1):
            part = stems[start : start + length]
            if all(part) and term_id("phrase", " ".join(part)) == phrase:
                yield _written(tokens[start : start + length])


def phrase_id(wording: str) -> int:
    return term_id("phrase", " ".join(map(_stem, _tokens(wording))))


def _plain(text: str) -> str:
    return text.lower().replace("’", "'")


def _tokens(text: str) -> list[str]:
    """Where a script has no spaces, every two neighbouring signs stand for a word."""
    plain = _plain(text)
    if plain.isascii():
        return _ASCII_TOKEN.findall(plain)
    tokens = _TOKEN.findall(plain)
    if not _SIGN.search(plain):
        return tokens
    return [word for token in tokens for word in [*map("".join, pairwise(_SIGN.findall(token)))] or [token]]


def _written(tokens: list[str]) -> str:
    first, last = _SIGN.findall(tokens[0]), _SIGN.findall(tokens[-1])
    if len(tokens) == 2 and first and first[-1:] == last[:1]:
        return "".join(first + last[1:])
    return " ".join(token.removesuffix("'s") for token in tokens)


def _is_lettered(token: str) -> bool:
    return token.isalpha() or bool(_SIGN.match(token)) or _MARK.sub("a", token).isalpha()


@lru_cache(maxsize=1 << 16)
def _stem(token: str) -> str:
    """The form under which a word is counted, or nothing for one that names no thing."""
    if signs := _SIGN.findall(token):
        return token if len(signs) == 2 else ""
    word = token.removesuffix("'s").rstrip("0123456789")
    is_word = 3 <= len(word) <= _LONGEST_WORD and word[0].isalpha() and _MARK.sub("a", word).isalnum()
    if not is_word or word in STOP_WORDS:
        return ""
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    return (
        word[:-1] if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is")) else word
    )


def _phrases(stems: list[str]) -> list[str]:
    pairs = [f"{first} {second}" for first, second in zip(stems, stems[1:]) if first and second]  # noqa: B905, RUF007
    return [*filter(None, stems), *pairs]


def _ids(phrases: Iterable[str]) -> tuple[int, ...]:
    return tuple(sorted([term_id("phrase", phrase) for phrase in phrases]))


def _cued(plain: str) -> Iterator[list[str]]:
    """The words that follow "worried about" and the like, or come before "is stressing me out"."""
    for cue in BEFORE_CAUSE.finditer(plain):
        if not DENIAL.search(plain, max(cue.start() - 30, 0), cue.start()):
            yield _nearest(_TOKEN.findall(plain, cue.end(), cue.end() + 120))
    for cue in AFTER_CAUSE.finditer(plain):
        if not DENIAL.search(plain, max(cue.start() - 30, 0), cue.start()):
            yield _nearest(_TOKEN.findall(plain, max(cue.start() - 120, 0), cue.start())[::-1])[::-1]


def _nearest(tokens: list[str]) -> list[str]:
    """The first run of naming words within the clause."""
    run: list[str] = []
    for position, token in enumerate(tokens):
        if _stem(token):
            run.append(token)
        elif run or not token[0].isalnum() or position >= _CAUSE_TOKENS:
            break
    return run[:_CAUSE_WORDS]

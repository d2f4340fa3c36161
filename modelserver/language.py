"""Whether a model can read a post. In doubt it can: a post wrongly set aside is a stressor missed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

import pycld2

_NOT_LANGUAGE = re.compile(r"https?://\S+|www\.\S+|[@#][A-Za-z0-9_]+")
_LATIN_WORD = re.compile("[A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ]{2,}")
_OTHER_SCRIPT = re.compile(r"(?:[^\W\d_\x00-\u036f\u1d00-\u1eff]|[\u0900-\u0dff]){2,}")
_FEWEST_WORDS = 6  # In fewer, CLD2 takes slang and typos for Danish or Frisian.
_FEWEST_SIGNS = 5  # Letters of another script. Beside English words, fewer are a face: ¯\_(ツ)_/¯.
_LEAST_PERCENT = 20
_ALIKE = {"sco": "en", "zh-Hant": "zh"}  # What CLD2 calls Scots is nearly always informal English.


def readable(text: str, languages: Collection[str]) -> bool:
    """False if the post is long enough to tell, and hardly any of it is in one of `languages`."""
    prose = _NOT_LANGUAGE.sub(" ", text)
    if not _is_foreign(prose, languages, guess=not prose.isascii()):
        return True
    # Few posts get this far, so only they pay for a closer look.
    prose = unicodedata.normalize("NFKC", prose)
    words, signs = _LATIN_WORD.findall(prose), "".join(_OTHER_SCRIPT.findall(prose))
    if len(signs) > 2 * len(words) and (len(set(signs)) >= _FEWEST_SIGNS or not words):
        return not _is_foreign(prose, languages, guess=True)
    return len({word.lower() for word in words}) < _FEWEST_WORDS or not _is_foreign(
        prose, languages, guess=False
    )


def likeliest(text: str, languages: Collection[str]) -> str | None:
    """Which of `languages` most of the post seems to be in, if any."""
    _, shares = _detect(_NOT_LANGUAGE.sub(" ", text), guess=True)
    return next((code for code, _ in shares if code in languages), None)


def language_of(texts: Sequence[str]) -> str | None:
    """The language of most of the texts."""
    found = Counter(code for text in texts for code, _ in _detect(text, guess=True)[1][:1])
    return next((code for code, _ in found.most_common(1)), None)


def is_known(language: str) -> bool:
    return language in {code for name, code in pycld2.LANGUAGES if name in pycld2.DETECTED_LANGUAGES}


def _is_foreign(text: str, languages: Collection[str], guess: bool) -> bool:
    reliable, shares = _detect(text, guess)
    known = sum(percent for code, percent in shares if code in languages)
    return bool(shares) and (reliable or guess) and known < _LEAST_PERCENT


def _detect(text: str, guess: bool) -> tuple[bool, list[tuple[str, int]]]:
    """Whether CLD2 is sure, and each language's percentage of the text, the largest first."""
    if not text.isprintable():  # CLD2 refuses control characters.
        text = text.translate({ord(sign): " " for sign in set(text) if not sign.isprintable()})
    reliable, _, found = pycld2.detect(text, isPlainText=True, bestEffort=guess)
    shares = [(_ALIKE.get(code, code), percent) for _, code, percent, _ in found if code != "un"]
    return reliable, sorted(shares, key=lambda share: -share[1])

"""Texts, ids, names and counts, as exports write them."""

import re
import unicodedata
from functools import lru_cache
from html import unescape
from html.entities import html5
from html.parser import HTMLParser
from typing import Any

from streams.sources import limits

# Reddit escapes Markdown's own entities once more.
_ENTITY = re.compile(r"&(?:amp;)?(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|\w{2,32};)")
_MARKUP = re.compile(r"</(?:p|a|div|span|b|i|em|strong|li)>|<br\s?/?>|^<p>", re.IGNORECASE)
_REMOVED = re.compile(
    r"\s*\[ ?(?:removed|deleted)(?: by [^\]]{1,200}| in response to [^\]]{1,200})? ?\]\s*", re.I
)
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d|\d\.\d+[eE]\d\d|\d{16,}\.0")
_WHOLE = re.compile(r"\d{1,15}\.0")
_GROUPED = re.compile(r"-?\d{1,3}(?:[,. ']\d{3})+")
_SCALES = {"k": 1e3, "m": 1e6, "万": 1e4}
_LANGUAGES = {
    "arabic": "ar", "chinese": "zh", "dutch": "nl", "english": "en", "french": "fr", "german": "de",
    "hindi": "hi", "indonesian": "id", "italian": "it", "japanese": "ja", "korean": "ko", "polish": "pl",
    "portuguese": "pt", "russian": "ru", "spanish": "es", "turkish": "tr", "und": "", "unknown": "",
}  # fmt: skip


class BadValueError(Exception):
    """A value spoils its record. The message is the reason, and never quotes the post."""


class _TextOfHtml(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []

    def handle_data(self, data: str) -> None:
        self.parts.append(data)

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag == "br":
            self.parts.append("\n")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("p", "div", "li", "blockquote", "pre", "h1", "h2", "h3"):
            self.parts.append("\n\n")


def _entity(match: re.Match[str]) -> str:
    return (
        unescape(f"&{match[1]}")
        if match[1][0] == "#"
        else html5.get(match[1], match[0].replace("amp;", "", 1))
    )


def plain_text(text: str, markup: bool) -> str:
    """The text without HTML entities, and without tags if it may hold `markup`. A removed one is empty."""
    if markup and "<" in text and _MARKUP.search(text):
        parser = _TextOfHtml()
        # Escaping a bracket that opens no tag keeps "<3", and keeps the parser's time linear.
        parser.feed(re.sub(r"<(?!/?[a-zA-Z][^<>]*>)", "&lt;", text))
        parser.close()
        return "".join(parser.parts).strip()
    if "[" in text[:2] and _REMOVED.fullmatch(text):
        return ""
    return _ENTITY.sub(_entity, text) if "&" in text else text


def encodable(text: str) -> str:
    """The text as UTF-8 can hold it: half an emoji is replaced, and bytes that were no text are refused."""
    try:
        text.encode()
    except UnicodeEncodeError:
        if re.search("[\udc80-\udcff]", text):
            raise BadValueError("not UTF-8 text; name the file's encoding with --encoding") from None
        return re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text


def identifier(value: Any, field: str) -> str:
    """An id or a name as a string, without the quotes or the `.0` that tables put on numbers."""
    if type(value) is not str:
        if value is None or value != value:
            return ""
        if isinstance(value, dict | list | bool):
            raise BadValueError(f"the {field} is neither text nor a number")
        value = str(value)
    if len(value) > limits.NAME_CHARACTERS:
        raise BadValueError(f"the {field} is longer than the limit of {limits.NAME_CHARACTERS:,} characters")
    if value.isascii():
        if value.isalnum():
            return value
    else:
        value = unicodedata.normalize("NFC", encodable(value))
    value = value.strip().removeprefix('="').strip("\"'")
    return value[:-2] if value[-2:] == ".0" and _WHOLE.fullmatch(value) else value


def is_rounded(post_id: str) -> bool:
    """Whether a long id went through a float, and so may now stand for several posts."""
    return bool(_ROUNDED.fullmatch(post_id))


@lru_cache(maxsize=1024)
def language_code(language: str) -> str:
    name = re.split("[-_ ]", language.lower())[0]
    return _LANGUAGES.get(name, name)


def count(value: Any) -> int | None:
    """A count of likes or the like. Raises ValueError where the value is neither a count nor empty."""
    if isinstance(value, str):
        if value.isdecimal() and len(value) < 19:
            return int(value)
        if not (text := unicodedata.normalize("NFKC", value).strip().lower()):
            return None
        if _GROUPED.fullmatch(text):
            value = int(re.sub(r"[,. ']", "", text))
        else:
            scale = _SCALES.get(text[-1])
            value = float(text[:-1].replace(",", ".")) * scale if scale else float(text)
    elif value is None or type(value) in (bool, list, dict):  # Reddit's `likes` is the reader's vote.
        return None
    if not -(2**63) < value < 2**63:
        raise ValueError
    return round(value)


def is_set(value: Any) -> bool:
    """Whether a flag is up, or a reference to another post is filled in."""
    if isinstance(value, str):
        return value.strip().lower() not in ("", "0", "0.0", "false", "no", "n", "na", "nan", "none", "null")
    return bool(value) and value == value

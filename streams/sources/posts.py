"""From decoded rows, whatever their format and shape, to validated posts."""

import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from xxhash import xxh3_128_hexdigest

from streams.errors import InputError
from streams.sources import envelopes, limits
from streams.sources.base import ReadOptions, Record, Row, Unreadable
from streams.sources.json_rows import TOO_DEEP
from streams.sources.shapes import FIELDS, OWN, Path, find_fields
from streams.sources.times import Times, with_day
from streams.sources.values import (
    BadValueError,
    count,
    encodable,
    identifier,
    is_rounded,
    is_set,
    language_code,
    plain_text,
)
from warehouse.records import Deletion, Post, Reject

_NOBODY = frozenset({"[deleted]", "[removed]", "None", "nan", "NaN", "NA", "N/A", "null", "NULL"})
_TOO_LONG = f"the text is longer than the limit of {limits.POST_CHARACTERS:,} characters"
_NO_TIME = "no time was found; name its column with --column time=NAME"
_ROUNDED_IDS = (
    "Warning: a spreadsheet has rounded some ids, as in 1.29E+18. Those posts got ids from their content, "
    "so they are kept apart but will not match the same posts from another export."
)
_RAW_CHARACTERS = 1_000_000
_LAYOUTS = 1024
_SPELLINGS = 10_000


class Layout:
    """How records with one set of keys are read."""

    def __init__(self, keys: tuple[str, ...], columns: Mapping[str, str]) -> None:
        self.keys = keys
        self.shape, self.paths = find_fields(keys, columns)
        self.marks = envelopes.MARKS.intersection(keys)
        # Reddit leaves the text out of some removed posts.
        self.has_text = "text" in self.paths or "title" in self.paths or self.shape.platform == "reddit"
        self.has_time = "time" in self.paths or "day" in self.paths
        self.as_written = self.shape.verbatim and "title" not in self.paths
        names = [path[-1].lower() for field in ("time", "day") for path in self.paths.get(field, ())]
        self.zone = UTC if any("utc" in name for name in names) else self.shape.zone
        places = [self.paths.get(field, []) for field in FIELDS]
        self._picked: list[Any] = [paths[0][0] if paths else None for paths in places]
        self._searched = [(i, paths) for i, paths in enumerate(places) if sum(map(len, paths)) > 1]

    def pick(self, record: dict[str, Any]) -> list[Any]:
        """The record's values, in the order of FIELDS."""
        values = list(map(record.get, self._picked))
        for index, paths in self._searched:
            values[index] = _first(record, paths)
        return values


def _first(record: dict[str, Any], paths: list[Path]) -> Any:
    for path in paths:
        value: Any = record
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None and value != "":
            return value
    return None


class PostReader:
    """Reads the rows of one file or feed. `reread` gives its rows again, where that can be done."""

    def __init__(
        self,
        source: str,
        options: ReadOptions,
        note: Callable[[str], None],
        reread: Callable[[], Iterable[Row]] = tuple,
    ) -> None:
        self._source, self._options, self._note, self._reread = source, options, note, reread
        self._times = Times(options, note, self._survey)
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._latest = Layout((), {})
        self._spellings: dict[str, str] = {}
        self._community = lru_cache(_SPELLINGS)(self._spelling)
        self.first_layout: Layout | None = None

    def read(self, rows: Iterable[Row]) -> Iterator[Record]:
        previous: Post | None = None
        for line, record, raw, layout in self._unwrapped(rows):
            if layout is None:
                yield record if isinstance(record, Deletion) else self._reject(line, record, raw)
                continue
            try:
                post = self._post(record, layout)
            except BadValueError as error:
                yield self._reject(line, record, raw, str(error))
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None
            else:
                if previous is None:
                    self._begin(layout)
                elif (
                    post.id == previous.id
                    and post.text != previous.text
                    and post.platform == previous.platform
                ):
                    self._note(
                        "Warning: some posts share an id and differ in text, and a run keeps one of each id. "
                        "Name the right column with --column id=NAME, or none with --column id=."
                    )
                previous = post
                yield post

    def _begin(self, layout: Layout) -> None:
        self.first_layout = layout
        if "title" in layout.paths and "text" not in layout.paths:
            self._note(
                "The first post has a title and no text. If there is one, name it with --column text=NAME."
            )
        for field, name in self._options.columns.items():
            if name and field not in layout.paths:
                self._note(f"Warning: the first post has no column {name!r}. Check --column.")

    def _unwrapped(self, rows: Iterable[Row]) -> Iterator[tuple[int, Any, str, Layout | None]]:
        for line, record, raw in rows:
            if type(record) is dict:
                layout = self._layout(record)
                for mark in layout.marks:
                    if type(record[mark]) in (dict, list):
                        break
                else:
                    yield line, record, raw, layout
                    continue
            try:
                items = list(envelopes.unwrap(record, self._has_text))
            except RecursionError:
                items = [record := TOO_DEEP]
            for item in items:
                yield (
                    line,
                    item,
                    raw if len(items) == 1 else "",
                    self._layout(item) if type(item) is dict else None,
                )

    def _layout(self, record: dict[str, Any]) -> Layout:
        keys = tuple(record)
        if keys == self._latest.keys:  # Cheaper than hashing them.
            return self._latest
        if (layout := self._layouts.get(keys)) is None:
            if len(self._layouts) >= _LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[keys] = Layout(keys, self._options.columns)
        self._latest = layout
        return layout

    def _has_text(self, record: dict[str, Any]) -> bool:
        return isinstance(self._layout(record).pick(record)[FIELDS.index("text")], str)

    def _survey(self) -> Iterator[tuple[Any, Any]]:
        for _, record, _, layout in self._unwrapped(self._reread()):
            if layout:
                post_id, _, _, time, day, *_ = layout.pick(record)
                yield with_day(time, day), post_id

    def _reject(
        self, line: int, record: Any, raw: str, reason: str = "the record is not a JSON object"
    ) -> Reject:
        raw = raw or json.dumps(record, ensure_ascii=False, default=str)
        raw = raw[:_RAW_CHARACTERS].rstrip("\r\n").encode(errors="backslashreplace").decode()
        return Reject(self._source, line, record.reason if isinstance(record, Unreadable) else reason, raw)

    def _post(self, record: dict[str, Any], layout: Layout) -> Post:
        (
            post_id,
            text,
            title,
            when,
            day,
            author,
            community,
            language,
            platform,
            comments,
            likes,
            reposts,
            repost,
            image,
        ) = layout.pick(record)
        shape, options = layout.shape, self._options
        text = _text(text, title, layout)
        post_id = identifier(post_id, "id")
        author = identifier(author, "author") if author and type(author) is not dict else ""
        if author in _NOBODY:
            author = ""
        named = community or type(community) in (int, float)  # JSON's 0 is a name, as a table's "0" is.
        community = self._community(identifier(community, "community")) if named else ""
        if type(language) is list:
            language = next(iter(language), "")
        written: datetime | None
        time: datetime | None
        try:
            when = when if day is None else with_day(when, day)
            if when is None or when == "":
                raise BadValueError("the time is empty" if layout.has_time else _NO_TIME)
            written = self._times.read(when)
            time = self._times.in_utc(written, layout.zone, post_id if shape.zone_in_ids else None)
        except (BadValueError, InputError):
            if options.need_time:
                raise
            written = time = None
        if not post_id.isalnum() and (not post_id or is_rounded(post_id)):
            self._note(_ROUNDED_IDS if post_id else "Posts without an id got one from their content.")
            # The time as written, so that a second run with the right --time-zone adds no post.
            clock = time if written and written.tzinfo else written
            stamp = clock.replace(tzinfo=None).isoformat() if clock else ""
            post_id = xxh3_128_hexdigest("\0".join((stamp, author, community, text)).encode())
        # By position, which is much the faster here.
        return Post(
            post_id,
            text,
            time,
            identifier(platform, "platform").lower() if platform else options.platform or shape.platform,
            community or options.community or "",
            author if shape is OWN else author.removeprefix("@"),
            language_code(identifier(language, "language")) if language else "",
            None if comments is None else self._count(comments),
            None if likes is None else self._count(likes),
            None if reposts is None else self._count(reposts),
            text[:4] == "RT @" or (repost is not None and is_set(repost)),
            _image(image) if image else "",
        )

    def _spelling(self, community: str) -> str:
        """The file's first spelling of a community, so that `UNI` and `uni` are not counted apart."""
        if len(self._spellings) >= _SPELLINGS:
            self._spellings.clear()
        key = unicodedata.normalize("NFKC", community).casefold().rstrip(".")
        if (first := self._spellings.setdefault(key, community)) != community:
            self._note("Communities that differ only in letter case or form took their first spelling.")
        return first

    def _count(self, value: Any) -> int | None:
        try:
            return count(value)
        except (ValueError, TypeError):
            self._note("Some counts of comments, likes or reposts were not numbers, and were left empty.")
            return None


def _image(name: Any) -> str:
    """The first image's name. Whatever else the field holds, it does not cost the post."""
    name = name[0] if type(name) is list else name
    if type(name) is not str or name in _NOBODY:
        return ""
    return name[: limits.NAME_CHARACTERS].strip().encode(errors="replace").decode()


def _text(text: Any, title: Any, layout: Layout) -> str:
    if not layout.has_text:
        raise BadValueError("no text was found; name its key with --column text=NAME")
    if not layout.as_written:
        parts = [_exported(part, layout.shape.markup) for part in (title, text) if part and part == part]
        text = "\n\n".join(dict.fromkeys(filter(None, parts)))
    elif type(text) is not str:
        raise BadValueError("the text is null" if text is None else "the text is not a string")
    if len(text) > limits.POST_CHARACTERS:
        raise BadValueError(_TOO_LONG)
    return text if text.isascii() else encodable(text)


def _exported(part: Any, markup: bool) -> str:
    if not isinstance(part, str):
        raise BadValueError("the text is not a string")
    if len(part) > 5 * limits.POST_CHARACTERS:  # Leaves room for markup, and bounds the time to strip it.
        raise BadValueError(_TOO_LONG)
    return plain_text(part, markup)

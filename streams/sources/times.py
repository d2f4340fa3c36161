"""Times in the spellings that exports and spreadsheets use."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from streams.errors import InputError
from streams.sources.base import ReadOptions
from streams.sources.values import BadValueError

_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_TWEET_EPOCH = datetime(2010, 11, 4, 1, 42, 54, 657_000)
_QUARTER_HOUR = timedelta(minutes=15)
_ORDERS = {"dmy": "day/month/year", "mdy": "month/day/year", "ymd": "year/month/day"}
# Hours from UTC. Names that mean several zones, such as CST, IST and BST, are left out.
_ZONE_NAMES = {
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "CET": 1,
    "CEST": 2,
}

_OFFSET = r"(?:UTC|GMT)? ?([+-])(\d\d?):?(\d\d)?"
_CLOCK = re.compile(
    r"T?(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:\s*([AaPp])\.?\s?[Mm]\b\.?)?"
    rf"\s*(?P<zone>{_OFFSET}|Z\b|UTC|[A-Z]{{2,3}}T\b)?"
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?|\d\.\d{9,}[eE]\+?\d+")
_NUMERIC_DATE = re.compile(r"(\d{1,4})\s?([-/.年])\s?(\d\d?)\s?[-/.月]\s?(\d{1,4})[.日]?")
_MONTH_NAME = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_NOT_A_TIME = "the time is not a date, or lacks its year, month or day"


def parse_zone(name: str) -> tzinfo:
    """A zone from its IANA name or its offset."""
    try:
        if offset := re.fullmatch(_OFFSET, name.upper()):
            sign, hours, minutes = offset.groups("0")
            return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
        return UTC if name.upper() in ("UTC", "GMT", "Z") else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"{name!r} is no time zone. Name one like Europe/Berlin or +03:00.") from None


def with_day(value: Any, day: Any) -> Any:
    """The time of a row that has both a time column and a date column."""
    if not value:
        return day
    if day and (isinstance(value, time) or (isinstance(value, str) and _CLOCK.fullmatch(value.strip()))):
        written = _CLOCK.search(str(day))
        if written and any(int(part or 0) for part in written.groups()[:3]):
            return day
        return f"{_CLOCK.sub('', str(day))} {value}"
    return value


class Times:
    """Reads one file's times. `survey` gives all its times and ids afresh, to settle what one row cannot."""

    def __init__(
        self,
        options: ReadOptions,
        note: Callable[[str], None],
        survey: Callable[[], Iterator[tuple[Any, Any]]],
    ) -> None:
        self._note, self._survey = note, survey
        self._zone = parse_zone(options.time_zone) if options.time_zone else None
        self._order: str | None = options.date_order
        self._order_surveyed = self._zone_surveyed = False
        self._tweet_zone: tzinfo | None = None
        self._noted: set[tzinfo] = set()
        self._date = lru_cache(maxsize=4096)(self._read_date)

    def read(self, value: Any) -> datetime:
        """The time as written: it has a zone only if the value names one."""
        try:
            if isinstance(value, str):
                return self._read_text(value.strip())
            if type(value) in (int, float):
                return self._read_number(value)
            if isinstance(value, date):
                return datetime.fromisoformat(value.isoformat())  # Also makes a pandas Timestamp plain.
        except (ValueError, OverflowError, OSError):
            pass
        raise BadValueError(_NOT_A_TIME)

    def in_utc(self, written: datetime, usual: tzinfo | None, tweet_id: str | None) -> datetime:
        """`usual` is the zone that the platform writes in. A tweet's id, where given, shows the zone too."""
        if written.tzinfo is None:
            zone = usual if usual is UTC else self._zone
            if zone is None and tweet_id is not None:
                zone = self._zone_by_tweets(written, tweet_id)
            zone = zone or usual or UTC
            if zone not in self._noted:
                self._noted.add(zone)
                why = ", as the tweets' ids show" if zone is self._tweet_zone else ""
                hint = "" if self._zone or usual is UTC else " Use --time-zone to name another."
                self._note(f"Times without a zone were read as {zone}{why}.{hint}")
            written = datetime.combine(written, written.time(), zone)
        if 1 < written.year < 9999 and 1970 <= (moment := written.astimezone(UTC)).year <= 2105:
            return moment
        raise BadValueError("the time is not between 1970 and 2105")

    def _zone_by_tweets(self, written: datetime, tweet_id: str) -> tzinfo | None:
        self._tweet_zone = _zone_of_tweet(written, tweet_id) or self._tweet_zone
        if self._tweet_zone is None and not self._zone_surveyed:
            self._zone_surveyed = True
            for value, other_id in self._survey():
                try:
                    self._tweet_zone = _zone_of_tweet(self.read(value), str(other_id).strip('"'))
                except BadValueError:
                    continue
                if self._tweet_zone:
                    break
        return self._tweet_zone

    def _read_number(self, number: float) -> datetime:
        if 20_000 <= number < 80_000:
            self._note("Times such as 45352.5 were read as a spreadsheet's day numbers.")
            return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
        if 19_700_101 <= number <= 21_051_231:
            return datetime.fromisoformat(str(int(number)))
        if 19_700_101e6 <= number <= 21_051_232e6:
            return datetime.strptime(str(int(number)), "%Y%m%d%H%M%S")
        if not 1e8 <= number < 1e20:
            raise ValueError
        while number >= 1e11:  # Milliseconds, microseconds or nanoseconds.
            number /= 1000
        return datetime.fromtimestamp(number, UTC)

    def _read_text(self, text: str) -> datetime:
        if len(text) > 100:
            raise ValueError
        if text[4:5] == "-" or text[8:9] == "T":
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                pass
        if (colon := text.find(":")) < 0:
            if _NUMBER.fullmatch(text):
                return self._read_number(float(text.replace(",", ".")))
            return datetime.combine(self._date(text), time())
        # A file has few days and few times of day, so each half is read once and cached.
        hour = max(colon - 2 if text[colon - 2 : colon].isdigit() else colon - 1, 0)
        clock, zone, rest = _read_clock(text[hour:])
        written = datetime.combine(self._date(text[:hour] + rest), clock)
        return self._in_named_zone(written, zone) if zone else written

    def _in_named_zone(self, written: datetime, name: str) -> datetime:
        if self._zone:
            for fold in (0, 1):
                if (local := written.replace(tzinfo=self._zone, fold=fold)).tzname() == name:
                    return local
        if name in _ZONE_NAMES:
            return written.replace(tzinfo=timezone(timedelta(hours=_ZONE_NAMES[name])))
        if name.isalpha() and name not in ("Z", "UTC", "GMT"):
            raise BadValueError(f"the zone {name} is ambiguous; give --time-zone a place that uses it")
        try:
            return written.replace(tzinfo=parse_zone(name))
        except InputError:
            raise ValueError from None

    def _read_date(self, text: str) -> date:
        text = text.strip(" ,\u00a0").removesuffix("T")
        numeric = _NUMERIC_DATE.fullmatch(text)
        if not numeric:
            return _date_in_words(text)
        first, second, third = map(int, numeric.group(1, 3, 4))
        if len(numeric[1]) == 4:
            return date(first, second, third)
        order = self._order or _order_shown(numeric) or ("" if first == second else self._settle(numeric))
        if order:
            self._order = order
            self._note(f"Dates were read as {_ORDERS[order]}.")
        year, month, day = {"ymd": (first, second, third), "mdy": (third, first, second)}.get(
            order, (third, second, first)
        )
        try:
            return date(year if year > 99 else year + (2000 if year < 70 else 1900), month, day)
        except ValueError:
            raise BadValueError(f"the date is not valid as {_ORDERS[order or 'dmy']}") from None

    def _settle(self, ambiguous: re.Match[str]) -> str:
        if not self._order_surveyed:
            self._order_surveyed = True
            for value, _ in self._survey():
                numeric = isinstance(value, str) and _NUMERIC_DATE.match(value.strip())
                if numeric and (order := _order_shown(numeric)):
                    return order
        if ambiguous[2] == ".":  # No country writes the month first with dots.
            return "dmy"
        raise InputError(
            f"the date {ambiguous[0]} may have its day or its month first. "
            "Add --date-order dmy or --date-order mdy."
        )


@lru_cache(maxsize=4096)
def _read_clock(text: str) -> tuple[time, str | None, str]:
    """The time of day that opens the text, the name of its zone, and what follows."""
    clock = _CLOCK.match(text)
    if clock is None:
        raise ValueError
    hours, minutes, seconds, fraction, half, zone = clock.group(1, 2, 3, 4, 5, "zone")
    hour = int(hours) % 12 + 12 * (half in "Pp") if half and int(hours) <= 12 else int(hours)
    micros = int(fraction[:6].ljust(6, "0")) if fraction else 0
    return time(hour, int(minutes), int(seconds or 0), micros), zone, text[clock.end() :]


def _order_shown(numeric: re.Match[str]) -> str | None:
    first, second = int(numeric[1]), int(numeric[3])
    return "dmy" if second <= 12 < first <= 31 else "mdy" if first <= 12 < second <= 31 else None


def _date_in_words(text: str) -> date:
    from dateutil.parser import parse

    # The parser fills gaps from a default, so a date counts only if two defaults give the same one.
    defaults = (datetime(2000, 1, 1), datetime(2004, 3, 3))
    first, second = (parse(text, default=default, ignoretz=True) for default in defaults)
    if first != second or first.time() != time() or not _MONTH_NAME.search(text):
        raise ValueError
    return first.date()


def _zone_of_tweet(written: datetime, tweet_id: str) -> tzinfo | None:
    """A tweet's id holds the millisecond at which it was posted, in UTC."""
    if written.tzinfo or not (tweet_id.isdecimal() and 15 <= len(tweet_id) <= 19):
        return None
    ahead = written - _TWEET_EPOCH - timedelta(milliseconds=int(tweet_id) >> 22)
    offset = round(ahead / _QUARTER_HOUR) * _QUARTER_HOUR
    fits = abs(ahead - offset) < timedelta(minutes=2) and abs(offset) <= timedelta(hours=14)
    return timezone(offset) if fits else None

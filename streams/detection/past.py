"""What a term's daily history says about a rise: whether it is new, and whether it comes every year."""

from datetime import datetime

import numpy as np

from streams.detection.history import History
from streams.detection.rises import PRIOR, Rise, chance
from streams.detection.scales import DAILY
from streams.detection.series import EVERYWHERE, Series, Totals

BUILD_UP = 42  # Days before a rise in which its first mentions may already have come.
YEAR = 365
DRIFT = 14  # Days by which a term date or a festival may move from year to year.


class Past:
    """A term's authors and all authors, day by day, up to the day on which a rise's window starts."""

    def __init__(self, history: History, rise: Rise, term: int, *, is_phrase: bool) -> None:
        self._rise = rise
        self._end = (rise.end - rise.window) * rise.scale.step // DAILY.step
        self._days = max(1, rise.window * rise.scale.step // DAILY.step)
        origin = self._end - DAILY.memory
        totals = Totals(history.totals(DAILY, origin, self._end), origin, self._end)
        read = history.phrases if is_phrase else history.stressors
        series = Series(read(DAILY, origin, self._end, [term]), totals)
        self._seen = series.dense(term, DAILY.voices(self._days))
        self._authors = totals.authors
        known = totals.communities.tolist()
        self._place = known.index(rise.community) + 1 if rise.community in known else EVERYWHERE

    def first_seen(self) -> datetime | None:
        """The day of the first mention within the memory, if there is one."""
        days = np.flatnonzero(self._seen[EVERYWHERE])
        return DAILY.time(self._end - DAILY.memory + int(days[0])) if len(days) else None

    def earlier(self) -> tuple[float, float]:
        """The authors who used it anywhere before the build-up, and their rate as authors in four weeks."""
        authors = self._authors[EVERYWHERE]
        # On a young stream the older half of what there is must stand for the past.
        age = len(authors) - int(np.argmax(authors > 0))
        cut = DAILY.memory - min(BUILD_UP, age // 2)
        seen = self._seen[EVERYWHERE, :cut].sum()
        return seen, seen / max(authors[:cut].sum(), 1) * authors[-28:].sum()

    def is_seasonal(self) -> bool:
        """Whether it stood out about this much at the same time of an earlier year."""
        seen, authors = self._seen[self._place], self._authors[self._place]
        now, exposed = self._rise.authors, self._rise.exposed
        for years in (1, 2):
            then = len(seen) - years * YEAR
            season = slice(then - DRIFT, then + self._days + DRIFT)
            # The year after that season, so that a stressor that came and stayed is not seasonal.
            rest = slice(season.stop, then + YEAR - DRIFT)
            usual = seen[rest].sum() + PRIOR
            rate = usual / max(authors[rest].sum(), 1)
            for length in {self._days, max(self._days, 7), self._days + 2 * DRIFT}:
                peaks, sizes = (np.convolve(row[season], np.ones(length), "valid") for row in (seen, authors))
                stood_out = (peaks >= 2) & (chance(np.maximum(peaks, 1), rate * sizes, usual) < 0.005)
                as_high = chance(now, (peaks + PRIOR) * exposed / np.maximum(sizes, 1), peaks + PRIOR) > 0.001
                if (stood_out & as_high).any():
                    return True
        return False

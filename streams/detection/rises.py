"""Finding the windows in which a term has more authors than its history can explain.

A window must pass four tests, each dearer than the last and so run on fewer: the counts alone, the recent
weeks, the long memory, and a close look that allows for the mix of communities, cycles and overdispersion.
The result for a window depends only on the counts before its end, however many windows are judged at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from streams.detection.history import History
from streams.detection.scales import Scale
from streams.detection.series import CUED, EVERYWHERE, SHORT, Floats, Ints, Series, Totals
from warehouse.counts import DAY

PRIOR = 0.5  # Jeffreys' prior: the authors that a term is credited with before any are seen.
LEAST_RATIO = 1.5  # A smaller rise is not worth a page, however sure.
RECENT_CHANCE = 0.02  # How unlikely a rise must be given only the recent weeks. This lets slow drift pass.
LEAST_CUED = 2  # A phrase needs this many authors who give it as a cause of stress,
CUED_SHARE = 0.5  # and they must be this share of all who use it.
LEAST_DISPERSION = 0.01  # No share is steadier than a tenth either way.

# The tests that each author's day stands for. benchmarks/detection.py checks that these keep within the
# budget. There are far fewer stressors than phrases to raise one.
PHRASE_TESTS = 100.0
STRESSOR_TESTS = 30.0
ONE_COMMUNITY = 3.0  # All communities together are tested as well, and get more of the budget.


@dataclass(frozen=True)
class Sensitivity:
    false_alerts_per_year: float = 6.0
    floor: int = 3


class Rise(NamedTuple):
    """`authors` of the `exposed` used `term` in the `window` buckets before `end`.

    `community` is None for all together. `excess` is the false alerts a year at which it would just be
    raised.
    """

    scale: Scale
    end: int
    window: int
    term: int
    is_phrase: bool
    community: int | None
    authors: int
    exposed: float
    expected: float
    excess: float


def chance(seen: ArrayLike, expected: ArrayLike, shape: ArrayLike) -> Floats:
    """P(at least `seen`) under a negative binomial with variance `expected + expected**2 / shape`."""
    return betainc(seen, shape, np.divide(expected, np.add(expected, shape)))


def find_rises(history: History, scale: Scale, start: int, end: int, sensitivity: Sensitivity) -> list[Rise]:
    """The rises in the windows whose last bucket is from `start` up to `end`."""
    longest = max(scale.windows)
    origin = start - longest - scale.memory
    totals = Totals(history.totals(scale, origin, end), origin, end)
    if not totals.sum(EVERYWHERE, start, end):
        return []
    rises: list[Rise] = []
    for is_phrase in (False, True):
        judge = _Judge(scale, totals, sensitivity, is_phrase)
        if is_phrase:
            recent = history.cued_phrases(scale, start, end, LEAST_CUED)
        else:
            recent = history.stressors(scale, start - longest - scale.recent, end)
        series = Series(recent, totals)
        points = series.points(start, end)
        terms = {
            term for window in scale.windows for term in series.term(judge.rising(series, points, window))
        }
        read = history.phrases if is_phrase else history.stressors
        series = Series(read(scale, origin, end, [*map(int, terms)]), totals)
        points = series.points(start, end)
        for window in scale.windows:
            rises += judge.rises(series, judge.rising(series, points, window), window)
    return rises


@dataclass(frozen=True)
class _Judge:
    scale: Scale
    totals: Totals
    sensitivity: Sensitivity
    is_phrase: bool

    def rising(self, series: Series, points: Ints, window: int) -> Ints:
        """The points whose window passes the first two tests."""
        sums = series.sums(points - window, points)
        enough = sums[:, self.scale.voices(window)] >= self.sensitivity.floor
        if self.is_phrase:
            enough &= sums[:, CUED - SHORT] >= np.maximum(LEAST_CUED, CUED_SHARE * sums[:, 0])
        points = points[enough]
        return points[self._chance(series, points, window, self.scale.recent) <= RECENT_CHANCE]

    def rises(self, series: Series, points: Ints, window: int) -> Iterator[Rise]:
        """Those of the rising points that pass the last two."""
        scale, totals, budget = self.scale, self.totals, self.sensitivity.false_alerts_per_year
        ends = series.bucket(points)
        # Every author's day is a chance for a false alert, so a busier stream needs a stricter test.
        reach = window + scale.recent
        yearly = totals.sum(EVERYWHERE, ends - reach, ends) * (365 * DAY / (reach * scale.step))
        tests = yearly * (PHRASE_TESTS if self.is_phrase else STRESSOR_TESTS)
        tests *= np.where(series.place(points) == EVERYWHERE, 1, ONE_COMMUNITY)
        excess = self._chance(series, points, window, scale.memory) * tests
        for at in np.flatnonzero(excess <= budget):
            key = points[at : at + 1]
            term, place, end = int(series.term(key)[0]), int(series.place(key)[0]), int(ends[at])
            if look := self._look(series.dense(term, scale.voices(window)), place, end, window):
                seen, expected, plain, dispersed = look
                # A seasonal rise is shown even where the term's own ups and downs explain it.
                plain_excess = max(plain * tests[at], excess[at])
                if plain_excess <= budget:
                    community = None if place == EVERYWHERE else int(totals.communities[place - 1])
                    where = (scale, end, window, term, self.is_phrase, community)
                    exposed = float(totals.sum(place, end - window, end))
                    yield Rise(*where, seen, exposed, expected, max(dispersed * tests[at], plain_excess))

    def _chance(self, series: Series, points: Ints, window: int, back: int) -> Floats:
        """How likely each window's authors are, given the `back` buckets before it. 1 for a small rise."""
        voices = self.scale.voices(window)
        place, end = series.place(points), series.bucket(points)
        seen = series.sums(points - window, points)[:, voices]
        before = series.sums(points - window - back, points - window)[:, voices] + PRIOR
        exposed = self.totals.sum(place, end - window - back, end - window)
        expected = before * self.totals.sum(place, end - window, end) / np.maximum(exposed, 1)
        likely = np.where(seen >= LEAST_RATIO * expected, chance(seen, expected, before), 1.0)
        # After a gap in the feed the recent weeks say nothing, and the long memory decides.
        return np.where(exposed > 0, likely, 0.0)

    def _look(
        self, counts: Floats, place: int, end: int, window: int
    ) -> tuple[int, float, float, float] | None:
        """The authors seen and expected, and their chance without and with the term's own dispersion."""
        scale, totals = self.scale, self.totals
        span = slice(end - totals.origin - window - scale.memory, end - totals.origin)
        places = slice(1, None) if place == EVERYWHERE else slice(place, place + 1)
        counts, authors = counts[places, span], totals.authors[places, span]
        # What another model found or another naming grouped is no baseline for this one. Phrases depend
        # only on which posts could be read.
        readers = (totals.languages if self.is_phrase else totals.readers)[span]
        counts, authors = counts * (readers == readers[-1]), authors * (readers == readers[-1])
        # A community that has just joined has its own ways, which are not news.
        settled = authors[:, : scale.memory - scale.warm_up + 1].any(axis=1)
        counts, authors = counts[settled], authors[settled]
        if authors[:, :-window].any(axis=0).sum() < scale.least_buckets:
            return None
        past, exposed = counts[:, :-window].sum(axis=1), authors[:, :-window].sum(axis=1)
        shape = past.sum() + PRIOR
        # Each community at its own rate, so that a change in their mix is no rise.
        rates = (past + shape / exposed.sum() * _POOLING) / (exposed + _POOLING)
        rates *= shape / (rates @ exposed)
        seen, expected = _sliding(counts.sum(axis=0), window), _sliding(rates @ authors, window)
        level = expected[-1] * max(_cycle(seen, expected, window, cycle) for cycle in scale.cycles)
        if seen[-1] < max(self.sensitivity.floor, LEAST_RATIO * level):
            return None
        dispersion = _dispersion(seen[:-window], expected[:-window])
        plain, dispersed = (
            chance(seen[-1], level, 1 / (1 / shape + d)) for d in (LEAST_DISPERSION, dispersion)
        )
        return int(seen[-1]), float(level), float(plain), float(dispersed)


_POOLING = 50.0  # Authors' worth of the common rate in each community's own.
_STEADYING = 2.0  # Expected authors' worth of doubt about a cycle.


def _sliding(values: Floats, window: int) -> Floats:
    running = np.concatenate([[0.0], values.cumsum()])
    return running[window:] - running[:-window]


def _cycle(seen: Floats, expected: Floats, window: int, cycle: int) -> float:
    """How much higher than usual this point of the cycle has been."""
    if window >= cycle:
        return 1.0
    earlier = slice(-1 - cycle, None, -cycle)
    return max(1.0, (seen[earlier].sum() + _STEADYING) / (expected[earlier].sum() + _STEADYING))


def _dispersion(seen: Floats, expected: Floats) -> float:
    """The variance of the term's rate from window to window, over its square."""
    seen, expected = seen[expected > 1e-12], expected[expected > 1e-12]
    if len(seen) < 2:
        return LEAST_DISPERSION
    # One past event must not blind the detector to the next, so the highest windows are trimmed.
    scaled = (seen - expected) / np.sqrt(expected)
    scaled = np.minimum(scaled, max(np.quantile(scaled, 0.98), 3.0))
    beyond_poisson = ((scaled**2 - 1) * expected).sum()
    return max(LEAST_DISPERSION, float(beyond_poisson / (expected**2).sum()))

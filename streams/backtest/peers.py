"""The usual detectors, written from their published formulas.

Each takes daily counts (terms by days) and the day's totals, and gives a score for each count: higher is
more alarming, and minus infinity never alerts. All need the floor of authors, as Stresswatch does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special, stats

from streams.detection.series import Floats

NEVER = -np.inf


@dataclass(frozen=True)
class Peer:
    """`stock` is its usual threshold, where it has one. Only one that `sums_days` sees a thin trickle."""

    name: str
    score: Callable[[Floats, Floats, int], Floats]
    stock: float | None = None
    sums_days: bool = False


def _trailing(values: Floats, length: int, lag: int = 0) -> Floats:
    """For each day, the sum of the `length` days that end `lag` days before it."""
    days = values.shape[-1]
    running = np.pad(values.cumsum(axis=-1), [*[(0, 0)] * (values.ndim - 1), (length + lag, 0)])
    return running[..., length : length + days] - running[..., :days]


def _moments(counts: Floats, length: int, lag: int) -> tuple[Floats, Floats]:
    mean = _trailing(counts, length, lag) / length
    variance = (_trailing(counts**2, length, lag) - length * mean**2) / (length - 1)
    return mean, np.sqrt(np.maximum(variance, 0))


def _surprise(chance: Floats) -> Floats:
    return -np.log10(np.maximum(chance, 1e-300))


def word_alert(counts: Floats, totals: Floats, floor: int, *, keep_new: bool) -> Floats:
    """ESSENCE: today against days 3 to 30 back, by Fisher's test, or by chi-square for large tables."""
    scores = np.full(counts.shape, NEVER)
    before = _trailing(counts, 28, 3)
    term, day = np.nonzero((counts >= floor) & ((before > 0) | keep_new))
    a, c, today, earlier = counts[term, day], before[term, day], totals[day], _trailing(totals, 28, 3)[day]
    today, earlier = np.maximum(today, a), np.maximum(earlier, c)
    rising = a * earlier > 1.5 * c * today  # No smaller rise comes near any threshold in use.
    term, day = term[rising], day[rising]
    a, c, today, earlier = a[rising], c[rising], today[rising], earlier[rising]
    b, d, everyone = today - a, earlier - c, today + earlier
    fisher = stats.hypergeom.sf(a - 1, everyone, a + c, today)
    statistic = everyone * (a * d - b * c) ** 2 / np.maximum(today * earlier * (a + c) * (b + d), 1)
    scores[term, day] = _surprise(np.where(np.minimum(b, c) < 1000, fisher, stats.chi2.sf(statistic, 1)))
    return scores


def long_word_alert(counts: Floats, totals: Floats, floor: int) -> Floats:
    """The last 1, 7 and 28 days against the 700 before them, by the binomial form of Fisher's test."""
    scores = np.full(counts.shape, NEVER)
    for window in (1, 7, 28):
        seen, before = _trailing(counts, window), _trailing(counts, 700, window)
        now, then = _trailing(totals, window), _trailing(totals, 700, window)
        share = now / np.maximum(now + then, 1)
        term, day = np.nonzero((counts > 0) & (seen >= floor) & (seen > 1.5 * share * (seen + before)))
        chance = special.betainc(seen[term, day], before[term, day] + 1, share[day])
        scores[term, day] = np.maximum(scores[term, day], _surprise(chance))
    return scores


def ears_c2(counts: Floats, totals: Floats, floor: int) -> Floats:
    """Deviations above days 3 to 9 back. Without a least deviation every first sighting would tie."""
    mean, deviation = _moments(counts, 7, 3)
    return np.where(counts >= floor, (counts - mean) / np.maximum(deviation, 0.5), NEVER)


def nssp_ewma(counts: Floats, totals: Floats, floor: int) -> Floats:
    """As in pynssp, with the full baseline of 28 days and a gap of 2."""
    n = 28
    mean, deviation = _moments(counts, n, 3)
    usual, limit = stats.t.ppf([0.975, 0.99], n - 1)
    scores = np.full(counts.shape, NEVER)
    for w in (0.4, 0.9):
        factor = np.sqrt(w / (2 - w) + 1 / n - 2 * (1 - w) ** 3 * (1 - (1 - w) ** n) / n)
        correction = w / usual * (0.1289 - (0.2414 - 0.1826 * (1 - w) ** 4) * np.log(0.5))
        sigma = np.maximum(w / usual * (1 + 0.5 * (1 - w) ** 2), deviation * factor + correction)
        smoothed = counts[:, 0]
        for day in range(counts.shape[1]):
            smoothed = w * counts[:, day] + (1 - w) * smoothed
            statistic = (smoothed - mean[:, day]) / sigma[:, day]
            smoothed = mean[:, day] + np.clip(statistic, -limit, limit) * sigma[:, day]
            scores[:, day] = np.maximum(scores[:, day], statistic)
    return np.where(counts >= floor, scores, NEVER)


def signitrend(counts: Floats, totals: Floats, floor: int, *, half_life: float, bias: float) -> Floats:
    """On each term's share of the day. `bias` is in authors of an average day."""
    shares = counts / np.maximum(totals, 1)
    beta = bias / totals[totals > 0].mean()
    alpha = 1 - 0.5 ** (1 / half_life)
    mean, variance = shares[:, 0].copy(), shares[:, 0] ** 2
    scores = np.full(counts.shape, NEVER)
    for seen, day in enumerate(np.flatnonzero(totals), 1):
        difference = shares[:, day] - mean
        scores[:, day] = difference / (np.sqrt(variance) + beta)
        rate = max(alpha, 1 / seen)
        mean += rate * difference
        variance = (1 - rate) * (variance + rate * difference**2)
    return np.where(counts >= floor, scores, NEVER)


def first_seen(counts: Floats, totals: Floats, floor: int) -> Floats:
    """ElastAlert's new term: unseen for 30 days. Its one dial is the authors that the first day needs."""
    return np.where((counts >= floor) & (_trailing(counts, 30, 1) == 0), counts, NEVER)


PEERS = (
    Peer("word alert", partial(word_alert, keep_new=False), stock=3),
    Peer("word alert, new terms kept", partial(word_alert, keep_new=True), stock=3),
    Peer("word alert, long memory", long_word_alert, stock=6, sums_days=True),
    Peer("EARS C2", ears_c2, stock=3.09),
    Peer("NSSP EWMA", nssp_ewma, stock=float(stats.t.ppf(0.99, 27))),
    Peer("SigniTrend, 14 days", partial(signitrend, half_life=14, bias=1)),
    Peer("SigniTrend, 90 days", partial(signitrend, half_life=90, bias=0.5)),
    Peer("first seen in 30 days", first_seen, stock=1),
)

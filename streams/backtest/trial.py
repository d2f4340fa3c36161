"""Running the detectors over the stored stream, and over each planting in turn."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d
from tqdm import tqdm

from streams import reading
from streams.backtest import plantings
from streams.backtest.overlay import Overlay
from streams.backtest.peers import NEVER, PEERS, Peer
from streams.backtest.plantings import Planting
from streams.detection.alerting import Alerter
from streams.detection.closing import find_alerts
from streams.detection.history import History
from streams.detection.rises import Sensitivity, find_rises
from streams.detection.scales import DAILY
from streams.detection.series import BUCKET, SHORT, TERM, Floats, Ints
from streams.errors import InputError
from streams.naming import Namer
from streams.reading import Tagger
from streams.words import read_phrases
from warehouse.counts import DAY
from warehouse.records import Tagged
from warehouse.store import Store

OURS = "Stresswatch"
HORIZON = 35  # Days that a detector has to flag a planting.
COOL_DOWN = 28  # Days for which a peer's term stays quiet after alerting.
_TERMS_AT_ONCE = 1500
_DETERMINER = re.compile(r"\b(?:my|the|this) $", re.IGNORECASE)


@dataclass(frozen=True)
class Result:
    """One detector's delay in days for each planting, None for a miss. Day 0 is that of the first post."""

    detector: str
    false_alerts_per_year: float
    stock_alerts_per_year: float | None
    delays: list[int | None]


class Trial:
    """The period is the stored one, less its first year or third, in which the detectors only learn."""

    def __init__(self, store: Store, tagger: Tagger, sensitivity: Sensitivity) -> None:
        self._history, self._namer = History(store), Namer()
        self._tagger, self._sensitivity = tagger, sensitivity
        self.end = int(store.progress().get("closed", 0)) // DAY
        rows = self._history.totals(DAILY, 0, self.end)
        days = sorted({bucket for _, bucket, _, _ in rows})
        if len(days) < 3 * HORIZON:
            raise InputError(
                f"A backtest needs {3 * HORIZON} days with posts, and the store has {len(days)}."
            )
        self._origin, self.start = days[0], days[min(365, len(days) // 3)]
        self._totals = np.bincount(
            [row[1] - days[0] for row in rows], [row[2] for row in rows], self.end - days[0]
        ).astype(float)
        self._years = np.count_nonzero(self._totals[self.start - days[0] :]) / 365
        self.starts = [day for day in days if self.start <= day <= self.end - HORIZON]

    def run(self, planned: Sequence[Planting], chooser: random.Random) -> list[Result]:
        """Every peer's threshold is the lowest at which it raises no more false alerts than Stresswatch."""
        unplanted = find_alerts(self._history, self._namer, self._sensitivity, self.end * DAY)
        false = sum(
            alert.kind != "seasonal" and alert.time > DAILY.time(self.start) for alert in unplanted.alerts
        )
        frames = self._frames()
        delays, planted = [], []
        for planting in tqdm(planned, "plantings", leave=False, disable=None):
            posts = self._read(planting, frames, chooser)
            phrases = {phrase for wording in planting.wordings for phrase in read_phrases(wording, []).all}
            overlay = Overlay(self._history, posts, phrases, self._stressors(posts, phrases))
            delays.append(self._delay(planting, overlay, unplanted))
            span = (DAILY, self._origin, planting.start + HORIZON)
            extra = np.bincount(
                np.add(planting.days, planting.start - self._origin), minlength=len(self._totals)
            )
            planted.append((self._dense(overlay.phrases(*span, phrases)), self._totals + extra))
        results = [Result(OURS, false / self._years, None, delays)]
        for peer, crossings in zip(PEERS, self._unplanted_scores(), strict=True):
            ladder = _Ladder(crossings)
            threshold = ladder.lowest_threshold(false)
            found = [
                self._peer_delay(peer, threshold, p, *data) for p, data in zip(planned, planted, strict=True)
            ]
            stock = None if peer.stock is None else ladder.alerts(peer.stock) / self._years
            results.append(Result(peer.name, ladder.alerts(threshold) / self._years, stock, found))
        return results

    def _frames(self) -> list[tuple[str, str]]:
        """The rest of the sentence around stored spans such as "my job"."""
        rows = self._history.store.rows(
            "SELECT text, starts[1], ends[1] FROM post_texts FINAL WHERE counted AND notEmpty(starts)"
            " AND countSubstrings(wordings[1], ' ') = 0 ORDER BY cityHash64(id) LIMIT 4000"
        )
        frames = []
        for text, start, end in rows:
            before, after = re.split(r"[.!?\n] ?", text[:start])[-1], re.split(r"[.!?\n]", text[end:])[0]
            if (found := _DETERMINER.search(before)) and len(before + after) < 300:
                frames.append((before[: found.start()], f"{after}."))
        return frames if len(frames) >= 200 else []

    def _read(
        self, planting: Planting, frames: list[tuple[str, str]], chooser: random.Random
    ) -> list[Tagged]:
        """Planted posts are the only ones that go through the model."""
        sql = "SELECT community FROM total_counts WHERE step = 86400 AND bucket = {day:Int32} ORDER BY 1"
        posts = plantings.write(
            planting, self._history.store.column(sql, day=planting.start), frames, chooser
        )
        return [
            reading.tagged(post, read, reading.mentions(post.text, read, self._namer, {}), "", clinical=False)
            for post, read in zip(posts, self._tagger.tag([post.text for post in posts]), strict=True)
        ]

    def _stressors(self, posts: Sequence[Tagged], phrases: set[int]) -> set[int]:
        """Those of the spans that hold a planted wording. Others are not the planting's to be credited."""
        mentions = (mention for post in posts for mention in post.mentions)
        own = (m for m in mentions if not phrases.isdisjoint(read_phrases(m.wording, []).all))
        return {self._history.catalogue.head(mention.stressor) for mention in own}

    def _delay(self, planting: Planting, overlay: Overlay, unplanted: Alerter) -> int | None:
        """A planting that is taken for seasonal, or swallowed by an open alert, is missed."""
        start = DAILY.time(planting.start)
        alerter = Alerter(overlay, self._namer, self._sensitivity)
        alerter.resume(unplanted.alerts, (signal for signal in unplanted.signals if signal.time <= start))
        alerter.take(find_rises(overlay, DAILY, planting.start, planting.start + HORIZON, self._sensitivity))
        return next(
            ((alert.time - start).days - 1 for alert in alerter.alerts if alert.kind != "seasonal"), None
        )

    def _peer_delay(
        self, peer: Peer, threshold: float, planting: Planting, counts: Floats, totals: Floats
    ) -> int | None:
        first = planting.start - self._origin
        span = slice(max(0, first - DAILY.memory), first + HORIZON)
        flagged = (
            peer.score(counts[:, span], totals[span], self._sensitivity.floor)[:, -HORIZON:] >= threshold
        ).any(axis=0)
        return int(flagged.argmax()) if flagged.any() else None

    def _dense(self, counts: Ints) -> Floats:
        terms, rows = np.unique(counts[:, TERM], return_inverse=True)
        dense = np.zeros((len(terms), len(self._totals)))
        np.add.at(dense, (rows, counts[:, BUCKET] - self._origin), counts[:, SHORT])
        return dense

    def _unplanted_scores(self) -> Iterator[Floats]:
        """For each peer, the day, the score and the term's best earlier score, where the score beats it."""
        floor = self._sensitivity.floor
        terms = self._history.store.column(
            "SELECT DISTINCT term FROM (SELECT term, sum(sum(short)) OVER (PARTITION BY term ORDER BY bucket"
            " RANGE BETWEEN 27 PRECEDING AND CURRENT ROW) AS authors"
            " FROM phrase_counts WHERE step = 86400 AND term IN"
            f" (SELECT term FROM phrase_counts GROUP BY term HAVING sum(short) >= {floor})"
            f" GROUP BY term, bucket) WHERE authors >= {floor} ORDER BY term"
        )
        found: list[list[Floats]] = [[] for _ in PEERS]
        for at in tqdm(range(0, len(terms), _TERMS_AT_ONCE), "peers", leave=False, disable=None):
            counts = self._dense(
                self._history.phrases(DAILY, self._origin, self.end, terms[at : at + _TERMS_AT_ONCE])
            )
            for peer, its in zip(PEERS, found, strict=True):
                scores = peer.score(
                    counts if peer.sums_days else counts[counts.max(axis=1) >= floor], self._totals, floor
                )
                before = maximum_filter1d(
                    scores, COOL_DOWN, origin=(COOL_DOWN - 1) // 2, mode="constant", cval=NEVER
                )
                before = np.pad(before, ((0, 0), (1, 0)), constant_values=NEVER)[:, :-1]
                term, day = np.nonzero(scores > before)
                its.append(
                    np.stack([day + self._origin, scores[term, day], before[term, day]])[
                        :, day + self._origin >= self.start
                    ]
                )
        for its in found:
            yield np.concatenate([np.empty((3, 0)), *its], axis=1)


class _Ladder:
    """A peer's false alerts at any threshold.

    A term alerts when it crosses the threshold after `COOL_DOWN` days below it, and all the terms of one
    day make one alert. Both favour the peers, which have no such rules.
    """

    def __init__(self, crossings: Floats) -> None:
        self._days, self._scores, self._before = crossings

    def alerts(self, threshold: float) -> int:
        return len(np.unique(self._days[(self._scores >= threshold) & (self._before < threshold)]))

    def lowest_threshold(self, most: int) -> float:
        """Just above the first score, from the top, that would raise too many."""
        for score in np.unique(self._scores)[::-1]:
            if self.alerts(score) > most:
                return float(np.nextafter(score, np.inf))
        return float(np.finfo(float).min)

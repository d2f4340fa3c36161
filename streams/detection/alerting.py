"""Turning rises into alerts: one event, one alert, whatever its wordings and communities."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from streams.detection.evidence import Evidence, read_evidence
from streams.detection.history import History, Witness
from streams.detection.past import Past
from streams.detection.rises import Rise, Sensitivity
from streams.detection.scales import DAILY
from streams.detection.series import SHORT
from streams.naming import Namer, Stressor
from streams.words import phrase_id
from warehouse.counts import HOUR
from warehouse.records import Alert, Signal

# How long an alert stays open after its last signal.
QUIET = {"new": timedelta(days=42), "surge": timedelta(days=14), "seasonal": timedelta(days=14)}
LONGEST_WINDOW = timedelta(days=max(DAILY.windows))
# An alert older than this when it is found is history, and pages nobody.
LIVE = timedelta(hours=48)
# A term is new if a window has this many times the authors that four weeks used to.
UNFAMILIAR = 5
# One wording of a known stressor must be this much less likely, as the stressor is watched as a whole too.
ONE_WORDING = 10
# The share of a rise's authors, beyond chance, who must also name an alert for the rise to join it. It is
# lower between an unfamiliar term and a new stressor, which goes by many names at first.
SHARED = 0.5
SHARED_WITH_NEW = 0.25
YOUNG = timedelta(days=60)


class _Finding(NamedTuple):
    """A rise that its posts bear out. `stressor` is what an alert for it would be called."""

    rise: Rise
    evidence: Evidence
    past: Past
    is_new: bool
    stressor: Stressor


@dataclass
class _Event:
    """An alert and all that it has gathered."""

    alert: Alert
    last: datetime
    until: datetime
    terms: set[int] = field(default_factory=set)
    core: set[int] = field(default_factory=set)
    words: set[str] = field(default_factory=set)

    def take(self, signal: Signal) -> None:
        self.last, self.until = max(self.last, signal.time), max(self.until, signal.until)
        self.terms.add(signal.term)
        if signal.is_core:
            self.core.add(signal.term)
            self.words.update(signal.wordings)


class Alerter:
    """Takes rises in order of time, and collects the `alerts` and `signals` that they make."""

    def __init__(
        self, history: History, namer: Namer, sensitivity: Sensitivity, now: datetime | None = None
    ) -> None:
        self._history = history
        self._namer = namer
        self._sensitivity = sensitivity
        self._now = now
        self._events: dict[str, _Event] = {}
        self.alerts: list[Alert] = []
        self.signals: list[Signal] = []

    def resume(self, alerts: Iterable[Alert], signals: Iterable[Signal]) -> None:
        """Starts from stored alerts, so that what they cover is not raised again."""
        by_id = {alert.id: alert for alert in alerts}
        for signal in signals:
            event = self._events.setdefault(
                signal.alert, _Event(by_id[signal.alert], signal.time, signal.until)
            )
            event.take(signal)

    def take(self, rises: Iterable[Rise]) -> None:
        for time, together in groupby(sorted(rises, key=_end), key=_end):
            self._events = {key: e for key, e in self._events.items() if e.until >= time - LONGEST_WINDOW}
            strongest: dict[int, Rise] = {}
            for rise in sorted(together, key=_strength):
                strongest.setdefault(rise.term, rise)
            # Of the terms of one event, that with the most authors names it.
            ranked = sorted(strongest.values(), key=lambda r: (round(r.expected) - r.authors, r.is_phrase))
            waiting = [finding for rise in ranked if (finding := self._examine(rise))]
            raised = len(self.alerts)
            while waiting:
                # One wording that joins an alert may be what links the next to it.
                left = [finding for finding in waiting if not self._join(finding, self.alerts[raised:])]
                if len(left) == len(waiting):
                    self._raise(left.pop(0))
                waiting = left

    def _near(self, rise: Rise) -> list[_Event]:
        """The alerts that are open or that the window overlaps. After a rewind, one may be yet to come."""
        start, end = rise.scale.time(rise.end - rise.window), _end(rise)
        return [
            event
            for event in self._events.values()
            if (event.until >= end or event.last > start) and event.alert.time <= end + LONGEST_WINDOW
        ]

    def _examine(self, rise: Rise) -> _Finding | None:
        """None where an alert already has the term, or the rise is nothing to tell of."""
        if event := next((event for event in self._near(rise) if rise.term in event.terms), None):
            self._signal(event, rise.term, _end(rise))
            return None
        evidence = read_evidence(self._history, self._namer, rise, self._sensitivity.floor)
        if evidence is None:
            return None
        stressor = evidence.stressor
        if (entry := self._history.catalogue.entries.get(stressor.id)) and entry.muted:
            return None
        past = Past(self._history, rise, rise.term, is_phrase=rise.is_phrase)
        authors, monthly = past.earlier()
        is_new = authors < self._sensitivity.floor or monthly < rise.authors / UNFAMILIAR
        if not stressor.built_in:
            return _Finding(rise, evidence, past, is_new, stressor)
        if not rise.is_phrase:
            return _Finding(rise, evidence, past, authors == 0, stressor)
        own = replace(Stressor.called(evidence.wordings[0]), category=stressor.category)
        if authors == 0 and " " in own.name and not own.built_in:
            # Two familiar words never before together are not forced into the stressor that they resemble.
            return _Finding(rise, evidence, past, True, own)
        agreed = 2 * sum(stressor.id in witness.stressors for witness in evidence.witnesses) >= len(
            evidence.witnesses
        )
        rise = rise._replace(excess=rise.excess * ONE_WORDING)
        return _Finding(rise, evidence, past, False, stressor if agreed else own)

    def _join(self, finding: _Finding, just_raised: list[Alert]) -> bool:
        rise, evidence = finding.rise, finding.evidence
        event = next((event for event in self._near(rise) if self._belongs(finding, event)), None)
        if event is None:
            return False
        is_core = evidence.stressor.id == event.alert.stressor_id or (
            finding.is_new and event.alert.kind == "new"
        )
        self._signal(event, rise.term, _end(rise), evidence, is_core=is_core)
        if event.alert in just_raised:
            event.alert.phrases.extend(w for w in evidence.wordings if w not in event.alert.phrases)
        return True

    def _raise(self, finding: _Finding) -> None:
        rise, evidence, past, is_new, stressor = finding
        seasonal, time = past.is_seasonal(), _end(rise)
        if not seasonal and rise.excess > self._sensitivity.false_alerts_per_year:
            return
        first_day = evidence.witnesses[0].time.replace(hour=0, minute=0, second=0, microsecond=0)
        alert = Alert(
            id=xxh3_64_hexdigest(f"{stressor.id} {time.isoformat()}".encode()),
            time=time,
            kind="seasonal" if seasonal else "new" if is_new else "surge",
            stressor=stressor.name,
            phrases=list(evidence.wordings),
            community=evidence.home,
            authors=rise.authors,
            expected=float(f"{rise.expected:.3g}"),
            stressor_id=stressor.id,
            category=stressor.category,
            window_hours=rise.window * rise.scale.step // HOUR,
            first_seen=past.first_seen() or first_day,
            live=self._now is not None and self._now - time <= LIVE,
        )
        self.alerts.append(alert)
        self._events[alert.id] = event = _Event(alert, time, time)
        self._signal(event, rise.term, time, evidence, is_core=True)

    def _belongs(self, finding: _Finding, event: _Event) -> bool:
        evidence = finding.evidence
        if {evidence.stressor.id, finding.stressor.id} & {event.alert.stressor_id, *event.core}:
            return True
        both_new = finding.is_new and event.alert.kind == "new"
        if both_new and any(_alike(evidence.wordings[0], known) for known in event.words):
            return True
        if event.alert.kind == "seasonal" and finding.is_new and not finding.past.is_seasonal():
            return False  # Joining would hide it where nobody is paged.
        core = event.core | {phrase_id(wording) for wording in event.words}
        shared = sum(_names(witness, core) for witness in evidence.witnesses) / len(evidence.witnesses)
        if shared < SHARED_WITH_NEW:
            return False
        usual = self._share(finding.rise, core)
        young = both_new and _end(finding.rise) - event.alert.time <= YOUNG
        return shared - usual >= (SHARED_WITH_NEW if young else SHARED) * (1 - usual)

    def _share(self, rise: Rise, terms: set[int]) -> float:
        """About the share of all authors in the rise's window who used any of these terms."""
        history, span = self._history, (rise.scale, rise.end - rise.window, rise.end)
        uses = max(read(*span, terms)[:, SHORT].sum() for read in (history.phrases, history.stressors))
        return min(0.9, uses / sum(row[2] for row in history.totals(*span)))

    def _signal(
        self,
        event: _Event,
        term: int,
        time: datetime,
        evidence: Evidence | None = None,
        *,
        is_core: bool = False,
    ) -> None:
        """A long window still sees an event that is over, and must not reopen it."""
        if event.until < time or (evidence is None and time <= event.last and term in event.terms):
            return
        # Only the event's own terms keep it open: a stressor that came with it may outlast it.
        until = time + QUIET[event.alert.kind] if is_core or term in event.core else event.until
        wordings, communities = (evidence.wordings, evidence.communities) if evidence else ([], [])
        signal = Signal(event.alert.id, time, until, term, is_core, wordings, communities)
        event.take(signal)
        self.signals.append(signal)


def _end(rise: Rise) -> datetime:
    return rise.scale.time(rise.end)


def _strength(rise: Rise) -> tuple[float, int, int, int, int]:
    return rise.excess, rise.scale.step, rise.window, rise.term, rise.community or 0


def _names(witness: Witness, terms: set[int]) -> bool:
    return not (terms.isdisjoint(witness.phrases) and terms.isdisjoint(witness.stressors))


def _alike(first: str, second: str) -> bool:
    """Whether one wording is the other, or part of it, spaces aside."""
    shorter, longer = sorted((first.replace(" ", ""), second.replace(" ", "")), key=len)
    return len(shorter) >= 5 and shorter in longer

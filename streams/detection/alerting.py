"""Turning rises into alerts: one event, one alert, whatever its wordings and communities."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby

from xxhash import xxh3_64_hexdigest

from streams.detection.evidence import Evidence, read_evidence
from streams.detection.history import History, Witness
from streams.detection.past import Past
from streams.detection.rises import Rise, Sensitivity
from streams.detection.scales import DAILY
from streams.detection.series import SHORT
from streams.naming import Namer
from streams.words import phrase_id
from warehouse.records import Alert, Signal

# How long an alert stays open after its last signal.
QUIET = {"new": timedelta(days=42), "surge": timedelta(days=14), "seasonal": timedelta(days=14)}
LONGEST_WINDOW = timedelta(days=max(DAILY.windows))
LIVE = timedelta(hours=48)  # An alert older than this when it is found is history, and pages nobody.
SHARED = 0.5  # The share of a rise's authors, beyond chance, who must also name an alert for it to join,
SHARED_WITH_NEW = (
    0.25  # and the same for an unfamiliar term and a new stressor, which has many names at first.
)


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
            raised = len(self.alerts)
            # The term with the most authors names the event, and the others join it.
            for rise in sorted(
                strongest.values(), key=lambda r: (-(r.authors - r.expected) // 1, r.is_phrase, _strength(r))
            ):
                self._judge(rise, time, self.alerts[raised:])

    def _judge(self, rise: Rise, time: datetime, just_raised: list[Alert]) -> None:
        start = rise.scale.time(rise.end - rise.window)
        # An alert that outlived a rewind may be later than the rise that now finds the same event.
        near = [
            event
            for event in self._events.values()
            if (event.until >= time or event.last > start) and event.alert.time <= time + LONGEST_WINDOW
        ]
        if event := next((event for event in near if rise.term in event.terms), None):
            self._signal(event, rise.term, time)
            return
        evidence = read_evidence(self._history, self._namer, rise, self._sensitivity.floor)
        if evidence is None:
            return
        stressor = evidence.stressor
        if (entry := self._history.catalogue.entries.get(stressor.id)) and entry.muted:
            return
        past = Past(self._history, rise, rise.term, is_phrase=rise.is_phrase)
        is_new = self._is_new(rise, evidence, past)
        for event in near:
            if self._belongs(rise, evidence, event, is_new=is_new):
                is_core = stressor.id == event.alert.stressor_id or (is_new and event.alert.kind == "new")
                self._signal(event, rise.term, time, evidence, is_core=is_core)
                if event.alert in just_raised:
                    event.alert.phrases.extend(w for w in evidence.wordings if w not in event.alert.phrases)
                return
        seasonal = past.is_seasonal()
        if not seasonal and rise.excess > self._sensitivity.false_alerts_per_year:
            return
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
            window_hours=(time - start) // timedelta(hours=1),
            first_seen=past.first_seen()
            or evidence.witnesses[0].time.replace(hour=0, minute=0, second=0, microsecond=0),
            live=self._now is not None and self._now - time <= LIVE,
        )
        self.alerts.append(alert)
        self._events[alert.id] = event = _Event(alert, time, time)
        self._signal(event, rise.term, time, evidence, is_core=True)

    def _is_new(self, rise: Rise, evidence: Evidence, past: Past) -> bool:
        stressor = evidence.stressor
        if rise.is_phrase and stressor.built_in:  # A fresh wording of a familiar stressor is not a new one.
            past = Past(self._history, rise, stressor.id, is_phrase=False)
        authors, monthly = past.earlier()
        return authors < self._sensitivity.floor or (not stressor.built_in and monthly < rise.authors / 5)

    def _belongs(self, rise: Rise, evidence: Evidence, event: _Event, *, is_new: bool) -> bool:
        if evidence.stressor.id == event.alert.stressor_id or evidence.stressor.id in event.core:
            return True
        both_new = is_new and event.alert.kind == "new"
        if both_new and any(
            _alike(wording, known) for wording in evidence.wordings[:1] for known in event.words
        ):
            return True
        if event.alert.kind == "seasonal" and is_new:  # Joining would hide it where nobody is paged.
            return False
        core = event.core | {phrase_id(wording) for wording in event.words}
        shared = sum(_names(witness, core) for witness in evidence.witnesses) / len(evidence.witnesses)
        if shared < SHARED_WITH_NEW:
            return False
        usual = self._share(rise, event.core)
        return shared - usual >= (SHARED_WITH_NEW if both_new else SHARED) * (1 - usual)

    def _share(self, rise: Rise, terms: set[int]) -> float:
        """The share of all authors in the rise's window who used the commonest of these terms."""
        history, span = self._history, (rise.scale, rise.end - rise.window, rise.end)
        uses: dict[int, int] = {}
        for counts in (history.phrases(*span, terms), history.stressors(*span, terms)):
            for term, authors in counts[:, [0, SHORT]].tolist():
                uses[term] = uses.get(term, 0) + authors
        return min(0.9, max(uses.values(), default=0) / sum(row[2] for row in history.totals(*span)))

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

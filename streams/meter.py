"""Measuring the pipeline: for Prometheus, and in the store for the view `pipeline_stats`."""

import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from warehouse import metrics
from warehouse.metrics import STAGES, Metric
from warehouse.store import Store

_BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 1.5, 2, 5, 10, 30, 60, 300, 3600)
_DRIFT = """
WITH days AS (
    SELECT time, category, posts FROM trends
    WHERE step = 86400 AND measure = 'posts' AND community = '*' AND category != '*' AND time <= now()
), (SELECT max(time) FROM days) AS latest
SELECT if(sum(recent) * sum(earlier) = 0, 0, arraySum(arrayMap(
    (a, b) -> abs(a / sum(recent) - b / sum(earlier)), groupArray(recent), groupArray(earlier))) / 2)
FROM (
    SELECT sumIf(posts, time > latest - INTERVAL 7 DAY) AS recent, sum(posts) - recent AS earlier
    FROM days WHERE time > latest - INTERVAL 35 DAY GROUP BY category
)"""


class Meter:
    """Holds every metric of `warehouse.metrics`, and the sums of the interval under way."""

    def __init__(self, store: Store) -> None:
        self.registry = CollectorRegistry()
        self._store = store
        self._series = {metric: self._register(metric) for metric in metrics.METRICS}
        self._lock = threading.Lock()
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._since = time.monotonic()
        self._unsaved: list[dict[str, Any]] = []
        self._lag = 0
        self._model = ""

    def set(self, metric: Metric, value: float) -> None:
        self._series[metric].set(value)
        if metric is metrics.LAG:
            self._lag = int(value)

    def serving(self, model: str) -> None:
        if model != self._model:
            self._series[metrics.MODEL].clear()
            self._series[metrics.MODEL].labels(model).set(1)
            self._model = model

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except Exception:
            self._series[metrics.RETRIES].labels(stage).inc()
            self._add({"retries": 1})
            raise
        seconds = time.monotonic() - started
        self._series[metrics.STAGE_SECONDS].labels(stage).observe(seconds)
        self._add({stage: 1, f"{stage}_seconds": seconds})

    def count(self, outcomes: Mapping[str, int]) -> None:
        """Takes a batch's counts, under the names of `streams.stages.Tally`."""
        for outcome in metrics.RECORDS.values:
            self._series[metrics.RECORDS].labels(outcome).inc(outcomes[outcome])
        self._series[metrics.MENTIONS].inc(outcomes["mentions"])
        posts = sum(outcomes[outcome] for outcome in ("stored", "replaced", "unchanged"))
        self._add({"posts": posts, "rejects": outcomes["rejected"]})

    def waited(self, seconds: Sequence[float]) -> None:
        """Takes how long each record of a batch waited to be stored."""
        for wait in seconds:
            self._series[metrics.LATENCY].observe(max(wait, 0))
        with self._lock:
            self._sums["lag_seconds"] = max([self._sums["lag_seconds"], *seconds])

    def end_interval(self) -> None:
        with self._lock:
            sums, self._sums = self._sums, defaultdict(float)
            since, self._since = self._since, time.monotonic()
        row = {
            "time": datetime.now(UTC),
            "worker": f"{socket.gethostname()}-{os.getpid()}",
            "seconds": self._since - since,
            "lag_messages": self._lag,
            "lag_seconds": sums["lag_seconds"],
            **{name: int(sums[name]) for name in ("posts", "rejects", "retries")},
            **{f"{stage}_seconds": sums[f"{stage}_seconds"] / max(sums[stage], 1) for stage in STAGES},
        }
        self._unsaved.append(row)
        self._store.insert("worker_intervals", self._unsaved)
        self._unsaved = []

    def survey(self) -> None:
        """Reads the alerts, the trainer's state and the drift from the store."""
        column = self._store.column
        open_alerts = column("SELECT count() FROM alerts WHERE state IN ('open', 'acknowledged')")
        self.set(metrics.OPEN_ALERTS, open_alerts[0])
        states = column("SELECT state FROM training_requests ORDER BY finished NULLS FIRST")
        for state in metrics.TRAINING_REQUESTS.values:
            self._series[metrics.TRAINING_REQUESTS].labels(state).set(states.count(state))
        self.set(metrics.TRAINING_FAILED, states[-1:] == ["failed"])
        self.set(metrics.DRIFT, column(_DRIFT)[0])

    def _add(self, amounts: Mapping[str, float]) -> None:
        with self._lock:
            for name, amount in amounts.items():
                self._sums[name] += amount

    def _register(self, metric: Metric) -> Any:
        described = (metric.name, metric.help, [metric.label] if metric.label else [])
        series: Counter | Gauge | Histogram
        if metric.kind == "histogram":
            series = Histogram(*described, registry=self.registry, buckets=_BUCKETS)
        else:
            series = (Counter if metric.kind == "counter" else Gauge)(*described, registry=self.registry)
        for value in metric.values:
            series.labels(value)
        return series

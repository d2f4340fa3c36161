"""Closing windows: counting what has changed, and judging the windows that event time has passed."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from streams.detection.alerting import LONGEST_WINDOW, Alerter
from streams.detection.history import History
from streams.detection.rises import Rise, Sensitivity, find_rises
from streams.detection.scales import DAILY, HOURLY, SCALES
from streams.naming import Namer
from warehouse import alerts, counts
from warehouse.catalogue import Catalogue
from warehouse.counts import DAY, HOUR
from warehouse.records import Entry
from warehouse.store import Store

LATENESS = timedelta(minutes=2)  # How long a window waits for stragglers while posts are still coming.
SHORT_REWIND = 2 * DAY  # How far back late posts reopen windows at once. Older ones wait for the run's end.
END_OF_TIME = int(datetime(2200, 1, 1, tzinfo=UTC).timestamp())
BLOCK_DAYS = 128  # Days judged at once, which bounds the memory.
BLOCK_AUTHORS = 20_000


def close_windows(
    store: Store,
    namer: Namer,
    sensitivity: Sensitivity,
    now: datetime,
    *,
    final: bool,
    watermark: datetime | None = None,
) -> None:
    """Brings counts and alerts up to date with the stored posts. `final` says that the input has ended.

    No window closes that ends after the `watermark`, if there is one. Progress is saved last, and every
    step can be repeated, so a crash anywhere changes nothing.
    """
    with store.writing():
        closed = int(store.progress().get("closed", 0))
        # A post dated in the future is kept, but does not move the clock.
        sql = "SELECT max(time) FROM post_readings WHERE time <= {now:DateTime64(3, 'UTC')}"
        latest = store.column(sql, now=now)[0] - (timedelta() if final else LATENESS)
        latest = min(latest, watermark or latest)
        horizon = max(closed, int(latest.timestamp()) // HOUR * HOUR)
        if horizon == closed and not final:
            return
        owed = count_changes(store, sensitivity.floor, now, END_OF_TIME if final else horizon)
        start = min(closed, max(owed, _expired_until(store, now), 0 if final else closed - SHORT_REWIND))
        if start < horizon:
            _judge(store, namer, sensitivity, now, start, horizon)
        store.save_progress({"closed": horizon, "owed": horizon if final or start <= owed else owed})


def count_changes(store: Store, floor: int, now: datetime, horizon: int = END_OF_TIME) -> int:
    """Counts the changed buckets that end by `horizon`. Counting one that is still filling would mean
    deleting its counts again, which is slow.

    Returns the earliest moment whose windows have not been judged on all their posts.
    """
    progress, stamp = store.progress(), store.stamp()
    owed = int(progress.get("owed", 0))
    for scale in SCALES:
        name, end = f"counted {scale.step}", horizon // scale.step
        since, uncounted = map(int, progress.get(name, "0 0").split())
        changed = counts.changed_buckets(store, scale.step, since, uncounted)
        if changed and changed[0] < end:
            if scale is HOURLY and changed[0] * HOUR < owed:
                owed = changed[0] * HOUR
                store.save_progress({"owed": owed})
            counts.recount(store, scale.step, changed, end, now.date())
            if scale is DAILY:
                Catalogue(store).name_founded(floor)
            store.save_progress({name: f"{stamp} {end}"})
    return owed


def _expired_until(store: Store, now: datetime) -> int:
    """Where the posts have expired an alert could not be explained again, so no rewind goes there."""
    sql = "SELECT max((toInt64(bucket) + 1) * step) FROM total_counts WHERE expires <= {today:Date}"
    return store.column(
        sql + " AND (toInt64(bucket) + 1) * step <= {now:Int64}", today=now.date(), now=int(now.timestamp())
    )[0]


def _judge(store: Store, namer: Namer, sensitivity: Sensitivity, now: datetime, start: int, end: int) -> None:
    since = datetime.fromtimestamp(start, UTC)
    alerts.withdraw_after(store, since)
    history = History(store)
    alerter = Alerter(history, namer, sensitivity, now)
    alerter.resume(alerts.list_alerts(store), alerts.signals_since(store, since - LONGEST_WINDOW))
    for rises in _rises_between(history, sensitivity, start, end):
        alerter.take(rises)
    history.catalogue.add(
        Entry(alert.stressor_id, alert.stressor, alert.category) for alert in alerter.alerts
    )
    alerts.save(store, alerter.alerts, alerter.signals)


def find_alerts(history: History, namer: Namer, sensitivity: Sensitivity, end: int) -> Alerter:
    """What all the stored counts up to `end` would raise. Nothing is written."""
    alerter = Alerter(history, namer, sensitivity)
    for rises in _rises_between(history, sensitivity, 0, end):
        alerter.take(rises)
    return alerter


def _rises_between(history: History, sensitivity: Sensitivity, start: int, end: int) -> Iterator[list[Rise]]:
    """The rises in the windows that end after `start` and by `end`, in seconds, a block of time at once."""
    days = sorted(
        (bucket, authors) for _, bucket, authors, _ in history.totals(DAILY, start // DAY, end // DAY)
    )
    edges, room = [start], BLOCK_AUTHORS
    for day, authors in days:
        if (room < 0 or day * DAY - edges[-1] > BLOCK_DAYS * DAY) and day * DAY > edges[-1]:
            edges.append(day * DAY)
            room = BLOCK_AUTHORS
        room -= authors
    for first, last in zip(edges, [*edges[1:], end], strict=True):
        # Past the block's last day with posts there is nothing to find, unless it is the unfinished one.
        last = min(last, first + (BLOCK_DAYS + 2) * DAY)
        yield [
            rise
            for scale in SCALES
            if first // scale.step < last // scale.step
            for rise in find_rises(history, scale, first // scale.step, last // scale.step, sensitivity)
        ]

"""Alerts in the store: raising, listing, deciding and withdrawing them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import to_builtins
from msgspec.structs import asdict

from warehouse.errors import StoreError
from warehouse.records import Alert, Signal
from warehouse.store import Store

_AS_RAISED = Alert.__struct_fields__[: Alert.__struct_fields__.index("live") + 1]


def list_alerts(store: Store) -> list[Alert]:
    """All alerts, oldest first."""
    names = Alert.__struct_fields__
    rows = store.rows(f"SELECT {', '.join(names)} FROM alerts ORDER BY time, id")
    return [Alert(**dict(zip(names, row, strict=True))) for row in rows]


def signals_since(store: Store, start: datetime) -> list[Signal]:
    """Every signal of the alerts that were still open at `start`, or were raised later."""
    rows = store.rows(
        f"SELECT {', '.join(Signal.__struct_fields__)} FROM alert_signals FINAL"
        " WHERE alert IN (SELECT alert FROM alert_signals WHERE until >= {start:DateTime64(3, 'UTC')})"
        " AND alert IN (SELECT id FROM alerts_raised) ORDER BY time, term",
        start=start,
    )
    return [Signal(*row) for row in rows]


def save(store: Store, alerts: Sequence[Alert], signals: Sequence[Signal]) -> None:
    """Signals go first, so that no alert is ever seen without them."""
    store.insert("alert_signals", [asdict(signal) for signal in signals])
    store.insert("alerts_raised", [{name: getattr(alert, name) for name in _AS_RAISED} for alert in alerts])


def withdraw_after(store: Store, time: datetime) -> None:
    """Takes back what was found after `time`, so that it can be found again from fuller counts.

    An alert that was live, or that someone has decided on, has been seen and stays.
    """
    seen = "SELECT id FROM alerts_raised WHERE live UNION ALL SELECT alert FROM alert_states"
    kept = store.column(seen)
    for table, column in (("alerts_raised", "id"), ("alert_signals", "alert")):
        where = f"time > {{time:DateTime64(3, 'UTC')}} AND {column} NOT IN {{kept:Array(String)}}"
        store.delete(table, where, time=time, kept=kept)


def get(store: Store, alert_id: str) -> Alert | None:
    return next((alert for alert in list_alerts(store) if alert.id == alert_id), None)


def find(store: Store, alert_id: str) -> Alert:
    if alert := get(store, alert_id):
        return alert
    raise StoreError(f"No alert has the id {alert_id!r}. `stresswatch alerts` lists them.")


def as_json(alert: Alert) -> dict[str, Any]:
    """The stressor's id is text, as many readers of JSON round a 63-bit number."""
    return to_builtins(alert) | {"stressor_id": str(alert.stressor_id)}


def decide(store: Store, alert_id: str, state: str) -> None:
    store.insert(
        "alert_states", [{"alert": find(store, alert_id).id, "state": state, "written": store.stamp()}]
    )

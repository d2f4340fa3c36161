"""The half-yearly training request. It goes by the wall clock, so a replay of history files none."""

from datetime import UTC, datetime

from warehouse import training
from warehouse.store import Store

_SEEN = "half-year"


def half_year(time: datetime) -> str:
    """Such as 2026H2, which starts on 1 July 2026, UTC."""
    time = time.astimezone(UTC)
    return f"{time.year}H{1 + (time.month > 6)}"


def ask_if_due(store: Store, now: datetime) -> None:
    """File one request if a half-year has begun since the last call, however many were missed."""
    seen, current = store.progress().get(_SEEN, ""), half_year(now)
    if current > seen:
        if seen:
            training.ask(store, training.Request(f"half-year-{current}", "half-year", "", now))
        store.save_progress({_SEEN: current})

"""Works out which notices are owed, sends them, and records each attempt.

There is no queue to fall out of step with the alerts: what a route is owed is the difference between an
alert's state and what the store says the route was last told.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import UTC, datetime, timedelta

from streams.delivery.channels import DeliveryError, send
from streams.delivery.notice import Notice, is_over
from streams.delivery.routes import Route
from streams.errors import InputError
from warehouse.alerts import list_alerts
from warehouse.records import Alert
from warehouse.store import Store

FIRST_WAIT = timedelta(seconds=10)
LONGEST_WAIT = timedelta(hours=1)
CLAIM = timedelta(minutes=2)
"""How long other processes leave a notice to the one sending it, and so the wait after a crash."""
STALE = timedelta(days=3)
"""An alert that last rose longer ago than this is no longer news to a route that has not heard of it."""
REFRESH = timedelta(minutes=5)
"""How often Alertmanager, which forgets its alerts when it restarts, is reminded of the open ones."""

_NEVER = datetime.fromtimestamp(0, UTC)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Delivery:
    """A row of `delivery_states`."""

    route: str
    alert: str
    notices: int = 0
    delivered: datetime = _NEVER
    attempts: int = 0
    retry: datetime = _NEVER
    error: str = ""
    version: int = 0

    @property
    def believed_open(self) -> bool:
        return self.notices % 2 == 1


class Outbox:
    """Delivers live alerts at least once. Any number of threads and processes may flush one store."""

    def __init__(self, store: Store, routes: Sequence[Route], clock: Callable[[], datetime]) -> None:
        names = [route.name for route in routes]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"Two routes are named {repeated[0]!r}. Give each a name of its own.")
        self._store = store
        self._routes = routes
        self._clock = clock

    def flush(self) -> None:
        """Sends what is due, oldest first. A route that fails is logged and left until a later flush."""
        if not self._routes:
            return
        # Read before the alerts, so that a claim fails if another process has acted on a newer state.
        deliveries = {(row.route, row.alert): row for row in self._read()}
        alerts = [alert for alert in list_alerts(self._store) if alert.live]
        for route in self._routes:
            rows = [
                deliveries.get((route.name, alert.id), _Delivery(route.name, alert.id)) for alert in alerts
            ]
            self._flush_route(route, alerts, rows)

    def _flush_route(self, route: Route, alerts: list[Alert], deliveries: list[_Delivery]) -> None:
        hour_ago = self._clock() - timedelta(hours=1)
        allowance = route.per_hour - sum(delivery.delivered > hour_ago for delivery in deliveries)
        for alert, delivery in zip(alerts, deliveries, strict=True):
            notice = self._due(route, alert, delivery)
            if notice is None:
                continue
            if allowance <= 0 and not route.alertmanager:  # It groups and limits notifications itself.
                return
            if not self._deliver(route, notice, delivery):
                return
            allowance -= 1

    def _due(self, route: Route, alert: Alert, delivery: _Delivery) -> Notice | None:
        now = self._clock()
        following = Notice(alert, route.name, delivery.notices + 1)
        if now < delivery.retry:
            return None
        if is_over(alert):
            return following if delivery.believed_open else None
        if not delivery.believed_open:
            return (
                following if route.wants(alert) and now - (alert.last_seen or alert.time) <= STALE else None
            )
        if route.alertmanager and now - delivery.delivered >= REFRESH:
            return Notice(alert, route.name, delivery.notices)
        return None

    def _deliver(self, route: Route, notice: Notice, delivery: _Delivery) -> bool:
        """Whether the notice was delivered by this call."""
        claimed = self._advance(
            replace(delivery, attempts=delivery.attempts + 1, retry=self._clock() + CLAIM)
        )
        if claimed is None:
            return False
        try:
            send(route.channel, notice, self._clock())
        except DeliveryError as error:
            backed_off = FIRST_WAIT * 2 ** min(delivery.attempts, 20)
            wait = min(max(backed_off, timedelta(seconds=error.retry_after)), LONGEST_WAIT)
            self._advance(replace(claimed, retry=self._clock() + wait, error=str(error)))
            log.warning(
                "Route %r did not take alert %s (%s). It will be tried again in %d s.",
                *(route.name, delivery.alert, error, wait.total_seconds()),
            )
            return False
        self._advance(
            _Delivery(route.name, delivery.alert, notice.number, self._clock(), version=claimed.version)
        )
        return True

    def _advance(self, delivery: _Delivery) -> _Delivery | None:
        """Stores the row as its next version, unless another process has already written one."""
        with self._store.writing():
            if self._store.rows(
                "SELECT 1 FROM delivery_states"
                " WHERE route = {route:String} AND alert = {alert:String} AND version > {version:UInt64}",
                route=delivery.route,
                alert=delivery.alert,
                version=delivery.version,
            ):
                return None
            advanced = replace(delivery, version=delivery.version + 1)
            self._store.insert("delivery_states", [asdict(advanced)])
        return advanced

    def _read(self) -> list[_Delivery]:
        columns = ", ".join(field.name for field in fields(_Delivery))
        return [_Delivery(*row) for row in self._store.rows(f"SELECT {columns} FROM delivery_states FINAL")]

"""From what a reader asks for to the period and filters that a panel's query takes."""

from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field

from dashboards.errors import DashboardError
from dashboards.panels.base import EVERY, Dashboard
from warehouse.counts import DAY, HOUR
from warehouse.store import Store
from warehouse.trends import WEEK, interval_start

STEPS = {"hour": HOUR, "day": DAY, "week": WEEK}
LONGEST_PERIODS = {HOUR: 3 * DAY, DAY: 120 * DAY}
"""A period is counted by the first step that it fits, or else by the week."""
MOST_INTERVALS = 1500  # A step that is asked for gives way to a longer one beyond this.

_CHOICE = f"""
SELECT %(column)s FROM trends WHERE step = {WEEK} AND measure = 'posts' AND %(column)s NOT IN ('', '{EVERY}')
    AND %(other)s = '{EVERY}'
GROUP BY %(column)s HAVING max(authors) >= {{floor:UInt32}} ORDER BY sum(posts) DESC, %(column)s LIMIT 500"""
CHOICES = {
    "community": _CHOICE % {"column": "community", "other": "category"},
    "category": _CHOICE % {"column": "category", "other": "community"},
}
"""What a reader may filter by, largest first."""

_Day = Annotated[date, Field(ge=date(1900, 1, 8), le=date(2299, 1, 1))]  # What the store's times can hold.


class Filters(BaseModel):
    start: _Day | None = Field(default=None, description="The first day, in UTC.")
    end: _Day | None = Field(default=None, description="The last day, in UTC.")
    last: str | None = Field(
        default=None,
        pattern=r"^([1-9][0-9]{0,3}[hd]|all)$",
        description="In place of start: hours or days up to the end, such as 24h or 30d, or all.",
    )
    step: Literal["hour", "day", "week"] | None = Field(
        default=None, description="By default it suits the period."
    )
    community: str = Field(default=EVERY, max_length=1000)
    category: str = Field(default=EVERY, max_length=100)
    stressor: int = Field(default=0, ge=0, lt=2**64, description="An id, for the panels of one stressor.")
    window: int = Field(default=1, ge=1, le=28, description="The intervals in a row of `evidence`.")


@dataclass(frozen=True)
class Selection:
    """Whole intervals of `step` seconds from `start` up to `end`, in seconds since the epoch."""

    start: int
    end: int
    step: int
    community: str
    category: str
    stressor: int
    window: int
    floor: int

    def rows(self, store: Store, sql: str) -> list[Any]:
        return store.rows(sql, **asdict(self))

    @property
    def days(self) -> tuple[date, date]:
        """The first and the last."""
        return datetime.fromtimestamp(self.start, UTC).date(), datetime.fromtimestamp(
            self.end - 1, UTC
        ).date()

    @property
    def query(self) -> str:
        """The same selection, to the day, for the API."""
        start, end = self.days
        chosen = {"community": self.community, "category": self.category, "stressor": self.stressor}
        return urlencode({"start": start, "end": end, "step": self.step_name, "window": self.window} | chosen)

    @property
    def step_name(self) -> str:
        return next(name for name, step in STEPS.items() if step == self.step)


def select(store: Store, dashboard: Dashboard, filters: Filters, floor: int) -> Selection:
    """What the filters leave open is taken from the time that has data, so that a replay shows at once."""
    now = datetime.now(UTC)
    first, last = (int((moment or now).timestamp()) for moment in store.rows(dashboard.extent)[0])
    end = _midnight(filters.end) + DAY if filters.end else last
    if filters.start:
        start = _midnight(filters.start)
        if filters.end and start >= end:
            raise DashboardError("The period ends before it starts. Swap the two days.")
    elif filters.last == "all":
        start = first
    elif filters.last:
        start = end - int(filters.last[:-1]) * (HOUR if filters.last.endswith("h") else DAY)
    else:
        start = max(first, end - dashboard.first_period)
    if start >= end:  # The period lies outside the data.
        start, end = (start, start + DAY) if filters.start else (end - DAY, end)
    if filters.step:
        longest = {step: step * MOST_INTERVALS for step in (HOUR, DAY) if step >= STEPS[filters.step]}
    else:
        longest = LONGEST_PERIODS
    step = next((step for step, period in longest.items() if end - start <= period), WEEK)
    start, end = interval_start(start, step), interval_start(end - 1, step) + step
    return Selection(
        start, end, step, filters.community, filters.category, filters.stressor, filters.window, floor
    )


def _midnight(day: date) -> int:
    return int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp())

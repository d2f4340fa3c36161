"""What a panel is, and the pieces of SQL that panels share.

A panel's SQL reads only the analysts' views. It takes the fields of `dashboards.selection.Selection` as
ClickHouse parameters, which Grafana fills from its time range and variables.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from warehouse.counts import DAY

Kind = Literal["tiles", "table", "ranking", "lines", "stack", "band"]
"""`tiles` shows one row, and `ranking` the first text column by the last. `lines` and `stack` take rows of
time, series and value, and `band` rows of time, value, expected, low and high."""

Unit = Literal["text", "tag", "count", "number", "share", "seconds", "day", "time", "stressor", "alert"]
"""`tag` is one of a few fixed words. `stressor` and `alert` are ids, which link the row to its page."""

EVERY = "*"


@dataclass(frozen=True)
class Panel:
    """`width` is in twelfths. Grafana shows any `metrics`, PromQL by legend, in place of the SQL.

    A chart with `points` cuts the period into that many bins, and not into intervals of `step`.
    """

    id: str
    title: str
    kind: Kind
    about: str
    columns: Mapping[str, Unit]
    sql: str
    width: int = 6
    empty: str = "Nothing to show for this period."
    metrics: Mapping[str, str] = field(default_factory=dict)
    points: int = 0


START = "fromUnixTimestamp64Second({start:Int64}, 'UTC')"
END = "fromUnixTimestamp64Second({end:Int64}, 'UTC')"
# An interval that began before the period counts whole, and is drawn at the period's start.
INTERVALS = f"step = {{step:UInt32}} AND time > {START} - {{step:UInt32}} AND time < {END}"
WEEKS = f"time > {START} - INTERVAL 7 DAY AND time < {END}"
DRAWN = f"greatest(interval_start, {START}) AS time"
COMMUNITY = "community = {community:String}"
EACH_COMMUNITY = f"community != '{EVERY}' AND {{community:String}} IN ('{EVERY}', community)"
COMMUNITY_NAME = "if(place = '', '(none)', place) AS community"
ALL_POSTS = f"measure = 'posts' AND category = '{EVERY}'"
HEARD = "max(voices) >= {floor:UInt32}"
ALERTS_CHOSEN = (
    f"({{community:String}} = '{EVERY}' OR has(communities, {{community:String}}))"
    f" AND {{category:String}} IN ('{EVERY}', if(category = '', 'other', category))"
)


def in_category(column: str = "category") -> str:
    return f"{{category:String}} IN ('{EVERY}', {column})"


def counts(view: str, columns: str, *conditions: str, period: str = INTERVALS) -> str:
    """A view's rows in the period, with `posts` as `n` and `authors` as `voices`, ready to be summed."""
    return (
        f"(SELECT time AS interval_start, {columns}, posts AS n, authors AS voices FROM {view}\n"
        f"    WHERE {' AND '.join((period, *conditions))})"
    )


def totals(*measures: str, where: str = COMMUNITY) -> str:
    wanted = f"measure IN ({', '.join(map(repr, measures))})"
    return counts("trends", "measure, community AS place", where, "category = {category:String}", wanted)


def shown(condition: str = "true") -> str:
    """The posts of the rows that meet the condition, or NULL if none of these rows has the floor of authors.

    Authors cannot be added up over intervals, so the largest row stands for them all. Zero is shown.
    """
    posts = f"sumIf(n, {condition})"
    return f"if({posts} = 0 OR maxIf(voices, {condition}) >= {{floor:UInt32}}, {posts}, NULL)"


def share(part: str, whole: str) -> str:
    return f"{shown(f'measure = {part!r}')} / nullIf({shown(f'measure = {whole!r}')}, 0)"


def shares_over_time(parts: Mapping[str, str], whole: str) -> str:
    """For `lines`: each measure, under its label, as a share of the measure `whole`."""
    pairs = ",\n        ".join(f"({label!r}, {share(part, whole)})" for part, label in parts.items())
    return f"""
SELECT time, line.1 AS series, line.2 AS share FROM (
    SELECT {DRAWN}, [{pairs}] AS lines
    FROM {totals(whole, *parts)} GROUP BY interval_start
) ARRAY JOIN lines AS line ORDER BY time"""


def marks(alerts: str = "true") -> str:
    """The alerts that meet a condition, and the changes of model, to mark on the charts."""
    return f"""
SELECT * FROM (
    SELECT time, concat(if(kind = 'new', 'New', initcap(kind)), ': ', stressor) AS text, 'alert' AS tags
    FROM alerts WHERE state != 'dismissed' AND {ALERTS_CHOSEN} AND {alerts}
    UNION ALL
    SELECT time, concat(if(action = 'promote', 'Promoted ', 'Rolled back to '), model), 'model'
    FROM promotions
) WHERE time >= {START} AND time <= {END} ORDER BY time"""


# The first and last hour that hold a post. One dated in the future must not move the period.
POSTS_EXTENT = f"""
SELECT minOrNull(time), maxOrNull(time) + 3600 FROM trends
WHERE step = 3600 AND {ALL_POSTS} AND community = '{EVERY}' AND time <= now()"""


@dataclass(frozen=True)
class Dashboard:
    """`extent` selects the time that has data, the last `first_period` of which is shown unasked."""

    id: str
    title: str
    panels: tuple[Panel, ...]
    filters: tuple[str, ...] = ("community", "category", "step")
    marks: str = marks()
    extent: str = POSTS_EXTENT
    first_period: int = 365 * DAY

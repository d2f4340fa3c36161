"""One stressor: its trend, its wordings, where it is heard, and what it comes with."""

from dashboards.panels.base import (
    ALL_POSTS,
    COMMUNITY,
    COMMUNITY_NAME,
    DRAWN,
    EACH_COMMUNITY,
    END,
    HEARD,
    START,
    WEEKS,
    Dashboard,
    Panel,
    counts,
    in_category,
    marks,
    shown,
)
from dashboards.panels.overview import ALERT_COLUMNS, alert_rows

BASELINE = 56  # The intervals before each one that say what to expect of it,
GUARD = 3  # less the last few, in which a rise may have begun.
ABOUT_BAND = f"The band is three standard deviations around its share of the {BASELINE} intervals before."


def with_baseline(time: str) -> str:
    return (
        f"step = {{step:UInt32}} AND {time} > {START} - {BASELINE + 1} * {{step:UInt32}} AND {time} < {END}"
    )


_CHOSEN = "stressor_id = {stressor:UInt64}"
_LONGER = f"{with_baseline('time')} AND {COMMUNITY}"
_WORDINGS = counts("stressor_wordings", "wording_id, wording AS text", COMMUNITY, _CHOSEN, period=WEEKS)
_PAIRS = counts(
    "stressor_pairs", "other_id, other", COMMUNITY, _CHOSEN, in_category("other_category"), period=WEEKS
)

_SUMMARY = Panel(
    "stressor-summary",
    "Summary",
    "tiles",
    "First and last seen are over all time.",
    {"posts": "count", "of_all_posts": "share", "first_seen": "day", "last_seen": "day"},
    f"""
WITH (
    SELECT (minOrNull(time), maxOrNull(time)) FROM stressor_trends
    WHERE step = 86400 AND {COMMUNITY} AND {_CHOSEN} AND time <= now()
) AS seen
SELECT {shown()} AS posts,
    posts / nullIf((SELECT sum(n) FROM {counts("trends", "measure", COMMUNITY, ALL_POSTS)}), 0)
        AS of_all_posts,
    if({HEARD}, seen.1, NULL) AS first_seen, if({HEARD}, seen.2, NULL) AS last_seen
FROM {counts("stressor_trends", "stressor_id", COMMUNITY, _CHOSEN)}""",
    width=12,
)


def _masked(count: str, voices: str) -> str:
    """Half the floor stands for a withheld count, which could otherwise be worked out from the band."""
    return f"if({count} = 0 OR {voices} >= {{floor:UInt32}}, {count}, intDiv({{floor:UInt32}}, 2))"


def band(value: str, everyone: str, own: str, window: str = "1") -> str:
    """A count against its share of the intervals before.

    `everyone` selects each interval's start, `total` and `all_voices`, and `own` its start, `n` and `voices`.
    Each row covers the `window` intervals that end with it.
    """
    return f"""
SELECT {DRAWN}, if(n = 0 OR voices >= {{floor:UInt32}}, n, NULL) AS {value}, round(mean, 1) AS expected,
    round(mean - least(mean, spread), 1) AS low, round(mean + spread, 1) AS high
FROM (
    SELECT interval_start, n, voices, {_masked("total", "all_voices")} AS size,
        (sum({_masked("n", "voices")}) OVER earlier + 0.5) / sum(size) OVER earlier AS usual,
        if(count() OVER earlier >= 4, size * usual, NULL) AS mean,
        3 * sqrt(mean + pow(mean / 10, 2)) AS spread
    FROM ({everyone}) AS everyone
    LEFT JOIN ({own}) AS own USING interval_start
    WINDOW earlier AS (
        ORDER BY interval_start ROWS BETWEEN {BASELINE} PRECEDING AND {GUARD} + {window} PRECEDING
    )
) WHERE interval_start > {START} - {{step:UInt32}} ORDER BY time"""


TREND = Panel(
    "trend",
    "Trend",
    "band",
    f"Posts that name it. {ABOUT_BAND}",
    {"time": "time", "posts": "count", "expected": "number", "low": "number", "high": "number"},
    band(
        "posts",
        "SELECT time AS interval_start, posts AS total, authors AS all_voices FROM trends"
        f" WHERE {_LONGER} AND {ALL_POSTS}",
        "SELECT time AS interval_start, posts AS n, authors AS voices FROM stressor_trends"
        f" WHERE {_LONGER} AND {_CHOSEN}",
    ),
    width=12,
)

WORDINGS = Panel(
    "wordings",
    "Wordings",
    "ranking",
    "How posts put it, over whole weeks.",
    {"wording": "text", "posts": "count"},
    f"""
SELECT max(text) AS wording, sum(n) AS posts
FROM {_WORDINGS}
GROUP BY wording_id HAVING {HEARD} AND wording != '' ORDER BY posts DESC, wording LIMIT 10""",
    width=4,
)

PLACES = Panel(
    "stressor-communities",
    "Communities",
    "ranking",
    "Where posts name it.",
    {"community": "text", "posts": "count"},
    f"""
SELECT {COMMUNITY_NAME}, sum(n) AS posts
FROM {counts("stressor_trends", "community AS place", EACH_COMMUNITY, _CHOSEN)}
GROUP BY place HAVING {HEARD} ORDER BY posts DESC, community LIMIT 10""",
    width=4,
)

COMPANY = Panel(
    "comes-with",
    "Comes with",
    "ranking",
    "Other stressors in the same posts, over whole weeks.",
    {"stressor_id": "stressor", "stressor": "text", "posts": "count"},
    f"""
SELECT toString(other_id) AS stressor_id, any(other) AS stressor, sum(n) AS posts
FROM {_PAIRS}
GROUP BY other_id HAVING {HEARD} ORDER BY posts DESC, stressor LIMIT 10""",
    width=4,
    empty="No other stressor comes with it often enough to show.",
)

_ALERTS = Panel(
    "stressor-alerts",
    "Alerts",
    "table",
    "Those that it has raised.",
    ALERT_COLUMNS,
    alert_rows(20, _CHOSEN),
    width=12,
    empty="No alerts in this period.",
)

STRESSOR = Dashboard(
    "stressor",
    "One stressor",
    (_SUMMARY, TREND, WORDINGS, PLACES, COMPANY, _ALERTS),
    filters=("community", "category", "step", "stressor"),
    marks=marks(_CHOSEN),
)

"""The Overview: what is open, what weighs most, and what is changing."""

from dashboards.panels.base import (
    ALERTS_CHOSEN,
    ALL_POSTS,
    COMMUNITY,
    COMMUNITY_NAME,
    DRAWN,
    EACH_COMMUNITY,
    END,
    EVERY,
    HEARD,
    INTERVALS,
    START,
    Dashboard,
    Panel,
    Unit,
    counts,
    in_category,
    share,
    shares_over_time,
    shown,
    totals,
)
from warehouse.counts import DAY, HOUR
from warehouse.trends import WEEK

WELLNESS = ("spiritual", "physical", "intellectual", "social", "vocational", "emotional")
ALERT_COLUMNS: dict[str, Unit] = {
    "alert_id": "alert",
    "stressor": "text",
    "kind": "tag",
    "state": "tag",
    "raised": "time",
    "community": "text",
    "authors": "count",
    "expected": "number",
}

_OPEN = "state IN ('open', 'acknowledged')"
_ALERTS = f"FROM alerts WHERE time <= {END} AND (time >= {START} OR {_OPEN}) AND {ALERTS_CHOSEN}"
_STRESSORS = counts("stressor_trends", "stressor_id AS id", COMMUNITY, in_category())
# Every community's stressors are many rows, so past 120 intervals the next longer ones are read.
_COARSER = (
    "if({end:Int64} - {start:Int64} > 120 * {step:UInt32},"
    f" if({{step:UInt32}} = {HOUR}, {DAY}, {WEEK}), {{step:UInt32}})"
)
_BY_COMMUNITY = counts(
    "stressor_trends",
    "community AS place, stressor_id AS id",
    EACH_COMMUNITY,
    in_category(),
    period=INTERVALS.replace("{step:UInt32}", _COARSER),
)
_NAMED = "JOIN (SELECT id, name AS stressor FROM catalogue) AS named USING id"


def alert_rows(most: int, condition: str = "true") -> str:
    return f"""
SELECT id AS alert_id, stressor, kind, state, time AS raised,
    if(alerts.community = '', 'all', alerts.community) AS community, authors, expected
{_ALERTS} AND {condition} ORDER BY {_OPEN} DESC, time DESC, id LIMIT {most}"""


_SUMMARY = Panel(
    "summary",
    "Summary",
    "tiles",
    "Reposts are left out. A post is stressed if the model gives that a probability of a half or more.",
    {"open_alerts": "count", "posts": "count", "stressed": "share", "with_a_stressor": "share"},
    f"""
SELECT (SELECT countIf({_OPEN}) {_ALERTS}) AS open_alerts, {shown("measure = 'posts'")} AS posts,
    {share("stressed", "scored")} AS stressed, {share("tagged", "scored")} AS with_a_stressor
FROM {totals("posts", "scored", "stressed", "tagged")}""",
    width=12,
)

LATEST_ALERTS = Panel(
    "alerts",
    "Alerts",
    "table",
    "Open alerts first, then the latest of the period.",
    ALERT_COLUMNS,
    alert_rows(8),
    width=8,
    empty="No alerts in this period.",
)

TOP = Panel(
    "top-stressors",
    "Top stressors",
    "ranking",
    "Posts that name each stressor.",
    {"stressor_id": "stressor", "stressor": "text", "posts": "count"},
    f"""
SELECT toString(id) AS stressor_id, stressor, posts
FROM (SELECT id, sum(n) AS posts FROM {_STRESSORS} GROUP BY id HAVING {HEARD}) AS counted {_NAMED}
ORDER BY posts DESC, stressor LIMIT 10""",
    width=4,
)

_SECONDS = "toUnixTimestamp64Second(interval_start)"
_ALL_POSTS = counts("trends", "measure", COMMUNITY, ALL_POSTS)
# The square root of a count has a standard deviation of a half. Adding one allows for small counts.
_MOVERS = Panel(
    "movers",
    "Rising and falling",
    "table",
    "The last fifth of the period against the rest.",
    {"stressor_id": "stressor", "stressor": "text", "trend": "tag", "posts": "count", "expected": "number"},
    f"""
WITH (SELECT (4 * max({_SECONDS}) + min({_SECONDS})) / 5 FROM {_ALL_POSTS}) AS turn,
    {_SECONDS} > turn AS is_recent,
    (SELECT sumIf(n, is_recent) / nullIf(sumIf(n, NOT is_recent), 0) FROM {_ALL_POSTS}) AS scale
SELECT toString(id) AS stressor_id, stressor, if(rise > 0, 'rising', 'falling') AS trend, posts,
    round(earlier * scale, 1) AS expected
FROM (
    SELECT id, {shown("is_recent")} AS posts, {shown("NOT is_recent")} AS earlier,
        sqrt(sumIf(n, is_recent) + 1) - sqrt(sumIf(n, NOT is_recent) * scale + 1) AS rise
    FROM {_STRESSORS} GROUP BY id HAVING {HEARD} AND abs(rise) >= 1.25
) AS counted {_NAMED}
ORDER BY trend DESC, abs(rise) DESC, stressor LIMIT 4 BY trend""",
    width=4,
    empty="Nothing has changed by more than chance.",
)

_STRESSED = Panel(
    "stressed",
    "Share of stressed posts",
    "lines",
    "Of the posts that the model could read.",
    {"time": "time", "series": "text", "share": "share"},
    shares_over_time({"stressed": "stressed"}, "scored"),
)

_CATEGORIES = Panel(
    "categories",
    "Categories",
    "stack",
    "Posts that name a stressor of each category, less the counts withheld. A post may be in several.",
    {"time": "time", "series": "text", "posts": "count"},
    f"""
SELECT {DRAWN}, category AS series, {shown()} AS posts
FROM {counts("trends", "category", COMMUNITY, "measure = 'posts'", f"category != '{EVERY}'", in_category())}
GROUP BY interval_start, series ORDER BY time, series""",
    width=8,
)

_WELLNESS = Panel(
    "wellness",
    "Wellness dimensions",
    "lines",
    "The share of posts that touch each dimension.",
    {"time": "time", "series": "text", "share": "share"},
    shares_over_time({name: name for name in WELLNESS}, "scored"),
)

_COMMUNITIES = Panel(
    "communities",
    "Communities",
    "table",
    "The twenty with the most posts, side by side.",
    {
        "community": "text",
        "posts": "count",
        "stressed": "share",
        "with_a_stressor": "share",
        "top_stressors": "text",
    },
    f"""
SELECT {COMMUNITY_NAME}, posts, stressed, with_a_stressor, top_stressors FROM (
    SELECT place, {shown("measure = 'posts'")} AS posts, {share("stressed", "scored")} AS stressed,
        {share("tagged", "scored")} AS with_a_stressor
    FROM {totals("posts", "scored", "stressed", "tagged", where=EACH_COMMUNITY)} GROUP BY place HAVING {HEARD}
) AS sizes LEFT JOIN (
    SELECT place, arrayStringConcat(arrayMap(one -> one.2, groupArraySorted(4)((-total, stressor))), ', ')
        AS top_stressors
    FROM (
        SELECT place, id, sum(n) AS total
        FROM {_BY_COMMUNITY}
        GROUP BY place, id HAVING {HEARD}
    ) AS counted {_NAMED} GROUP BY place
) AS tops USING place ORDER BY posts DESC, community LIMIT 20""",
    width=12,
)

OVERVIEW = Dashboard(
    "overview",
    "Overview",
    (_SUMMARY, LATEST_ALERTS, _MOVERS, _CATEGORIES, TOP, _STRESSED, _WELLNESS, _COMMUNITIES),
)

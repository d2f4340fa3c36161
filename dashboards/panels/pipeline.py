"""The pipeline, by the wall clock. Grafana reads Prometheus, and the console what the workers store."""

from dashboards.panels.base import END, START, Dashboard, Panel, Unit
from warehouse.counts import HOUR
from warehouse.metrics import LAG, LATENCY, READY, RECORDS, RETRIES, STAGE_SECONDS, STAGES

POINTS = 180

_STATS = f"pipeline_stats WHERE time >= {START} AND time < {END}"
_WIDTH = f"greatest(20, intDiv({{end:Int64}} - {{start:Int64}}, {POINTS}))"
_BIN = f"fromUnixTimestamp64Second(intDiv(toUnixTimestamp64Second(time), {_WIDTH}) * {_WIDTH}, 'UTC')"
_EMPTY = "No worker ran in this period."


def _rate(metric: str, by: str = "") -> str:
    return f"sum{f' by ({by})' if by else ''} (rate({metric}[$__rate_interval]))"


def _chart(
    title: str, about: str, unit: Unit, across: str, series: dict[str, str], metrics: dict[str, str]
) -> Panel:
    """Each of `series` is an aggregate of one worker's rows, and `across` joins the workers."""
    pairs = ", ".join(f"('{name}', toFloat64({value}))" for name, value in series.items())
    sql = f"""
SELECT bin AS time, line.1 AS series, {across}(line.2) AS value FROM (
    SELECT {_BIN} AS bin, [{pairs}] AS lines
    FROM {_STATS} GROUP BY bin, worker
) ARRAY JOIN lines AS line GROUP BY bin, series ORDER BY time, series"""
    columns: dict[str, Unit] = {"time": "time", "series": "text", "value": unit}
    return Panel(
        title.lower(), title, "lines", about, columns, sql, empty=_EMPTY, metrics=metrics, points=POINTS
    )


_SUMMARY = Panel(
    "pipeline-summary",
    "Summary",
    "tiles",
    "A worker is running if it reported in the last minute.",
    {
        "workers_running": "count",
        "posts_read": "count",
        "records_rejected": "count",
        "longest_wait": "seconds",
    },
    f"""
SELECT uniqExactIf(worker, time > now() - 60) AS workers_running, sum(posts) AS posts_read,
    sum(rejects) AS records_rejected, max(lag_seconds) AS longest_wait
FROM {_STATS}""",
    width=12,
    metrics={
        "workers_running": f"sum({READY.name})",
        "posts_read": f'sum(increase({RECORDS.name}{{outcome!="rejected"}}[$__range]))',
        "records_rejected": f'sum(increase({RECORDS.name}{{outcome="rejected"}}[$__range]))',
    },
)

_THROUGHPUT = _chart(
    "Throughput",
    "Posts a second.",
    "number",
    "sum",
    {"posts": "sum(posts) / greatest(sum(seconds), 1)"},
    {"{{outcome}}": _rate(RECORDS.name, "outcome")},
)

_LAG = _chart(
    "Lag",
    "Messages in the topic that are not yet stored.",
    "count",
    "sum",
    {"messages": "max(lag_messages)"},
    {"messages": f"sum({LAG.name})"},
)

_LATENCY = _chart(
    "Latency",
    "How long a record waits until it is stored, and a batch's mean time in each stage.",
    "seconds",
    "max",
    {"longest wait": "max(lag_seconds)"} | {stage: f"avg({stage}_seconds)" for stage in STAGES},
    {
        "99% stored within": f"histogram_quantile(0.99, {_rate(f'{LATENCY.name}_bucket', 'le')})",
        "{{stage}}": " / ".join(_rate(f"{STAGE_SECONDS.name}_{part}", "stage") for part in ("sum", "count")),
    },
)

_FAULTS = _chart(
    "Faults",
    "Records rejected, and stages tried again, a minute.",
    "number",
    "sum",
    {name: f"60 * sum({name}) / greatest(sum(seconds), 1)" for name in ("rejects", "retries")},
    {
        "rejects": "60 * " + _rate(f'{RECORDS.name}{{outcome="rejected"}}'),
        "retries of {{stage}}": "60 * " + _rate(RETRIES.name, "stage"),
    },
)

_REJECTS = Panel(
    "rejects",
    "Rejected records",
    "table",
    "Of the last 30 days, whatever the period. The view “rejects” has each one's line.",
    {"source": "text", "reason": "text", "records": "count"},
    "SELECT source, reason, count() AS records FROM rejects"
    " GROUP BY ALL ORDER BY records DESC, source LIMIT 10",
    width=12,
    empty="No record has been rejected.",
)

PIPELINE = Dashboard(
    "pipeline",
    "Pipeline",
    (_SUMMARY, _THROUGHPUT, _LAG, _LATENCY, _FAULTS, _REJECTS),
    filters=(),
    extent="SELECT minOrNull(time), maxOrNull(time) + 1 FROM pipeline_stats",
    first_period=6 * HOUR,
)

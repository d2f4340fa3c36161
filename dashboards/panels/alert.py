"""The evidence for an alert, from the detector's own tables, which Grafana may not read."""

from dashboards.panels.base import EVERY, Dashboard, Panel
from dashboards.panels.stressor import ABOUT_BAND, BASELINE, band, with_baseline
from warehouse.counts import DAY, GAPS

# A bucket counts in every window that holds it, by the count that has each author at most once there.
_START = (
    "fromUnixTimestamp64Second((toInt64(bucket) + arrayJoin(range({window:UInt32}))) * step, 'UTC')"
    " AS interval_start"
)
_VOICES = f"multiIf({{window:UInt32}} = 1, short, {{window:UInt32}} <= {GAPS[DAY][1]}, mid, long) AS heard"
_CHOSEN = (
    f"{with_baseline('interval_start')} AND {{community:String}} IN ('{EVERY}', community)"
    # The same period again, in a form that the tables' order can serve.
    f" AND bucket >= intDiv({{start:Int64}}, {{step:UInt32}}) - {BASELINE + 1} - {{window:UInt32}}"
    " AND bucket <= intDiv({end:Int64}, {step:UInt32})"
)
_MEMBERS = "SELECT stored_id FROM catalogue_ids WHERE stressor_id = {stressor:UInt64}"

# Its `stressor` is the term that rose, which may be a phrase that the model did not mark.
EVIDENCE = Panel(
    "evidence",
    "Authors",
    "band",
    f"Each bar is the window that ends there, with each author once and no copies. {ABOUT_BAND}",
    {"time": "time", "authors": "count", "expected": "number", "low": "number", "high": "number"},
    band(
        "authors",
        f"SELECT {_START}, sum(authors) AS total, total AS all_voices FROM total_counts"
        f" WHERE {_CHOSEN} GROUP BY interval_start",
        f"""
        SELECT interval_start, sum(heard) AS n, n AS voices FROM (
            SELECT {_START}, {_VOICES} FROM phrase_counts WHERE {_CHOSEN} AND term = {{stressor:UInt64}}
            UNION ALL
            SELECT {_START}, {_VOICES} FROM stressor_counts WHERE {_CHOSEN} AND term IN ({_MEMBERS})
        ) GROUP BY interval_start""",
        window="{window:UInt32}",
    ),
    width=12,
)

ALERT = Dashboard("alert", "Alert", (EVIDENCE,))

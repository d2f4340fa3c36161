"""One HTML file that sums up a period, and needs nothing else to be read."""

from dataclasses import replace
from datetime import UTC, datetime

from dashboards.panels.overview import LATEST_ALERTS, OVERVIEW, TOP, alert_rows
from dashboards.panels.stressor import STRESSOR, TREND
from dashboards.rendering import STATIC, templates
from dashboards.results import run_dashboard, run_panel
from dashboards.selection import Filters, select
from warehouse.alerts import list_alerts
from warehouse.store import Store

MOST_ALERTS = 200
MOST_TRENDS = 4


def write_report(store: Store, filters: Filters, floor: int) -> str:
    selection = select(store, OVERVIEW, filters, floor)
    all_alerts = replace(LATEST_ALERTS, sql=alert_rows(MOST_ALERTS))
    panels = tuple(all_alerts if panel is LATEST_ALERTS else panel for panel in OVERVIEW.panels)
    results = run_dashboard(store, replace(OVERVIEW, panels=panels), selection)
    rows = {result.panel.id: result.rows for result in results}
    alerts = {alert.id: alert for alert in list_alerts(store)}
    alerted = [alerts[row["alert_id"]] for row in rows[LATEST_ALERTS.id] if row["state"] != "dismissed"]
    stressors = {alert.stressor_id: alert.stressor for alert in alerted}
    stressors |= {int(row["stressor_id"]): row["stressor"] for row in rows[TOP.id]}
    for stressor, name in list(stressors.items())[:MOST_TRENDS]:
        one = replace(selection, stressor=stressor)
        panel = replace(TREND, id=f"trend-{stressor}", title=f"Trend: {name}", width=6)
        results.append(run_panel(store, panel, one, one.rows(store, STRESSOR.marks)))
    return (
        templates()
        .get_template("report.html")
        .render(
            results=results,
            selection=selection,
            written=datetime.now(UTC),
            asset=lambda name: STATIC.joinpath(name).read_text(encoding="utf-8"),
        )
    )

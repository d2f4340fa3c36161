"""The panels as Grafana dashboards, for Grafana's own ClickHouse data source and for Prometheus."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    DynamicConfigValue,
    FieldColorModeId,
    VariableOption,
    VariableRefresh,
)

from dashboards.panels import DASHBOARDS, STRESSOR
from dashboards.panels.base import EVERY, Dashboard, Panel, in_category
from dashboards.rendering import heading
from dashboards.selection import CHOICES, LONGEST_PERIODS, STEPS
from warehouse.counts import HOUR
from warehouse.trends import WEEK

CLICKHOUSE = "grafana-clickhouse-datasource"
PROMETHEUS = "prometheus"
TAG = "stresswatch"
COLOUR = "#2f939d"

_UNITS = {
    "count": "locale",
    "number": "short",
    "share": "percentunit",
    "seconds": "s",
    "day": "time:D MMM YYYY",
    "time": "dateTimeAsIso",
}
_BY_PERIOD = ", ".join(f"the_end - the_start <= {period}, {step}" for step, period in LONGEST_PERIODS.items())
# What stands for each parameter. Percent-encoding leaves no quote, backslash or macro in a variable's value.
_PARAMETERS = {
    "start": "toInt64($__fromTime)",
    "end": "toInt64($__toTime)",
    "step": f"toUInt32(transform('${{step:percentencode}}', {[*STEPS]}, {[*STEPS.values()]},"
    f" multiIf({_BY_PERIOD}, {WEEK})))",
    "community": "decodeURLComponent('${community:percentencode}')",
    "category": "decodeURLComponent('${category:percentencode}')",
    "stressor": "toUInt64OrZero('${stressor:percentencode}')",
}
_STRESSORS = f"""
SELECT toString(stressor_id) AS id, stressor FROM stressor_trends
WHERE step = {WEEK} AND community = '{EVERY}' AND {in_category()}
GROUP BY stressor_id, stressor HAVING max(authors) >= {{floor:UInt32}} ORDER BY sum(posts) DESC LIMIT 2000"""


@dataclass(frozen=True)
class Sources:
    """The data sources' uids. With no Prometheus the pipeline's panels read the store."""

    clickhouse: str = "stresswatch-clickhouse"
    prometheus: str | None = "stresswatch-prometheus"


def build_dashboards(sources: Sources, floor: int) -> list[dict[str, Any]]:
    encoder, maker = JSONEncoder(sort_keys=True), _Maker(sources, floor)
    return [json.loads(encoder.encode(maker.make(board).build())) for board in DASHBOARDS]


def write_dashboards(folder: Path, sources: Sources, floor: int) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{board.id}.json" for board in DASHBOARDS]
    for path, built in zip(paths, build_dashboards(sources, floor), strict=True):
        path.write_text(json.dumps(built, indent=1) + "\n", encoding="utf-8")
    return paths


def _uid(board: Dashboard) -> str:
    return f"{TAG}-{board.id}"


class _Sql(Dataquery, Builder[Dataquery]):
    """A query of the ClickHouse data source, for which the SDK has no builder."""

    def __init__(self, sql: str, source: styles.DataSourceRef, *, long: bool = False) -> None:
        """`long` rows hold a time, a series and a value, and the data source makes a field of each series."""
        self._json = {
            "refId": "A",
            "datasource": source,
            "editorType": "sql",
            "queryType": "timeseries" if long else "table",
            "format": 0 if long else 1,
            "rawSql": sql,
        }

    def build(self) -> Dataquery:
        return self

    def to_json(self) -> dict[str, Any]:
        return self._json


class _Maker:
    def __init__(self, sources: Sources, floor: int) -> None:
        self._sources = sources
        self._floor = floor
        self._clickhouse = styles.DataSourceRef(CLICKHOUSE, sources.clickhouse)
        self._prometheus = styles.DataSourceRef(PROMETHEUS, sources.prometheus)

    def make(self, board: Dashboard) -> dashboard.Dashboard:
        hours = board.first_period // HOUR
        others = dashboard.DashboardLink("Stresswatch").type(DashboardLinkType.DASHBOARDS).tags([TAG])
        built = (
            dashboard.Dashboard(f"Stresswatch: {board.title}")
            .uid(_uid(board))
            .tags([TAG])
            .timezone("utc")
            .time(f"now-{hours}h" if hours < 24 else "now-30d", "now")
            .refresh("1m")
            .tooltip(DashboardCursorSync.CROSSHAIR)
            .link(others.include_vars(True).keep_time(True))
        )
        for name in board.filters:
            built.with_variable(self._variable(name))
        # Grafana takes an annotation's text for HTML.
        marks = f"SELECT time, encodeXMLComponent(text) AS text, tags FROM ({board.marks}) WHERE tags = "
        for name, tag, colour in (("Alerts", "alert", "red"), ("Promotions", "model", "purple")):
            query = _Sql(self._sql(marks + repr(tag), board), self._clickhouse)
            annotation = dashboard.AnnotationQuery().name(name).datasource(self._clickhouse).target(query)
            built.annotation(annotation.enable(True).icon_color(colour))
        for number, panel in enumerate(board.panels, 1):
            built.with_panel(self._panel(panel, board).id(number))
        return built

    def _sql(self, sql: str, board: Dashboard | None = None) -> str:
        """The query with its parameters at its head. A filter that the dashboard lacks lets all pass."""
        used = set(re.findall(r"\{(\w+):\w+\}", sql))
        used |= {"start", "end"} if "step" in used else set()
        values = _PARAMETERS | {"floor": str(self._floor)}
        if board:
            values |= {name: repr(EVERY) for name in CHOICES if name not in board.filters}
        body = re.sub(r"\{(\w+):\w+\}", r"the_\1", sql.strip())
        if not used:
            return body
        head = ",\n    ".join(f"{value} AS the_{name}" for name, value in values.items() if name in used)
        return f"WITH {head},\n   {body[4:]}" if body.startswith("WITH") else f"WITH {head}\n{body}"

    def _variable(self, name: str) -> dashboard.QueryVariable | dashboard.CustomVariable:
        if name == "step":
            steps = dashboard.CustomVariable(name).label("Interval").values(",".join(["auto", *STEPS]))
            return steps.current(VariableOption(text="auto", value="auto"))
        variable = (
            dashboard.QueryVariable(name)
            .label(heading(name))
            .datasource(self._clickhouse)
            .query(self._sql(CHOICES.get(name, _STRESSORS)))
            .refresh(VariableRefresh.ON_DASHBOARD_LOAD)
        )
        if name in CHOICES:
            variable.include_all(True).all_value(EVERY).current(VariableOption(text="All", value="$__all"))
        return variable

    def _panel(self, panel: Panel, board: Dashboard) -> Any:
        built: Any = {"tiles": _tiles, "table": _table, "ranking": _table}.get(panel.kind, _chart)(panel)
        built.title(panel.title).description(panel.about).span(2 * panel.width)
        if panel.metrics and self._sources.prometheus:
            built.datasource(self._prometheus)
            for letter, (legend, expression) in zip("ABCDEFGH", panel.metrics.items(), strict=False):
                query = prometheus.Dataquery().ref_id(letter).expr(expression).legend_format(legend)
                query.datasource(self._prometheus)
                built.with_target(query.instant() if panel.kind == "tiles" else query.range())
            return built
        long = panel.kind in ("lines", "stack")
        if long:
            built.display_name("${__field.labels.series}")
        query_sql = _Sql(self._sql(panel.sql, board), self._clickhouse, long=long)
        return built.datasource(self._clickhouse).with_target(query_sql)


def _override(built: Any, field: str, properties: dict[str, object]) -> None:
    built.override_by_name(field, [DynamicConfigValue(name, value) for name, value in properties.items()])


def _name_columns(built: Any, panel: Panel) -> None:
    for column, unit in panel.columns.items():
        if unit in ("stressor", "alert"):
            _override(built, column, {"custom.hidden": True})
        else:
            _override(built, column, {"displayName": heading(column), "unit": _UNITS.get(unit, "string")})


def _tiles(panel: Panel) -> stat.Panel:
    built = (
        stat.Panel()
        .height(4)
        .no_value("–")
        .color_mode(styles.BigValueColorMode.NONE)
        .graph_mode(styles.BigValueGraphMode.NONE)
        .text_mode(styles.BigValueTextMode.VALUE_AND_NAME)
        # A metric's answer comes with a field called Time.
        .reduce_options(common.ReduceDataOptions().calcs(["last"]).fields("" if panel.metrics else "/.*/"))
    )
    _name_columns(built, panel)
    return built


def _table(panel: Panel) -> table.Panel:
    built = table.Panel().height(11 if panel.width < 12 else 9).no_value("–").min_width(70)
    _name_columns(built, panel)
    if "stressor_id" in panel.columns:
        filters = "&".join(f"${{{name}:queryparam}}" for name in ("community", "step"))
        address = (
            f"/d/{_uid(STRESSOR)}?var-stressor=${{__data.fields.stressor_id}}&${{__url_time_range}}&{filters}"
        )
        _override(built, "stressor", {"links": [{"title": "This stressor", "url": address}]})
    if panel.kind == "ranking":
        built.color_scheme(dashboard.FieldColor().mode(FieldColorModeId.FIXED).fixed_color(COLOUR))
        gauge = {"custom.cellOptions": {"type": "gauge", "mode": "basic"}, "min": 0}
        _override(built, [*panel.columns][-1], gauge)
    return built


def _chart(panel: Panel) -> timeseries.Panel:
    built = (
        timeseries.Panel()
        .height(9)
        .min(0)
        .unit(_UNITS[[*panel.columns.values()][-1]])
        .line_width(2)
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
        .legend(common.VizLegendOptions().show_legend(True).display_mode(styles.LegendDisplayMode.LIST))
        .tooltip(common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI))
    )
    if panel.kind == "stack":
        built.draw_style(styles.GraphDrawStyle.BARS).bar_alignment(styles.BarAlignment.AFTER).fill_opacity(
            100
        )
        built.line_width(0).stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL))
    if panel.kind == "band":
        bars = {"custom.drawStyle": "bars", "custom.fillOpacity": 100, "custom.lineWidth": 0}
        _override(built, [*panel.columns][1], bars | {"color": {"mode": "fixed", "fixedColor": COLOUR}})
        orange: dict[str, object] = {"color": {"mode": "fixed", "fixedColor": "orange"}}
        edge = orange | {"custom.lineWidth": 0, "custom.showPoints": "never"}
        _override(built, "expected", orange)
        _override(built, "low", edge)
        _override(built, "high", edge | {"custom.fillBelowTo": "low", "custom.fillOpacity": 20})
    return built

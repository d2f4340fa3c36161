"""A panel's rows, as a table, a chart's data or CSV."""

import csv
import io
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dashboards.panels.base import Dashboard, Panel
from dashboards.selection import Selection
from warehouse.store import Store

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


@dataclass(frozen=True)
class Result:
    """In a row, None stands for a count that is withheld, or for a figure that would need one."""

    panel: Panel
    selection: Selection
    rows: list[dict[str, Any]]
    marks: list[tuple[datetime, str, str]]

    def csv(self) -> str:
        out = io.StringIO()
        writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(self.panel.columns)
        writer.writerows(map(_csv_cell, row.values()) for row in self.rows)
        return out.getvalue()

    def chart(self) -> dict[str, Any]:
        """What static/charts.js draws. Each series has a value at each time."""
        names = list(self.panel.columns)
        times = sorted({row["time"] for row in self.rows})
        if self.panel.kind == "band":
            series = {name: [row[name] for row in self.rows] for name in names[1:]}
        else:
            values = {(row["series"], row["time"]): row[names[-1]] for row in self.rows}
            found = sorted({name for name, _ in values})
            series = {name: [values.get((name, time), 0) for time in times] for name in found}
        selection, points = self.selection, self.panel.points
        return {
            "kind": self.panel.kind,
            "unit": self.panel.columns[names[-1]],
            "start": selection.start,
            "end": selection.end,
            "step": (selection.end - selection.start) // points if points else selection.step,
            "times": [int(time.timestamp()) for time in times],
            "series": list(series.items()),
            "marks": [{"time": time.timestamp(), "text": text, "tag": tag} for time, text, tag in self.marks],
        }


def run_panel(store: Store, panel: Panel, selection: Selection, marks: list[Any] | None = None) -> Result:
    rows = [dict(zip(panel.columns, row, strict=True)) for row in selection.rows(store, panel.sql)]
    return Result(panel, selection, rows, marks or [])


def run_dashboard(store: Store, dashboard: Dashboard, selection: Selection) -> list[Result]:
    marks = selection.rows(store, dashboard.marks)
    return [run_panel(store, panel, selection, marks) for panel in dashboard.panels]


def _csv_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, so such text gets an apostrophe."""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value

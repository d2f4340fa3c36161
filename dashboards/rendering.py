"""The HTML templates, which escape all that they are given, and how they write figures."""

from datetime import date, datetime
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dashboards.panels.base import EVERY, Unit

STATIC = files("dashboards") / "static"


def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("dashboards"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": figure, "heading": heading, "window": _window}
    environment.globals["EVERY"] = EVERY
    return environment


def heading(column: str) -> str:
    return column.replace("_", " ").capitalize()


def figure(value: Any, unit: Unit) -> str:
    match value, unit:
        case datetime(), "time":
            return f"{value.day} {value:%b %Y, %H:%M}"
        case date(), _:
            return f"{value.day} {value:%b %Y}"
        case _, "count":
            return f"{value:,}"
        case _, "share":
            return f"{value:.1%}" if 0 < value < 0.1 else f"{value:.0%}"
        case _, "number":
            return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 3):.3g}"
        case _, "seconds":
            return f"{value * 1000:.0f} ms" if value < 1 else f"{value:,.1f} s"
    return str(value)


def _window(hours: int) -> str:
    length, unit = (hours // 24, "day") if hours % 24 == 0 else (hours, "hour")
    return unit if length == 1 else f"{length} {unit}s"

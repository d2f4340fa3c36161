"""The themes behind a stressor or an alert, as a page and in the JSON API. They are found when asked for."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from dashboards.console.api import find_alert, find_stressor
from dashboards.console.context import Console, Context
from dashboards.console.pages import Page
from warehouse import themes
from warehouse.themes import Sample, Theme, Themes

router = APIRouter()


class Subject(BaseModel):
    stressor: int | None = Field(default=None, ge=0, lt=2**64, description="A stressor's id.")
    alert: str | None = Field(default=None, max_length=200, description="An alert's id.")


@router.get("/api/themes", tags=["themes"])
def list_themes(subject: Annotated[Subject, Query()], console: Context) -> dict[str, Any]:
    """Of a stressor, an alert or all posts: the `themes` in `posts` of the `total` whose text is stored."""
    *_, sample = _behind(console, subject)
    return msgspec.to_builtins(_find(console, sample)) | {"total": sample.total}


@router.get("/themes", include_in_schema=False, response_class=HTMLResponse)
def themes_page(subject: Annotated[Subject, Query()], request: Request, console: Context) -> str:
    page = Page(request, console)
    name, address, sample = _behind(console, subject)
    found = _find(console, sample)
    charts = [_chart(theme, found.step) for theme in found.themes]
    step = themes.STEP_NAMES[found.step]
    return page.render(
        "themes.html", name=name, address=address, total=sample.total, found=found, charts=charts, step=step
    )


def _behind(console: Console, subject: Subject) -> tuple[str, str, Sample]:
    """The subject's name, its own page, and its posts."""
    store = console.store
    match subject.stressor, subject.alert:
        case None, None:
            return "all posts", "/", themes.all_posts(store)
        case int(stressor), None:
            entry = find_stressor(store, stressor)
            return entry.name, f"/stressors/{entry.id}", themes.stressor_posts(store, entry.id)
        case None, str(alert_id):
            alert = find_alert(store, alert_id)
            return f"the alert on {alert.stressor}", f"/alerts/{alert.id}", themes.alert_posts(store, alert)
    raise HTTPException(422, "Give a stressor or an alert, and not both.")


def _find(console: Console, sample: Sample) -> Themes:
    if not sample.posts:
        raise HTTPException(404, themes.NO_POSTS)
    return console.actions.themes(sample.posts)


def _chart(theme: Theme, step: int) -> dict[str, Any]:
    """What static/charts.js draws."""
    times = [int(interval.time.timestamp()) for interval in theme.course]
    series = [("posts", [interval.posts for interval in theme.course])]
    period = {"start": times[0], "end": times[-1] + step, "step": step}
    return {"kind": "stack", "unit": "count", "times": times, "series": series, "marks": []} | period

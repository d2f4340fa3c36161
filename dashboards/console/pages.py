"""The console's pages. They only read: whatever changes something goes through the API."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from dashboards.console import api
from dashboards.console.actions import LONGEST_POST
from dashboards.console.api import Chosen
from dashboards.console.context import Console, Context
from dashboards.panels import MODEL, OVERVIEW, PIPELINE, STRESSOR
from dashboards.panels.alert import ALERT, EVIDENCE
from dashboards.panels.base import EVERY, POSTS_EXTENT, Dashboard
from dashboards.panels.stressor import COMPANY, PLACES, WORDINGS
from dashboards.results import run_dashboard, run_panel
from dashboards.selection import CHOICES, Filters, select
from warehouse import alerts, labels, models, training
from warehouse.catalogue import Catalogue
from warehouse.records import Alert
from warehouse.trends import WEEK

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

# The term that raised an alert: the one that gave it its first wording.
_RISEN = """
SELECT term, wordings[1] AS wording FROM alert_signals FINAL WHERE alert = {alert:String} AND is_core
ORDER BY time, wording != {wording:String}, term != {stressor:UInt64}, term LIMIT 1"""


@router.get("/")
def overview(request: Request, console: Context, filters: Chosen) -> str:
    return _dashboard(request, console, "overview.html", OVERVIEW, filters)


@router.get("/pipeline")
def pipeline(request: Request, console: Context, filters: Chosen) -> str:
    return _dashboard(request, console, "dashboard.html", PIPELINE, filters)


@router.get("/model")
def model(request: Request, console: Context, filters: Chosen) -> str:
    return _dashboard(request, console, "model.html", MODEL, filters, **_learning(console))


@router.get("/stressors")
def catalogue(request: Request, console: Context, search: Annotated[str, Query(max_length=200)] = "") -> str:
    page = Page(request, console)
    stressors = api.list_stressors(console, search)
    return page.render("catalogue.html", stressors=stressors, search=search, most=api.MOST_STRESSORS)


@router.get("/stressors/{stressor_id}")
def stressor(stressor_id: int, request: Request, console: Context, filters: Chosen) -> str:
    entry = api.find_stressor(console.store, stressor_id)
    filters = filters.model_copy(update={"stressor": entry.id})
    return _dashboard(request, console, "stressor.html", STRESSOR, filters, entry=entry)


@router.get("/alerts")
def alert_list(request: Request, console: Context) -> str:
    return Page(request, console).render("alerts.html", alerts=alerts.list_alerts(console.store)[::-1])


@router.get("/alerts/{alert_id}")
def alert(alert_id: str, request: Request, console: Context) -> str:
    page, store = Page(request, console), console.store
    found = api.find_alert(store, alert_id)
    around = select(store, ALERT, _around(console, found), console.floor)
    first_wording = next(iter(found.phrases), "")
    risen = store.rows(_RISEN, alert=found.id, wording=first_wording, stressor=found.stressor_id)
    term, wording = risen[0] if risen else (found.stressor_id, "")
    term = Catalogue(store).head(term)
    title = (
        f"Authors who name {found.stressor}"
        if term == found.stressor_id
        else f"Authors who write “{wording}”"
    )
    evidence = replace(around, stressor=term, community=found.community or EVERY)
    results = [run_panel(store, replace(EVIDENCE, title=title), evidence, around.rows(store, STRESSOR.marks))]
    since = replace(
        around, step=WEEK, start=int((found.time - timedelta(hours=found.window_hours)).timestamp())
    )
    results += [run_panel(store, panel, since) for panel in (WORDINGS, PLACES, COMPANY)]
    return page.render("alert.html", alert=found, results=results, queue=_queues(console).get(found.id))


@router.get("/label")
def label(request: Request, console: Context, alert: str | None = None) -> str:
    page = Page(request, console)
    queues = _queues(console)
    chosen = api.find_alert(console.store, alert) if alert else None
    return page.render("label.html", alert=chosen, queues=queues, enough=labels.ENOUGH, **_learning(console))


@router.get("/try")
def try_a_post(request: Request, console: Context) -> str:
    return Page(request, console).render("try.html", longest=LONGEST_POST)


@router.get("/docs")
def api_docs(request: Request, console: Context) -> str:
    return Page(request, console).render("docs.html")


class Page:
    """Made before a page's queries, so that a change during them is noticed at the browser's next look."""

    def __init__(self, request: Request, console: Console) -> None:
        self._console = console
        self._common = {"path": request.url.path, "revision": api.revision(console.store)}

    def render(self, template: str, **values: Any) -> str:
        values = self._common | {"floor": self._console.floor} | values
        return self._console.templates.get_template(template).render(values)


def _dashboard(
    request: Request, console: Console, template: str, dashboard: Dashboard, filters: Filters, **values: Any
) -> str:
    page, store = Page(request, console), console.store
    selection = select(store, dashboard, filters, console.floor)
    given = filters.model_dump(mode="json", exclude_defaults=True, exclude={"stressor"})
    return page.render(
        template,
        dashboard=dashboard,
        filters=filters,
        given=given,
        query=urlencode(given),
        selection=selection,
        choices={name: store.column(sql, floor=console.floor) for name, sql in CHOICES.items()},
        has_data=store.rows(dashboard.extent)[0][0] is not None,
        results=run_dashboard(store, dashboard, selection),
        **values,
    )


def _around(console: Console, alert: Alert) -> Filters:
    """Enough time before an alert to show what is usual, and up to half as much after it."""
    hourly = alert.window_hours < 24
    before = timedelta(days=2 if hourly else 60) + timedelta(hours=alert.window_hours)
    newest = console.store.rows(POSTS_EXTENT)[0][1] or alert.time
    end = min(alert.time + before / 2, max(newest, alert.time) - timedelta(seconds=1))
    start = (alert.time - before).date()
    window = alert.window_hours if hourly else alert.window_hours // 24
    return Filters(
        start=start,
        end=end.date(),
        step="hour" if hourly else "day",
        stressor=alert.stressor_id,
        window=window,
    )


def _queues(console: Console) -> dict[str, dict[str, Any]]:
    """The queue of each alert that has one, newest alert first."""
    columns = ("alert", "stressor", "waiting", "labelled")
    rows = console.store.rows(
        f"SELECT {', '.join(columns)} FROM label_queue JOIN alerts ON label_queue.alert = alerts.id"
        " WHERE state != 'dismissed' ORDER BY time DESC"
    )
    return {row[0]: dict(zip(columns, row, strict=True)) for row in rows}


def _learning(console: Console) -> dict[str, Any]:
    """The serving model, and the latest training with its verdict."""
    store, line = console.store, console.actions.line
    verdicts = models.verdicts(store)
    latest = next(iter(training.pending(store) or training.list_requests(store)[::-1]), None)
    return {
        "serving": models.serving(store, line),
        "line": line,
        "versions": models.list_versions(store, line)[::-1],
        "latest": latest,
        "verdict": verdicts.get(latest.model) if latest else None,
        "verdicts": verdicts,
    }

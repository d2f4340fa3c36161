"""The JSON API's panels, alerts and catalogue."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, Field

from dashboards.console.context import Console, Context
from dashboards.panels import PANELS
from dashboards.panels.base import EVERY
from dashboards.results import Result, run_panel
from dashboards.selection import Filters, select
from warehouse import alerts, trends
from warehouse.catalogue import Catalogue
from warehouse.records import Alert, Entry
from warehouse.store import Store

MOST_STRESSORS = 200

router = APIRouter(prefix="/api")
Chosen = Annotated[Filters, Query()]

_CATALOGUE = f"""
SELECT toString(id), name, category, built_in, muted, if(heard, total, NULL) AS posts FROM catalogue
LEFT JOIN (
    SELECT stressor_id AS id, sum(posts) AS total, max(authors) >= {{floor:UInt32}} AS heard
    FROM stressor_trends WHERE step = {trends.WEEK} AND community = '{EVERY}' GROUP BY id
) AS counted USING id
WHERE if({{search:String}} = '', heard OR muted, positionCaseInsensitiveUTF8(name, {{search:String}}) > 0)
ORDER BY posts DESC, name LIMIT {MOST_STRESSORS}"""


class PanelEntry(BaseModel):
    id: str
    dashboard: str
    title: str
    about: str
    columns: list[str]


class PanelRows(BaseModel):
    """The period is widened to whole intervals of `step` seconds, and runs up to but not including `end`."""

    start: datetime
    end: datetime
    step: int
    rows: list[dict[str, Any]]


class Decision(BaseModel):
    state: Literal["open", "acknowledged", "resolved", "dismissed"]


class Stressor(BaseModel):
    id: str
    name: str
    category: str
    built_in: bool
    muted: bool
    posts: int | None = Field(description="Of all time.")


class Renaming(BaseModel):
    name: str = Field(max_length=100)


class Merger(BaseModel):
    into: str = Field(max_length=200, description="The name or id of the stressor that takes this one.")


class Muting(BaseModel):
    muted: bool


@router.get("/panels", tags=["panels"])
def list_panels() -> list[PanelEntry]:
    return [
        PanelEntry(id=one.id, dashboard=board.id, title=one.title, about=one.about, columns=[*one.columns])
        for board, one in PANELS.values()
    ]


@router.get("/panels/{panel}.csv", tags=["panels"], response_class=Response)
def export_panel(panel: str, filters: Chosen, console: Context) -> Response:
    """Text that starts like a spreadsheet's formula gets an apostrophe. A withheld count is empty."""
    content = _run(console, panel, filters).csv()
    saving = {"Content-Disposition": f'attachment; filename="{panel}.csv"'}
    return Response(content, media_type="text/csv", headers=saving)


@router.get("/panels/{panel}", tags=["panels"])
def read_panel(panel: str, filters: Chosen, console: Context) -> PanelRows:
    result = _run(console, panel, filters)
    start, end = (datetime.fromtimestamp(at, UTC) for at in (result.selection.start, result.selection.end))
    return PanelRows(start=start, end=end, step=result.selection.step, rows=result.rows)


@router.get("/revision", tags=["panels"])
def read_revision(console: Context) -> str:
    """Changes whenever the store does."""
    return revision(console.store)


@router.get("/alerts", tags=["alerts"])
def list_alerts(console: Context) -> list[dict[str, Any]]:
    """Oldest first, with the fields of `stresswatch alerts --json`."""
    return [alerts.as_json(alert) for alert in alerts.list_alerts(console.store)]


@router.post("/alerts/{alert}/state", tags=["alerts"])
def decide_alert(alert: str, decision: Decision, console: Context) -> dict[str, Any]:
    alerts.decide(console.store, find_alert(console.store, alert).id, decision.state)
    return alerts.as_json(find_alert(console.store, alert))


@router.get("/stressors", tags=["catalogue"])
def list_stressors(console: Context, search: Annotated[str, Query(max_length=200)] = "") -> list[Stressor]:
    """The 200 most named of those that have reached the floor in some week, or whose name matches."""
    rows = console.store.rows(_CATALOGUE, floor=console.floor, search=search.strip())
    return [Stressor(**dict(zip(Stressor.model_fields, row, strict=True))) for row in rows]


@router.post("/stressors/{stressor}/rename", tags=["catalogue"], status_code=204)
def rename_stressor(stressor: str, renaming: Renaming, console: Context) -> None:
    with _editing(console) as catalogue:
        catalogue.rename(catalogue.find(stressor), renaming.name)


@router.post("/stressors/{stressor}/merge", tags=["catalogue"], status_code=204)
def merge_stressor(stressor: str, merger: Merger, console: Context) -> None:
    with _editing(console) as catalogue:
        catalogue.merge(catalogue.find(stressor), catalogue.find(merger.into))


@router.post("/stressors/{stressor}/mute", tags=["catalogue"], status_code=204)
def mute_stressor(stressor: str, muting: Muting, console: Context) -> None:
    with _editing(console) as catalogue:
        catalogue.mute(catalogue.find(stressor), muted=muting.muted)


def revision(store: Store) -> str:
    return store.column(
        "SELECT toString(sum(newest)) FROM (SELECT max(greatest(max_block_number, data_version)) AS newest"
        " FROM system.parts WHERE database = currentDatabase() AND active GROUP BY table, partition_id)"
    )[0]


def find_alert(store: Store, alert_id: str) -> Alert:
    if alert := alerts.get(store, alert_id):
        return alert
    raise HTTPException(404, "No alert has this id.")


def find_stressor(store: Store, stressor_id: int) -> Entry:
    known = Catalogue(store)
    if not (entry := known.entries.get(known.head(stressor_id))):
        raise HTTPException(404, "No stressor has this id.")
    return entry


def _run(console: Console, panel_id: str, filters: Filters) -> Result:
    if panel_id not in PANELS:
        raise HTTPException(404, "No panel has this id. /api/panels lists them.")
    dashboard, panel = PANELS[panel_id]
    return run_panel(console.store, panel, select(console.store, dashboard, filters, console.floor))


@contextmanager
def _editing(console: Console) -> Iterator[Catalogue]:
    with console.store.writing():
        yield Catalogue(console.store)
        trends.refresh(console.store, console.floor)

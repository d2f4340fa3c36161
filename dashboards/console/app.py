"""Putting the console together."""

import logging
import threading
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from dashboards.console import actions as action_routes
from dashboards.console import api, pages, themes
from dashboards.console.context import Actions, Console
from dashboards.console.guard import HEALTH, Guard
from dashboards.errors import DashboardError
from dashboards.rendering import templates
from warehouse import trends
from warehouse.errors import StoreError
from warehouse.store import Store

COUNT_EVERY = 2.0  # Seconds between looks for posts that the panels' counts do not hold yet.


def create_app(
    store: Store,
    floor: int,
    actions: Actions,
    *,
    refusals: Collection[type[Exception]] = (),
    hosts: Collection[str] = (),
    password: str | None = None,
) -> FastAPI:
    """`refusals` are the errors of `actions` whose messages are meant for the user."""
    app = FastAPI(
        title="Stresswatch",
        summary="Times are in UTC. A count that too few authors stand behind is null.",
        version=version("stresswatch"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        lifespan=_counting,
    )
    app.state.console = Console(store, floor, actions, templates())
    app.middleware("http")(Guard(hosts, password))
    app.include_router(api.router)
    app.include_router(action_routes.router)
    app.include_router(pages.router)
    app.include_router(themes.router)
    app.add_api_route(HEALTH, lambda: "ok\n", response_class=PlainTextResponse, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("dashboards", "static")]))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_swagger", "resources")]))
    for error in (HTTPException, RequestValidationError, DashboardError, StoreError, *refusals):
        app.add_exception_handler(error, _refuse)
    return app


def _refuse(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, message = error.status_code, error.detail
        case RequestValidationError():  # Never the values, which may be a post.
            faults = (
                f"{'.'.join(map(str, fault['loc'][1:])) or 'body'}: {fault['msg']}"
                for fault in error.errors()
            )
            status, message = 422, "; ".join(faults)
        case _:
            status, message = 400, str(error)
    if request.scope["path"].startswith("/api/"):
        return JSONResponse({"detail": message}, status)
    page = request.app.state.console.templates.get_template("error.html")
    return HTMLResponse(page.render(message=message, status=status, path=""), status)


@asynccontextmanager
async def _counting(app: FastAPI) -> AsyncIterator[None]:
    console: Console = app.state.console
    stopping = threading.Event()

    def keep_counting() -> None:
        while not stopping.wait(COUNT_EVERY):
            try:
                trends.refresh(console.store, console.floor, sparing=True)
            except StoreError as error:
                logging.getLogger(__name__).warning("The panels are behind the store: %s", error)

    counter = threading.Thread(target=keep_counting, name="counting", daemon=True)
    counter.start()
    yield
    stopping.set()
    counter.join()

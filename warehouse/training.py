"""Durable requests for training, which anyone may file and one worker takes."""

import secrets
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from warehouse.store import Store

Reason = Literal["alert", "demand", "half-year"]


class Request(Struct, frozen=True):
    """`outcome` says in a sentence what came of it, and `model` is the candidate, if there was one."""

    id: str
    reason: Reason
    alert: str
    asked: datetime
    state: Literal["waiting", "running", "promoted", "refused", "unchanged", "failed"] = "waiting"
    attempts: int = 0
    outcome: str = ""
    model: str = ""
    labels_until: int = 0
    finished: datetime | None = None


def ask(store: Store, request: Request) -> None:
    """Files a request, unless one with its id was ever filed."""
    with store.writing():
        if not store.rows("SELECT 1 FROM request_states WHERE id = {id:String}", id=request.id):
            update(store, request)


def ask_now(store: Store, now: datetime) -> Request:
    """Asks for training on the labels so far. A request that has yet to start stands for this one."""
    with store.writing():
        waiting = (one for one in pending(store) if one.state == "waiting" and one.reason == "demand")
        request = next(waiting, Request(f"demand-{secrets.token_hex(4)}", "demand", "", now))
        ask(store, request)
    return request


def update(store: Store, request: Request) -> None:
    store.insert("request_states", [asdict(request) | {"written": store.stamp()}])


def list_requests(store: Store) -> list[Request]:
    """All requests, oldest first."""
    sql = f"SELECT {', '.join(Request.__struct_fields__)} FROM request_states FINAL ORDER BY asked, id"
    return [Request(*row) for row in store.rows(sql)]


def pending(store: Store) -> list[Request]:
    """Those that are waiting or running, oldest first."""
    return [request for request in list_requests(store) if request.finished is None]

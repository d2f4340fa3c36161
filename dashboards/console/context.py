"""What the console is handed, and how a request reaches it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Protocol

from fastapi import Depends, Request
from jinja2 import Environment
from pydantic import BaseModel, Field

from warehouse.store import Store
from warehouse.themes import Themes, Written


class FoundSpan(BaseModel):
    start: int = Field(description="In code points.")
    end: int
    text: str
    name: str
    category: str
    score: float


class Reading(BaseModel):
    """What the model finds in a post. The clinical readings are for groups, and are never given here."""

    model: str
    readable: bool
    spans: list[FoundSpan]
    stress: float | None
    wellness: list[str]


class Actions(Protocol):
    """All that needs a model. `line` names the family of models that this console serves."""

    @property
    def line(self) -> str: ...

    def tag(self, text: str) -> Reading: ...

    def themes(self, posts: Sequence[Written]) -> Themes: ...

    def adapt_now(self) -> object: ...

    def promote(self, model: str) -> object: ...

    def roll_back(self) -> object: ...


@dataclass(frozen=True)
class Console:
    store: Store
    floor: int
    actions: Actions
    templates: Environment


def _console(request: Request) -> Console:
    return request.app.state.console


Context = Annotated[Console, Depends(_console)]

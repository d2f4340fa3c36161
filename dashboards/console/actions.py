"""The JSON API's labels and models: from a queued post to a promotion."""

from datetime import UTC, datetime

from fastapi import APIRouter, HTTPException
from msgspec.structs import replace
from pydantic import BaseModel, Field

from dashboards.console.context import Context, Reading
from warehouse import labels
from warehouse.labels import Label, Mark
from warehouse.store import Store

LONGEST_POST = 100_000

router = APIRouter(prefix="/api")


class Span(BaseModel):
    start: int = Field(description="In code points.")
    end: int


class Spans(BaseModel):
    spans: list[Span] = Field(description="Every stressor in the post. None is a label too.")


class QueuedPost(Spans):
    id: str
    text: str
    suggested_by: str = Field(description="The language model whose spans these are. Empty for the tagger's.")


class Pasted(BaseModel):
    text: str = Field(max_length=LONGEST_POST)


@router.get("/labels/waiting", tags=["labels"])
def list_waiting_posts(console: Context, alert: str | None = None) -> list[QueuedPost]:
    """The posts to label, most informative first, with suggested spans. They may be distressing to read."""
    return [
        QueuedPost(
            id=one.id,
            text=one.text,
            spans=[Span(start=s.start, end=s.end) for s in one.spans],
            suggested_by=one.source,
        )
        for one in labels.waiting(console.store, alert, prompted=True)
    ]


@router.put("/labels/{label}", tags=["labels"], status_code=204)
def save_label(label: str, marked: Spans, console: Context) -> None:
    """Labels a waiting post. A span that was suggested keeps its category."""
    post = _waiting(console.store, label)
    suggested = {(span.start, span.end): span for span in post.spans}
    spans = tuple(suggested.get((s.start, s.end), Mark(s.start, s.end)) for s in marked.spans)
    labels.save(console.store, [replace(post, spans=spans)], "console", datetime.now(UTC))


@router.delete("/labels/{label}", tags=["labels"], status_code=204)
def remove_label(label: str, console: Context) -> None:
    """Its post waits again."""
    labels.remove(console.store, [label])


@router.post("/labels/{label}/skip", tags=["labels"], status_code=204)
def skip_post(label: str, console: Context) -> None:
    labels.skip(console.store, _waiting(console.store, label).id)


@router.post("/models/adapt", tags=["models"], status_code=204)
def adapt_now(console: Context) -> None:
    """Asks for training on the labels so far. The panels `training` and `gate` say what came of it."""
    console.actions.adapt_now()


@router.post("/models/rollback", tags=["models"], status_code=204)
def roll_back(console: Context) -> None:
    """Undoes the latest promotion."""
    console.actions.roll_back()


@router.post("/models/{model}/promote", tags=["models"], status_code=204)
def promote(model: str, console: Context) -> None:
    """Makes a model serve, whatever the gate said of it."""
    console.actions.promote(model)


@router.post("/tag", tags=["models"])
def tag_post(post: Pasted, console: Context) -> Reading:
    """Reads a post with the serving model. Nothing is stored."""
    return console.actions.tag(post.text)


def _waiting(store: Store, label: str) -> Label:
    for post in labels.waiting(store):
        if post.id == label:
            return post
    raise HTTPException(409, "This post no longer waits for a label: it was labelled, skipped or removed.")

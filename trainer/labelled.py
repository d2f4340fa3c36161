"""Labelled posts: one record for every task, and the reader of their JSON Lines files."""

import re
import sys
from codecs import BOM_UTF8
from pathlib import Path
from typing import Annotated

import msgspec

from modelserver.errors import ModelError
from modelserver.readings import CATEGORIES, SEVERITIES, WELLNESS

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SAD_CATEGORIES = {
    "Work": ("work",),
    "School": ("school",),
    "Financial Problem": ("money",),
    "Health, Fatigue, or Physical Pain": ("health",),
    "Family Issues": ("family",),
    "Social Relationships": ("social", "affection"),
    "Everyday Decision Making": (),
    "Emotional Turmoil": (),
    "Other": (),
}
"""The labels of the Stress Annotated Dataset, and the categories that mean the same."""

_NOISE = re.compile(r"https?://\S+|<url>|\[link\]|[\W_]")


class Mention(msgspec.Struct, frozen=True):
    """A labelled stressor, in code points of its post."""

    start: int
    end: int
    category: str | None = None
    name: str | None = None


class Labelled(msgspec.Struct, frozen=True):
    """A post and whatever is known about it. None means not labelled; no spans at all is a label."""

    text: str
    id: str | int = ""
    time: str | None = None
    community: str | None = None
    spans: tuple[Mention, ...] | None = None
    stress: bool | None = None
    wellness: tuple[str, ...] | None = None
    severity: str | None = None
    suicidal_ideation: bool | None = None
    categories: tuple[str, ...] | None = None
    """The post's stressor is of one of these."""


class _Row(Labelled, frozen=True):
    """Also the fields of the public sets."""

    label: Annotated[int, msgspec.Meta(ge=0, le=1)] | bool | str | None = None
    labels: tuple[str, ...] | None = None
    subreddit: str | None = None
    period: str | None = None
    is_covid: int = 0
    severity: str | float | None = None  # type: ignore[assignment]  # SAD's is a rating, of no use here.


_ADVICE = (
    "Correct or remove the line: docs/models.md gives the fields. To convert a file of doccano, Label Studio "
    "or MISE, use `stresswatch labels import` and `labels export`."
)


def read(path: Path) -> list[Labelled]:
    """Read JSON Lines, plain or .zst: our own labelled posts, or those of the public sets."""
    decoder = msgspec.json.Decoder(_Row)
    posts = []
    with zstd.open(path) if path.suffix == ".zst" else path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    posts.append(_checked(_labelled(decoder.decode(line.removeprefix(BOM_UTF8)))))
            except ValueError as error:
                raise ModelError(f"{path}, line {number}: {error}. {_ADVICE}") from error
    return posts


def fingerprint(text: str) -> str:
    """What two copies of a text share: the first 200 letters and digits, without case or links."""
    return _NOISE.sub("", text[:1000].lower())[:200]


def _labelled(row: _Row) -> Labelled:
    time = row.time
    if row.period:  # MISE: 2019H2.
        time = f"{row.period[:4]}-{'06-30' if row.period.endswith('1') else '12-31'}"
    elif row.is_covid:
        time = "2020-12-31"
    label = row.label
    severity = label if label in SEVERITIES else row.severity
    return Labelled(
        row.text,
        row.id,
        time,
        row.community or row.subreddit,
        row.spans,
        bool(label) if isinstance(label, int) else row.stress,
        row.wellness if row.labels is None else tuple(name.lower() for name in row.labels),
        severity if isinstance(severity, str) else None,
        label == "suicide" if label in ("suicide", "depression") else row.suicidal_ideation,
        SAD_CATEGORIES.get(str(label)) or row.categories,
    )


def _checked(post: Labelled) -> Labelled:
    for span in post.spans or ():
        if not 0 <= span.start < span.end <= len(post.text):
            raise ValueError(f"the span {span.start}-{span.end} is not within {len(post.text)} characters")
        if span.category not in (None, *CATEGORIES):
            raise ValueError(f"a span's category is not one of {', '.join(CATEGORIES)}")
    if not set(post.wellness or ()) <= set(WELLNESS):
        raise ValueError(f"a wellness label is not one of {', '.join(WELLNESS)}")
    if post.severity not in (None, *SEVERITIES):
        raise ValueError(f"the severity is not one of {', '.join(SEVERITIES)}")
    return post

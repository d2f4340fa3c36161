"""The records that travel between the sources, the agents and the store."""

from datetime import datetime
from typing import Literal

from msgspec import Struct


class Post(Struct, frozen=True):
    """A post as read. Its key is `(platform, id)`; `time` is in UTC, and every stored post has one.

    `image` is a path under the user's folder of images. It is never stored.
    """

    id: str
    text: str
    time: datetime | None = None
    platform: str = ""
    community: str = ""
    author: str = ""
    language: str = ""
    comments: int | None = None
    likes: int | None = None
    reposts: int | None = None
    is_repost: bool = False
    image: str = ""


class Deletion(Struct, frozen=True):
    """A source's word that a post was deleted."""

    id: str
    platform: str = ""


class Reject(Struct, frozen=True):
    """A record that could not be read. `reason` never quotes the post; `raw` is the record itself."""

    source: str
    line: int
    reason: str
    raw: str


class Mention(Struct, frozen=True):
    """A span with the stressor that it names. `wording` is its text in normal form."""

    start: int
    end: int
    wording: str
    wording_id: int
    stressor: int
    name: str
    category: str
    score: float


class Media(Struct, frozen=True):
    """A cross-media reading. `version` stands for the model and the image's file.

    `drive` is kept to judge the post again beside its author's others. It is empty where there can be none.
    """

    model: str
    version: str
    category: str | None
    stress: float | None
    modalities: tuple[str, ...]
    image_fault: str | None = None
    drive: tuple[float, ...] = ()


class Tagged(Struct, frozen=True):
    """A post with all that was read from it, ready to store.

    `phrases` are the ids of its words and word pairs, and `cued` those that it gives as a cause of stress.
    Copies of one text share a `fingerprint`. `clinical` is (depression, severity, suicidal ideation), with
    None for what the model has not learnt. `model` read the post, and `models` names all that were serving.
    """

    post: Post
    model: str
    mentions: tuple[Mention, ...] = ()
    phrases: tuple[int, ...] = ()
    cued: tuple[int, ...] = ()
    fingerprint: int = 0
    readable: bool = True
    stress: float | None = None
    wellness: tuple[str, ...] = ()
    clinical: tuple[float | None, str | None, float | None] | None = None
    models: str = ""
    media: Media | None = None


class Entry(Struct, frozen=True):
    """A stressor in the catalogue. `merged_into` is 0, or the id of an entry that is not itself merged."""

    id: int
    name: str
    category: str
    built_in: bool = False
    merged_into: int = 0
    muted: bool = False


class Alert(Struct, frozen=True, kw_only=True):
    """An alert. The fields up to `live` are as they stood when it was raised; the rest follow it since.

    `community` is empty where no one community holds it. `live` is false for an alert found in history.
    """

    id: str
    time: datetime
    kind: Literal["new", "surge", "seasonal"]
    stressor: str
    phrases: list[str]
    community: str
    authors: int
    expected: float
    stressor_id: int
    category: str
    window_hours: int
    first_seen: datetime
    live: bool
    state: Literal["open", "acknowledged", "resolved", "dismissed"] = "open"
    last_seen: datetime | None = None
    wordings: list[str] = []
    communities: list[str] = []


class Signal(Struct, frozen=True):
    """A rise of one term that an alert gathered, which keeps it open `until` then.

    Core terms stand for the event itself: later rises are gathered when they come with one of these.
    """

    alert: str
    time: datetime
    until: datetime
    term: int
    is_core: bool
    wordings: list[str]
    communities: list[str]

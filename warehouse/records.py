"""The records that travel between the sources, the agents and the store."""

from datetime import datetime

from msgspec import Struct


class Post(Struct, frozen=True):
    """A post as read. Its key is `(platform, id)`; `time` is in UTC, and only `tag` does without it."""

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

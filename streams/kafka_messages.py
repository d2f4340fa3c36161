"""Records as Kafka messages: a post is one JSON object, read by the rules of a JSON Lines file."""

from typing import Annotated

import msgspec

from streams.errors import InputError
from streams.sources import ReadOptions, Record, json_rows, limits
from streams.sources.posts import PostReader
from warehouse.records import Deletion, Post, Reject

_Name = Annotated[str, msgspec.Meta(max_length=limits.NAME_CHARACTERS)]


class _Deleted(msgspec.Struct, forbid_unknown_fields=True):
    deleted: Annotated[str, msgspec.Meta(min_length=1, max_length=limits.NAME_CHARACTERS)]
    platform: _Name = ""


def encode(record: Post | Deletion) -> tuple[bytes, bytes]:
    """The key and the value. All versions of a post share a key, and so a partition and an order."""
    value = record if isinstance(record, Post) else _Deleted(record.id, record.platform)
    return f"{record.platform}/{record.id}".encode(), msgspec.json.encode(value)


class MessageReader:
    """Reads one partition's messages. Whatever a message holds, the worst that comes of it is a Reject."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._posts = PostReader(source, ReadOptions(), note=lambda _: None)

    def read(self, offset: int, value: bytes | None) -> list[Record]:
        if not value:
            return [Reject(self._source, offset, "the message is empty", "")]
        try:
            text = value.decode()
        except UnicodeError:
            raw = value.decode(errors="backslashreplace")
            return [Reject(self._source, offset, "the message is not UTF-8", raw)]
        decoded = json_rows.decode(text)
        try:
            if isinstance(decoded, dict) and "deleted" in decoded and "text" not in decoded:
                deleted = msgspec.json.decode(value, type=_Deleted)
                return [Deletion(deleted.deleted, deleted.platform)]
            return list(self._posts.read([(offset, decoded, text)]))
        except msgspec.DecodeError:
            return [Reject(self._source, offset, "a deletion holds only an id and a platform, as text", text)]
        except InputError:
            return [Reject(self._source, offset, "the time is ambiguous; write it in ISO 8601", text)]

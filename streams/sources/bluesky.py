"""Bluesky's posts, live, through Jetstream."""

from collections.abc import Iterator
from urllib.parse import parse_qsl, urlencode, urlsplit

from streams.errors import InputError
from streams.sources import envelopes
from streams.sources.base import ReadOptions
from streams.sources.feed import Feed

_PUBLIC_HOST = "jetstream2.us-east.bsky.network"
_REWIND_MICROSECONDS = 3_000_000  # Jetstream advises a few seconds, for a playback with no gap.


class Bluesky(Feed):
    """`address` is empty for the public service, a host, or a WebSocket URL."""

    def __init__(self, address: str, options: ReadOptions) -> None:
        url = urlsplit(address if "://" in address else f"wss://{address or _PUBLIC_HOST}")
        if url.scheme not in ("ws", "wss") or not url.hostname or url.username or url.port == 0:
            raise InputError("Name a Jetstream as bluesky:, bluesky:HOST or bluesky:wss://HOST/subscribe.")
        self._url = url._replace(path=url.path.rstrip("/") or "/subscribe")
        super().__init__(f"bluesky:{self._url.geturl()}", options)

    def _address(self) -> str:
        ours = {"wantedCollections": envelopes.POST_COLLECTION}
        if self._cursor.isdecimal():
            ours["cursor"] = str(max(int(self._cursor) - _REWIND_MICROSECONDS, 1))
        given = [(name, value) for name, value in parse_qsl(self._url.query) if name not in ours]
        return self._url._replace(query=urlencode([*given, *ours.items()])).geturl()

    def _unpack(self, event: dict[str, object]) -> Iterator[object]:
        yield from envelopes.jetstream(event, trust_client=False)
        seen = event.get("time_us")
        # The rewind must not move the cursor back, or each failed attempt would go further.
        if isinstance(seen, int) and not (self._cursor.isdecimal() and seen <= int(self._cursor)):
            self._cursor = str(seen)

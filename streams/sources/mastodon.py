"""A Mastodon server's public posts, live. Its timeline fills in what the stream missed."""

import os
import re
import time
from collections.abc import Iterator
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlencode, urlsplit
from urllib.request import Request, urlopen

from streams.errors import InputError
from streams.sources import json_rows, limits
from streams.sources.base import ReadOptions, Unreadable
from streams.sources.feed import TIMEOUT_SECONDS, Feed
from warehouse.records import Deletion

TOKEN_VARIABLE = "STRESSWATCH_MASTODON_TOKEN"
_PAGE = 40
_PATH = re.compile(r"(?:/public(?P<local>/local)?|/tags/(?P<tag>[^/]+))?/?")


class Mastodon(Feed):
    """`address` is a host or URL, perhaps followed by /public/local or /tags/NAME."""

    _refusal_hint = f"Check the address, and put a user's access token (read:statuses) in {TOKEN_VARIABLE}."

    def __init__(self, address: str, options: ReadOptions) -> None:
        url = urlsplit(address if "://" in address else f"https://{address}")
        path = _PATH.fullmatch(url.path)
        if (
            url.scheme not in ("http", "https")
            or not url.hostname
            or url.username
            or url.port == 0
            or not path
        ):
            raise InputError(
                "Name a server as mastodon:HOST, mastodon:HOST/public/local or mastodon:HOST/tags/NAME."
            )
        self._origin = f"{url.scheme}://{url.netloc}"
        super().__init__(f"mastodon:{self._origin}{url.path.rstrip('/')}", options)
        if token := os.environ.get(TOKEN_VARIABLE, "").strip():
            self._headers["Authorization"] = f"Bearer {token}"
        if path["tag"]:
            tag = unquote(path["tag"])
            self._stream, self._timeline = {"stream": "hashtag", "tag": tag}, f"tag/{quote(tag)}?"
        elif path["local"]:
            self._stream, self._timeline = {"stream": "public:local"}, "public?local=true&"
        else:
            self._stream, self._timeline = {"stream": "public"}, "public?"

    def _get(self, path: str) -> Any:
        """The server's JSON, or None where it does not offer it."""
        request = Request(self._origin + path, headers={"User-Agent": "stresswatch"})
        for name, value in self._headers.items():
            request.add_unredirected_header(name, value)
        try:
            with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
                return json_rows.decode(response.read(limits.RECORD_CHARACTERS).decode(errors="replace"))
        except HTTPError as error:
            error.close()
            if error.code in (401, 403, 404, 422):
                return None
            raise

    def _page(self, **query: object) -> list[dict[str, Any]]:
        """Statuses of the timeline, oldest first."""
        page = self._get(f"/api/v1/timelines/{self._timeline}{urlencode(query)}")
        if isinstance(page, Unreadable):
            raise ConnectionError  # The answer was cut short, so ask again.
        if not isinstance(page, list):
            self._note("The server does not show its timeline, so posts made while disconnected are lost.")
            return []
        statuses = (status for status in page if isinstance(status, dict) and "id" in status)
        return sorted(statuses, key=lambda status: _rank(str(status["id"])))

    def _address(self) -> str:
        if not self._cursor:
            # Start from the newest status, so that even a break before the first post loses nothing.
            self._advance(next(iter(self._page(limit=1)), {}))
        own = "ws" + self._origin.removeprefix("http")
        try:
            # Large servers stream from another host.
            base = str(self._get("/api/v2/instance")["configuration"]["urls"]["streaming"])
        except (TypeError, KeyError):
            base = own
        if not base.startswith(("wss://", own.partition("//")[0])):  # The token never leaves TLS unasked.
            base = own
        return f"{base.rstrip('/')}/api/v1/streaming?{urlencode(self._stream)}"

    def _missed(self) -> Iterator[Iterator[object]]:
        while self._cursor and not self._closed.is_set():
            since = self._cursor
            yield self._recovered(self._page(min_id=since, limit=_PAGE))
            if self._cursor == since:
                return

    def _recovered(self, statuses: list[dict[str, Any]]) -> Iterator[object]:
        for status in statuses:
            # The server's id begins with the millisecond at which it took the status in.
            digits, now = str(status["id"]), time.time()
            taken = (int(digits) >> 16) / 1000 if digits.isdecimal() and 17 <= len(digits) <= 19 else now
            yield _row(status, min(taken, now))
            self._advance(status)

    def _unpack(self, event: dict[str, object]) -> Iterator[object]:
        payload = str(event.get("payload"))
        if event.get("event") == "delete":
            yield Deletion(payload, "mastodon")
        elif event.get("event") == "update":
            status = json_rows.decode(payload)
            if isinstance(status, dict):
                yield _row(status, time.time())
                self._advance(status)
            else:
                yield status
        elif "error" in event:
            raise InputError(f"{self.name}: the server refused the stream. {self._refusal_hint}")

    def _advance(self, status: dict[str, Any]) -> None:
        self._cursor = max(self._cursor, str(status.get("id", "")), key=_rank)


def _rank(status_id: str) -> tuple[int, str]:
    return len(status_id), status_id


def _row(status: dict[str, Any], received: float) -> dict[str, Any]:
    """`created_at` comes from the author's own server, so it is replaced."""
    return {"spoiler_text": ""} | status | {"created_at": received}

"""Refusing requests that the console's own user did not make."""

import secrets
from base64 import b64decode
from collections.abc import Awaitable, Callable, Collection
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
LARGEST_BODY = 1 << 20
HEALTH = "/healthz"

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none';"
    " form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """HTTP middleware. The check of Host stops another site from pointing its own name at this address."""

    def __init__(self, hosts: Collection[str], password: str | None) -> None:
        self._hosts = {host.lower() for host in (*LOOPBACK_NAMES, *hosts)}
        self._password = password

    async def __call__(self, request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            if request.scope["path"] != HEALTH:
                self._check_host(request)
                _check_origin(request)
                self._check_password(request)
                _check_size(request)
        except HTTPException as refusal:
            response: Response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
        else:
            response = await answer(request)
        response.headers.update(_HEADERS)
        # Posts must not linger in the browser's cache after they are forgotten.
        response.headers["Cache-Control"] = "no-cache" if "etag" in response.headers else "no-store"
        return response

    def _check_host(self, request: Request) -> None:
        try:
            name = urlsplit(f"//{request.headers.get('host', '')}").hostname
        except ValueError:
            name = None
        if name not in self._hosts:
            raise HTTPException(400, "The console does not go by this name. Serve it with --allow-host NAME.")

    def _check_password(self, request: Request) -> None:
        """HTTP Basic, with any user name. FastAPI's own reader would refuse a password that is not ASCII."""
        if self._password is None:
            return
        try:
            given = b64decode(request.headers.get("authorization", "").partition(" ")[2]).partition(b":")[2]
        except ValueError:
            given = b""
        if not secrets.compare_digest(given, self._password.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="Stresswatch", charset="UTF-8"'}
            raise HTTPException(401, "Give the console's password, with any user name.", challenge)


def _check_origin(request: Request) -> None:
    """Another site may link to a page, and nothing more. A client that is no browser sends neither header."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        followed_link = request.method == "GET" and headers.get("sec-fetch-mode") == "navigate"
        own = site in ("same-origin", "none") or followed_link
    else:
        own = headers.get("origin") in (None, f"http://{headers['host']}", f"https://{headers['host']}")
    if not own:
        raise HTTPException(403, "Requests from another site are refused.")


def _check_size(request: Request) -> None:
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "Give the body's Content-Length.")
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise HTTPException(413, f"A request may hold {LARGEST_BODY:,} bytes at most.")

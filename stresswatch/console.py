"""Wiring for the console: its address, and the actions that need a model."""

import signal
import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address

import click
import uvicorn
from fastapi import FastAPI

from dashboards.console.app import create_app
from dashboards.console.context import FoundSpan, Reading
from modelserver.errors import ModelError
from streams.errors import InputError
from stresswatch.learning import Learning
from stresswatch.settings import Settings
from stresswatch.tagging import Edits, line_spans
from stresswatch.topics import ThemeFinder
from warehouse import trends
from warehouse.store import Store
from warehouse.themes import Themes, Written

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8765


class ConsoleActions(Learning):
    """The loop's actions, reading one post, and finding themes."""

    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, settings)
        self._finder = ThemeFinder(settings.floor, settings.threads)

    def themes(self, posts: Sequence[Written]) -> Themes:
        return self._finder(posts)

    def tag(self, text: str) -> Reading:
        tagger = self.tagger()
        (reading,) = tagger.tag([text])
        # Reading the catalogue takes longer than reading a short post.
        spans = line_spans(text, reading, self._namer, Edits.read(self._store)) if reading.spans else []
        return Reading(
            model=reading.model or tagger.model_id,
            readable=reading.readable,
            spans=[FoundSpan(**span) for span in spans],
            stress=reading.stress,
            wellness=list(reading.wellness),
        )


def console_app(
    settings: Settings, store: Store, actions: ConsoleActions, hosts: tuple[str, ...] = ()
) -> FastAPI:
    password = settings.console_password.get_secret_value() if settings.console_password else None
    refusals = (InputError, ModelError)
    return create_app(store, settings.floor, actions, refusals=refusals, hosts=hosts, password=password)


def serve(
    settings: Settings, store: Store, port: int | None, host: str = LOOPBACK, names: tuple[str, ...] = ()
) -> None:
    """Serves until a signal stops it. With no `port` it takes the usual one, or any if that is in use."""
    with _listen(settings, host, port, names) as listener, ConsoleActions(store, settings) as actions:
        trends.refresh(store, settings.floor)
        address, port = listener.getsockname()[:2]
        app = console_app(settings, store, actions, (host, address, *names))
        shown = (
            LOOPBACK if ip_address(address).is_unspecified else f"[{address}]" if ":" in address else address
        )
        # The server stops on a signal and then raises it again, which must not cut the cleaning up short.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            click.echo(f"The console is at http://{shown}:{port}/ (Ctrl-C stops it).", err=True)
            # asyncio sets this only on its own sockets. Without it, each reply waits 40 ms for an ACK.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            config = uvicorn.Config(app, log_level="warning", server_header=False, ws="none")
            uvicorn.Server(config).run([listener])


def _listen(settings: Settings, host: str, port: int | None, names: tuple[str, ...]) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)[0]
        # Another name means that a proxy will bring others to the loopback address.
        if (names or not ip_address(address[0]).is_loopback) and not settings.console_password:
            raise InputError(
                "Others could reach the console there, and it shows posts. "
                "Set STRESSWATCH_CONSOLE_PASSWORD, or leave out --host and --allow-host."
            )
        if port is None:
            with suppress(OSError):
                return socket.create_server((address[0], USUAL_PORT), family=family)
        return socket.create_server((address[0], port or 0), family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"The console cannot listen on {host}: {error}. Give another --host or --port."
        ) from error

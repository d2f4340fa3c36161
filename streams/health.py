"""A worker's HTTP endpoints. They answer from the agents' event loop, so an answer shows that it runs."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.aiohttp import make_aiohttp_handler


@asynccontextmanager
async def serving(
    listen: tuple[str, int], registry: CollectorRegistry, faults: Callable[[], list[str]]
) -> AsyncIterator[None]:
    """`faults` names the steps that are failing."""

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="alive\n")

    async def ready(_: web.Request) -> web.Response:
        failing = ", ".join(faults())
        return (
            web.Response(status=503, text=f"failing: {failing}\n")
            if failing
            else web.Response(text="ready\n")
        )

    ProcessCollector(registry=registry)
    app = web.Application()
    app.add_routes(
        [
            web.get("/metrics", make_aiohttp_handler(registry)),
            web.get("/healthz", alive),
            web.get("/readyz", ready),
        ]
    )
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, *listen).start()
        yield
    finally:
        await runner.cleanup()

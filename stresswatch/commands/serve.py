"""`stresswatch serve`."""

import click

from stresswatch.commands.options import settings_options
from stresswatch.settings import Settings

port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="[default: 8765, or any free one if that is taken]",
)


@click.command()
@port_option
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback needs STRESSWATCH_CONSOLE_PASSWORD.",
)
@click.option(
    "--allow-host",
    "names",
    metavar="NAME",
    multiple=True,
    help="Another name or address that browsers reach the console by. Needs the password too.",
)
@settings_options("model", "language_models", "threads", "device", "floor", "trainer")
def command(port: int | None, host: str, names: tuple[str, ...], settings: Settings) -> None:
    """Serve the console: dashboards, alerts, labelling and the catalogue. It may run beside `run`."""
    from stresswatch.console import serve

    with settings.open_store() as store:
        serve(settings, store, port, host, names)

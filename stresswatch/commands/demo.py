"""`stresswatch demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from streams.errors import InputError
from streams.synthetic import DEMO_ONSET, DEMO_STRESSOR, demo_stream
from stresswatch.commands.serve import port_option
from stresswatch.printing import echo_alerts
from stresswatch.settings import Settings
from warehouse.alerts import list_alerts
from warehouse.store import Store


@click.command()
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the demo's store in this folder. [default: a temporary one]",
)
@click.option("--model", default="fast", show_default=True, help="fast, accurate, or a bundle's folder.")
@click.option("--no-serve", is_flag=True, help="Stop after printing the alerts.")
@port_option
def command(data: Path | None, model: str, no_serve: bool, port: int | None) -> None:
    """Replay a synthetic stream through the real pipeline, print its alerts, and serve the console."""
    from stresswatch.watching import watch

    click.echo(
        "Replaying ten weeks of synthetic posts: no person wrote them. A harmless festival comes and goes,\n"
        f"and from {DEMO_ONSET:%Y-%m-%d} one community starts to worry about a {DEMO_STRESSOR}.",
        err=True,
    )
    with TemporaryDirectory(prefix="stresswatch-demo-") as scratch:
        # None of the user's settings: the demo must not write to their store or page their team.
        settings = Settings.model_construct(data=data or Path(scratch), model=model)
        with Store(settings.data) as store:
            if store.rows("SELECT 1 FROM posts WHERE platform != 'synthetic' LIMIT 1"):
                raise InputError(f"{data} holds real posts. Give the demo a folder of its own.")
            watch(store, settings, [demo_stream()])
            echo_alerts(list_alerts(store))
            if not no_serve:
                from stresswatch.console import serve

                serve(settings, store, port)

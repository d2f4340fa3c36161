"""`stresswatch backup`."""

from pathlib import Path

import click

from stresswatch.commands.options import settings_options
from stresswatch.settings import Settings
from warehouse import backups


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@settings_options()
def command(file: Path, settings: Settings) -> None:
    """Write the store, its author key and the adapted models to a new zip file.

    The file holds posts' text, and neither expires nor forgets. Guard it, and delete it within 30 days.
    """
    with settings.open_store(create=False) as store:
        backups.write(store, file, settings.data / "models" / "adapted")
    click.echo(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).", err=True)

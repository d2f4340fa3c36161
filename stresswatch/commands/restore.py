"""`stresswatch restore`."""

from pathlib import Path

import click

from streams.errors import InputError
from stresswatch.commands.options import settings_options
from stresswatch.settings import Settings
from warehouse import backups, trends

_BACKUP = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("file", type=_BACKUP)
@click.option("--replace", is_flag=True, help="Replace what the store holds. Its tombstones stay.")
@click.option(
    "--forgotten-from",
    "later",
    type=_BACKUP,
    multiple=True,
    help="A later backup, whose forgotten posts and authors stay forgotten too. Repeatable.",
)
@settings_options()
def command(file: Path, replace: bool, later: tuple[Path, ...], settings: Settings) -> None:
    """Fill a store, embedded or on a server, from a backup. Stop whatever else uses the store first.

    Text that has expired since does not come back, nor do the posts and authors that this store forgot.
    """
    from streams.detection.closing import count_changes
    from streams.stages import wall_clock

    key = backups.read_key(file)
    for other in later:
        if backups.read_key(other) != key:
            raise InputError(f"{other} and {file} are backups of different stores.")
    with settings.open_store(restoring=key) as store, store.writing():
        if backups.holds_data(store) and not replace:
            raise InputError("The store is not empty. Back it up, then give --replace; or choose another.")
        now = wall_clock()
        backups.restore(store, file, later, settings.data / "models" / "adapted", now.date())
        count_changes(store, settings.floor, now)
        trends.refresh(store, settings.floor)
        click.echo(f"Restored {store.column('SELECT count() FROM posts')[0]:,} posts.", err=True)

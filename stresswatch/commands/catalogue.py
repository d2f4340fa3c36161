"""`stresswatch catalogue`."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from stresswatch.commands.options import settings_options
from stresswatch.printing import echo_table
from stresswatch.settings import Settings
from warehouse import trends
from warehouse.catalogue import Catalogue

_LIST = """
SELECT name, category, if(muted, 'muted', '') AS state, mentions, toString(id) AS id FROM catalogue
LEFT JOIN (SELECT stressor_id, count() AS mentions FROM mentions GROUP BY stressor_id) AS counted
ON catalogue.id = counted.stressor_id ORDER BY mentions DESC, name"""
_WORDINGS = """
SELECT wording, uniqExact(author) AS authors FROM post_texts FINAL
ARRAY JOIN wordings AS wording, stressors AS stressor
WHERE stressor IN {members:Array(UInt64)} GROUP BY wording HAVING authors >= {floor:UInt32}
ORDER BY authors DESC, wording"""


@click.group()
def command() -> None:
    """List and edit the stressors. Give each by its name or id. History follows an edit."""


@contextmanager
def _editing(settings: Settings) -> Iterator[Catalogue]:
    with settings.open_store(create=False) as store, store.writing():
        yield Catalogue(store)
        trends.refresh(store, settings.floor)


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@settings_options()
def list_entries(as_json: bool, settings: Settings) -> None:
    """List the stressors, most mentioned first."""
    with settings.open_store(create=False) as store:
        if as_json:
            click.echo(store.report(_LIST, "JSONEachRow"), nl=False)
        else:
            echo_table(("name", "category", "state", "mentions", "id"), store.rows(_LIST))


@command.command()
@click.argument("stressor")
@settings_options()
def wordings(stressor: str, settings: Settings) -> None:
    """List a stressor's wordings in the posts that have not expired."""
    with settings.open_store(create=False) as store:
        catalogue = Catalogue(store)
        members = catalogue.members(catalogue.find(stressor).id)
        echo_table(("wording", "authors"), store.rows(_WORDINGS, members=members, floor=settings.floor))


@command.command()
@click.argument("stressor")
@click.argument("name")
@settings_options()
def rename(stressor: str, name: str, settings: Settings) -> None:
    """Give a stressor another name. Its id stays."""
    with _editing(settings) as catalogue:
        catalogue.rename(catalogue.find(stressor), name)


@command.command()
@click.argument("stressors", nargs=-1, required=True)
@click.option("--into", required=True, metavar="STRESSOR", help="The stressor that takes the others.")
@settings_options()
def merge(stressors: tuple[str, ...], into: str, settings: Settings) -> None:
    """Make several stressors one. `split` undoes it."""
    with _editing(settings) as catalogue:
        head = catalogue.find(into)
        entries = [catalogue.find(stressor) for stressor in stressors]
        for entry in [entry for entry in entries if entry.id != head.id] or entries:
            catalogue.merge(entry, head)


@command.command()
@click.argument("wordings", nargs=-1)
@click.option(
    "--into", required=True, metavar="NAME", help="A stressor, new or not, that takes the wordings."
)
@settings_options()
def split(wordings: tuple[str, ...], into: str, settings: Settings) -> None:
    """Move wordings to another stressor. A name that was merged away becomes its own stressor again."""
    from streams.editing import split_off

    with _editing(settings) as catalogue:
        split_off(catalogue, wordings, into.strip())


@command.command()
@click.argument("stressor")
@settings_options()
def mute(stressor: str, settings: Settings) -> None:
    """Raise no more alerts for a stressor. It is still counted."""
    with _editing(settings) as catalogue:
        catalogue.mute(catalogue.find(stressor), muted=True)


@command.command()
@click.argument("stressor")
@settings_options()
def unmute(stressor: str, settings: Settings) -> None:
    """Raise alerts for a muted stressor again."""
    with _editing(settings) as catalogue:
        catalogue.mute(catalogue.find(stressor), muted=False)

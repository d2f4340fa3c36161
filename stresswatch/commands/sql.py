"""`stresswatch sql`."""

import re
import sys

import click

from stresswatch.commands.options import settings_options
from stresswatch.settings import Settings


@click.command()
@click.argument("query")
@click.option(
    "--format",
    "output_format",
    metavar="F",
    help="Any ClickHouse output format. [default: PrettyCompact on a terminal, else TabSeparated]",
)
@settings_options()
def command(query: str, output_format: str | None, settings: Settings) -> None:
    """Run a read-only query on the store.

    The main views are posts, mentions, stressors_daily and alerts. docs/analysts.md describes them all.
    """
    query = query.rstrip("; \t\r\n")
    if output_format and not output_format.replace("_", "").isalnum():
        raise click.BadParameter("give a format's name, such as CSVWithNames.", param_hint="--format")
    if not output_format and sys.stdout.isatty() and not re.search(r"\bFORMAT\s+\w+$", query, re.IGNORECASE):
        output_format = "PrettyCompact"
    with settings.open_store(create=False) as store:
        click.echo(store.report(query, output_format), nl=False)

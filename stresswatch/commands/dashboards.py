"""`stresswatch dashboards`."""

import os
from pathlib import Path

import click

from stresswatch.commands.options import settings_options
from stresswatch.settings import Settings

TOKEN = "GRAFANA_TOKEN"


@click.group()
def command() -> None:
    """Make the Grafana dashboards. They withhold counts by the floor that is set when they are made."""


@command.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@settings_options("floor")
def write(folder: Path, settings: Settings) -> None:
    """Write their JSON into a folder, for the data sources that deploy/grafana provisions."""
    from dashboards.grafana import Sources, write_dashboards

    for path in write_dashboards(folder, Sources(), settings.floor):
        click.echo(path)


@command.command()
@click.argument("url")
@click.option("--clickhouse", metavar="UID", help="The ClickHouse data source, if Grafana has several.")
@click.option("--prometheus", metavar="UID", help="The Prometheus that scrapes the workers. [default: none]")
@settings_options("floor")
def push(url: str, clickhouse: str | None, prometheus: str | None, settings: Settings) -> None:
    """Install them in the Grafana at URL, or bring them up to date.

    GRAFANA_TOKEN must hold the token of a service account that may edit dashboards and list data sources.
    """
    from dashboards.pushing import push_dashboards

    if not (token := os.environ.get(TOKEN, "").strip()):
        raise click.UsageError(f"Set {TOKEN} to the token of a Grafana service account.")
    for address in push_dashboards(url, token, clickhouse, prometheus, settings.floor):
        click.echo(address)

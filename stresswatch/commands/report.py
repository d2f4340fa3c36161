"""`stresswatch report`."""

from datetime import datetime
from pathlib import Path

import click

from stresswatch.commands.options import settings_options
from stresswatch.settings import Settings
from warehouse import trends

_DAY = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.option("--start", type=_DAY, metavar="YYYY-MM-DD", help="The first day, in UTC.")
@click.option("--end", type=_DAY, metavar="YYYY-MM-DD", help="The last day. [default: the newest post's]")
@click.option(
    "--last", metavar="SPAN", help="In place of --start: 24h, 30d and so on, or all. [default: 365d]"
)
@click.option("--step", type=click.Choice(["hour", "day", "week"]), help="[default: to suit the period]")
@click.option("--community", help="Only this community.")
@click.option("--category", help="Only this category of stressors.")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="The file. [default: standard output]"
)
@settings_options("floor")
def command(out: Path | None, settings: Settings, **chosen: str | datetime | None) -> None:
    """Write one HTML file that sums up a period. It holds no post, and loads nothing when it is opened."""
    from pydantic import ValidationError

    from dashboards.report import write_report
    from dashboards.selection import Filters

    try:
        filters = Filters.model_validate({name: value for name, value in chosen.items() if value is not None})
        with settings.open_store(create=False) as store:
            trends.refresh(store, settings.floor)
            report = write_report(store, filters, settings.floor).encode()
    except ValidationError as error:
        fault = error.errors()[0]
        raise click.BadParameter(fault["msg"], param_hint=f"--{fault['loc'][0]}") from error
    if out:
        out.write_bytes(report)
        click.echo(f"Wrote {out}.", err=True)
    else:
        click.echo(report, nl=False)

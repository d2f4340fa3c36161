"""`stresswatch backtest`."""

import json
import random
from pathlib import Path

import click

from stresswatch.commands.options import settings_options
from stresswatch.printing import echo_table
from stresswatch.settings import Settings

_COLUMNS = {
    "detector": "detector",
    "false_alerts_per_year": "false/year",
    "stock_alerts_per_year": "at stock",
    "missed": "missed",
    "new word": "new word",
    "new pair": "new pair",
    "surge": "surge",
    "median_delay": "median delay",
    "days_behind": "days behind",
    "one_a_day_by_eighth": "1/day by 8th",
    "harmless_alerted": "harmless",
}


@click.command()
@click.option(
    "--plant", type=click.IntRange(1, 5000), default=240, show_default=True, help="Stressors to plant."
)
@click.option(
    "--size",
    "sizes",
    type=click.IntRange(1, 5000),
    multiple=True,
    help="Authors of a planted stressor; a surge gets twice as many. Repeatable. [default: 6, 10, 16, 24]",
)
@click.option(
    "--shape", "shapes", type=click.Choice(["sudden", "slow"]), multiple=True, help="[default: both]"
)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    default="backtest.png",
    show_default=True,
    help="Where the plot goes: a .png, .svg or .pdf file.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, one for each detector.")
@settings_options("model", "threads", "floor", "false_alerts_per_year")
def command(
    plant: int,
    sizes: tuple[int, ...],
    shapes: tuple[str, ...],
    seed: int,
    plot: Path,
    as_json: bool,
    settings: Settings,
) -> None:
    """Plant stressors in the stored stream, and see which detectors find them and how soon.

    The stored posts are not tagged again, and nothing in the store changes. Every other detector is held
    to the false alerts that Stresswatch raises on the stream as it is.
    """
    from streams.backtest import plantings, report
    from streams.backtest.trial import Trial
    from stresswatch.serving import local_tagger, serving_bundle

    if plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir():
        raise click.BadParameter(
            "give a .png, .svg or .pdf file in a folder that exists.", param_hint="--plot"
        )
    chooser = random.Random(seed)
    with settings.open_store(create=False) as store:
        tagger = local_tagger(settings, serving_bundle(settings, store))
        trial = Trial(store, tagger, settings.sensitivity())
        planned = list(
            plantings.plan(plant, trial.starts, sizes or plantings.SIZES, shapes or plantings.SHAPES, chooser)
        )
        results = trial.run(planned, chooser)
    lines = [report.figures(result, planned, results[0]) for result in results]
    if as_json:
        click.echo("\n".join(map(json.dumps, lines)))
    else:
        flat = [line | line["detected"] for line in lines]
        echo_table(
            [*_COLUMNS.values()],
            [["-" if row[name] is None else row[name] for name in _COLUMNS] for row in flat],
        )
    report.plot(results, planned, plot)
    click.echo(f"Planted {plant} stressors. Delays are in days. The plot is in {plot}.", err=True)

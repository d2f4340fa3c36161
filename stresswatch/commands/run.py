"""`stresswatch run`."""

import click

from streams.sources import ReadOptions
from stresswatch.commands.options import settings_options
from stresswatch.commands.reading import SOURCE, reading_options
from stresswatch.printing import echo_alerts
from stresswatch.settings import Settings


@click.command()
@click.argument("sources", nargs=-1, required=True, type=SOURCE)
@settings_options(
    "model",
    "language_models",
    "media_model",
    "images",
    "threads",
    "device",
    "floor",
    "false_alerts_per_year",
    "clinical",
    "trainer",
)
@reading_options
def command(sources: tuple[str, ...], settings: Settings, read_options: ReadOptions) -> None:
    """Read posts, store their stressors and print the alerts that they raise.

    A source is a file, a folder, a live feed, or - for standard input. The last, unfinished window waits
    for the next run. Posts that are already stored are skipped, so a run that was stopped is resumed by
    giving it again.
    """
    from stresswatch.watching import watch_sources

    with settings.open_store() as store:
        echo_alerts(watch_sources(store, settings, sources, read_options), "No new alerts.")

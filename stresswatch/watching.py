"""Wiring for a run: sources through the agents into the store, with a progress bar and a summary."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import click
from tqdm import tqdm

from streams import local
from streams.delivery.outbox import Outbox
from streams.errors import InputError
from streams.sources import ReadOptions, Record, Source, open_source
from streams.stages import Stages, Tally, saved_cursors, wall_clock
from stresswatch.learning import Learning
from stresswatch.media import configured_stage, image_faults
from stresswatch.settings import Settings
from warehouse.alerts import list_alerts
from warehouse.records import Alert
from warehouse.store import Store


def watch_sources(
    store: Store, settings: Settings, locations: Sequence[str], options: ReadOptions
) -> list[Alert]:
    """Files are read one after another, and live feeds beside them."""
    options = replace(options, cursors=saved_cursors(store))
    sources = [open_source(location, options) for location in locations]
    files = [source for source in sources if not source.live]
    feeds = [source for source in sources if source.live]
    try:
        return watch(store, settings, [_with_progress(files), *feeds])
    finally:
        for source in sources:
            source.close()
            for note in source.notes:
                click.echo(note, err=True)


def watch(store: Store, settings: Settings, sources: Sequence[Iterable[Record]]) -> list[Alert]:
    """Runs the pipeline, prints its summary, and returns the alerts that it raised."""
    started = time.monotonic()
    learning = Learning(store, settings)
    tagger = learning.tagger()
    stages = Stages(
        store,
        learning.tagger,
        settings.sensitivity(),
        clinical=settings.clinical,
        media=configured_stage(settings),
    )
    earlier = {alert.id for alert in list_alerts(store)}
    try:
        with learning:
            finished = local.run(sources, stages, Outbox(store, settings.routes, wall_clock).flush)
    finally:
        seconds = time.monotonic() - started
        click.echo(f"Model {tagger.model_id} ({tagger.main.precision}), {seconds:,.1f} s.", err=True)
        click.echo("\n".join(_summary(stages.tally)), err=True)
    if stages.tally.rejected and not stages.tally.accepted:
        raise InputError("No record could be read. `stresswatch inspect` shows how a file is read.")
    if not finished:
        click.echo("Stopped before the end of the input. The same command carries on from here.", err=True)
    return [alert for alert in list_alerts(store) if alert.id not in earlier]


def _with_progress(files: Sequence[Source]) -> Iterator[Record]:
    total = None if any(file.size is None for file in files) else sum(file.size or 0 for file in files)
    with tqdm(total=total, unit="B", unit_scale=True, leave=False, disable=None if files else True) as bar:
        for file in files:
            start = bar.n
            for record in file:
                bar.update(start + file.position - bar.n)
                yield record


def _summary(tally: Tally) -> Iterator[str]:
    yield f"Stored {tally.stored:,} new posts. Found {tally.mentions:,} mentions of stressors."
    counts = {
        "replaced an earlier post with the same id (if another, give each file a --platform)": tally.replaced,
        "already stored": tally.unchanged,
        "forgotten earlier, and not stored again": tally.forgotten,
        "deleted at their source": tally.deleted,
        "in a language that the model cannot read": tally.unreadable,
        "dated in the future: stored, but counted only when that day comes": tally.future,
        "rejected and set aside (all are in the view `rejects`):": tally.rejected,
    }
    yield from (f"{count:,} {what}" for what, count in counts.items() if count)
    yield from (f"  {reject}" for reject in tally.first_rejects)
    yield from image_faults(tally.image_faults)

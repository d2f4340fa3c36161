"""`stresswatch publish`."""

import json
import signal
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import click

from streams.errors import InputError
from streams.sources import ReadOptions, Record, open_source
from stresswatch.commands.options import settings_options
from stresswatch.commands.reading import SOURCE, reading_options
from stresswatch.settings import Settings

_SAVE_EVERY = 5.0  # Seconds.


@click.command()
@click.argument("locations", metavar="SOURCES...", nargs=-1, required=True, type=SOURCE)
@click.option("--rate", type=click.FloatRange(0, min_open=True), help="The most posts to send a second.")
@settings_options("kafka_brokers", "kafka_topic")
@reading_options
def command(
    locations: tuple[str, ...], rate: float | None, settings: Settings, read_options: ReadOptions
) -> None:
    """Send the posts of files, folders, standard input or one live feed to the Kafka topic.

    It reads whatever `run` reads. Sending a post twice does no harm, and a feed resumes where it stopped.
    """
    cluster = settings.cluster()

    from streams.kafka_publishing import Published, publish

    saved = settings.data / f"published-{cluster.topic}.json"
    done = Published(cursors=json.loads(saved.read_bytes()) if saved.exists() else {})
    sources = [open_source(one, replace(read_options, cursors=dict(done.cursors))) for one in locations]
    if len(sources) > 1 and any(source.live for source in sources):
        raise InputError("A live feed never ends, so give it a `stresswatch publish` of its own.")

    def save_cursors() -> None:
        if done.cursors:
            settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = saved.with_suffix(".new")
            draft.write_text(json.dumps(done.cursors))
            draft.replace(saved)

    def records() -> Iterator[Record]:
        due = time.monotonic() + _SAVE_EVERY
        for record in chain.from_iterable(sources):
            yield record
            if time.monotonic() > due:
                save_cursors()
                due = time.monotonic() + _SAVE_EVERY

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        publish(cluster, records(), done, rate)
    finally:
        save_cursors()
        for source in sources:
            source.close()
            for note in source.notes:
                click.echo(note, err=True)
        click.echo(f"Sent {done.sent:,} records to {cluster.topic}.", err=True)
        if done.rejected:
            click.echo(
                f"{done.rejected:,} could not be read, and are in {cluster.dead_letter_topic}.", err=True
            )
    if done.rejected and not done.sent:
        raise InputError("No record could be read. `stresswatch inspect` shows how a file is read.")

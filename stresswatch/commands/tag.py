"""`stresswatch tag`."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import click
import msgspec

from streams.errors import InputError
from streams.sources import ReadOptions, open_source
from stresswatch.commands.options import settings_options
from stresswatch.commands.reading import reading_options
from stresswatch.settings import Settings
from warehouse.records import Reject


@click.command()
@click.argument("files", nargs=-1, required=True)
@settings_options("model", "language_models", "media_model", "images", "threads")
@reading_options
def command(files: tuple[str, ...], settings: Settings, read_options: ReadOptions) -> None:
    """Print one JSON line for each post, in input order, and store nothing.

    Give - for standard input. Posts need no time here. Records that cannot be read are reported on
    standard error.
    """
    from stresswatch.tagging import tag_records

    options = replace(read_options, need_time=False)
    sources = [open_source(file, options) for file in files]
    if any(source.live for source in sources):
        raise InputError(
            "`tag` scores single posts, so it takes files and no live feed. Use `stresswatch run`."
        )
    on_disk = (file for file in files if file != "-" and (Path(file).is_file() or Path(file).is_dir()))
    ahead = chain.from_iterable(open_source(file, options) for file in on_disk)
    output = click.get_binary_stream("stdout")
    tagged = rejected = 0
    for line in tag_records(chain.from_iterable(sources), settings, ahead):
        if isinstance(line, Reject):
            rejected += 1
            click.echo(f"{line.source}, line {line.line}: {line.reason}", err=True)
        else:
            tagged += 1
            output.write(msgspec.json.encode(line) + b"\n")
            output.flush()
    for note in chain.from_iterable(source.notes for source in sources):
        click.echo(note, err=True)
    if rejected and not tagged:
        raise InputError("No record could be read. `stresswatch inspect` shows how a file is read.")
    if rejected:
        click.echo(f"Tagged {tagged:,} posts, and rejected {rejected:,} records.", err=True)

"""`stresswatch tag`."""

from pathlib import Path

import click
import msgspec

from streams.sources import ReadOptions
from stresswatch.commands.options import settings_options
from stresswatch.commands.reading import SOURCE, reading_options
from stresswatch.post_files import PostFiles
from stresswatch.settings import Settings


@click.command()
@click.argument("files", nargs=-1, required=True, type=SOURCE)
@settings_options("model", "language_models", "media_model", "images", "threads", "device")
@reading_options
def command(files: tuple[str, ...], settings: Settings, read_options: ReadOptions) -> None:
    """Print one JSON line for each post, in input order, and store nothing.

    Give - for standard input. Posts need no time here. Records that cannot be read are reported on
    standard error.
    """
    from stresswatch.tagging import tag_records

    posts = PostFiles(files, read_options)
    on_disk = [file for file in files if file != "-" and (Path(file).is_file() or Path(file).is_dir())]
    ahead = PostFiles(on_disk, read_options).records()
    output = click.get_binary_stream("stdout")
    tagged = 0
    for line in posts.reporting(tag_records(posts.records(), settings, ahead)):
        tagged += 1
        output.write(msgspec.json.encode(line) + b"\n")
        output.flush()
    if posts.rejected:
        click.echo(f"Tagged {tagged:,} posts, and rejected {posts.rejected:,} records.", err=True)

"""`stresswatch inspect`: show how a file would be read."""

from collections import Counter
from datetime import datetime
from itertools import islice

import click
import msgspec

from streams.errors import InputError
from streams.sources import ReadOptions, open_source
from streams.sources.files import FileSource
from stresswatch.commands.reading import SOURCE, reading_options
from warehouse.records import Post, Reject

_SHOWN = 3
_REASONS = 10


@click.command()
@click.argument("file", type=SOURCE)
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    default=100_000,
    show_default=True,
    help="Records to read; 0 for all.",
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print the posts as JSON Lines, and the report to standard error."
)
@reading_options
def command(file: str, limit: int, as_json: bool, read_options: ReadOptions) -> None:
    """Show how FILE would be read: its format, columns, counts and first posts. Nothing is stored."""
    source = open_source(file, read_options)
    if not isinstance(source, FileSource):
        raise InputError("A feed has no end to inspect. Try `stresswatch tag` on it.")
    counts: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    places: dict[str, str] = {}
    first: list[Post] = []
    span: list[datetime] = []
    for record in islice(source, limit or None):
        counts["records"] += 1
        if isinstance(record, Reject):
            counts["set aside"] += 1
            if record.reason in reasons or len(reasons) < _REASONS:
                reasons[record.reason] += 1
                places.setdefault(record.reason, f"{record.source} line {record.line}")
        elif isinstance(record, Post) and record.time:
            counts.update(posts=1, reposts=record.is_repost, empty=not record.text.strip())
            first = [*first, record][:_SHOWN]
            span = [min([*span, record.time]), max([*span, record.time])]
            if as_json:
                click.echo(msgspec.json.encode(record))
        else:
            counts["deletions"] += 1

    report = [("Format", source.format)]
    if layout := source.layout:
        report.append(("Shape", layout.shape.name))
        for field, paths in layout.paths.items():
            report.append((f"  {field}", " or ".join(repr(".".join(path)) for path in paths)))
    report.append(
        ("Posts", "{posts:,}, of which {reposts:,} reposts and {empty:,} empty or removed".format_map(counts))
    )
    if span:
        report.append(("Times", "{:%Y-%m-%d %H:%M:%S} to {:%Y-%m-%d %H:%M:%S} UTC".format(*span)))
    report += [
        (name.capitalize(), f"{counts[name]:,}") for name in ("deletions", "set aside") if counts[name]
    ]
    report += [
        ("", f"{number:,}: {reason} (first at {places[reason]})") for reason, number in reasons.items()
    ]
    report += [
        ("Post", f"{post.id!r}  {post.time:%Y-%m-%dT%H:%M:%SZ}  {post.text[:60]!r}")
        for post in first
        if not as_json
    ]
    if limit and counts["records"] == limit:
        report.append(("Note", f"Only the first {limit:,} records were read. Use --limit 0 for all."))
    report += [("Note", note) for note in source.notes]
    for label, value in report:
        click.echo(f"{label:<12} {value}", err=as_json)
    if counts["set aside"] and not counts["posts"]:
        raise InputError(f"{source.name}: no record could be read as a post. See the reasons above.")

"""The options shared by every command that reads posts."""

import functools
from collections.abc import Callable
from typing import Any

import click

from streams.sources import ReadOptions

SOURCE = click.Path(readable=False)
"""For the shell to complete. Nothing is checked here, as it may be a feed's address or a pattern."""


def _pairs(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("write it as FIELD=NAME, such as text=Message.")
    return dict(value.split("=", 1) for value in values)


# Each is named after the field of ReadOptions that it sets.
_OPTIONS = {
    "time_zone": click.option(
        "--time-zone",
        metavar="ZONE",
        help="Zone of times that carry none, such as Europe/Berlin or +03:00.  [default: UTC]",
    ),
    "date_order": click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
        help="How to read a date such as 01/02/2024, where the file does not settle it.",
    ),
    "columns": click.option(
        "--column",
        "columns",
        metavar="FIELD=NAME",
        multiple=True,
        callback=_pairs,
        help="The column that holds a field, such as text=Message. Repeatable.",
    ),
    "platform": click.option(
        "--platform", metavar="NAME", help="The platform that the posts' ids belong to."
    ),
    "community": click.option("--community", metavar="NAME", help="The community of posts that name none."),
    "encoding": click.option(
        "--encoding",
        metavar="NAME",
        default=ReadOptions.encoding,
        help="The files' text encoding, such as cp1252 or gb18030.  [default: UTF-8]",
    ),
    "languages": click.option(
        "--language",
        "languages",
        metavar="CODE",
        multiple=True,
        help="Leave out posts that declare another language. Repeatable.",
    ),
    "keywords": click.option(
        "--keyword",
        "keywords",
        metavar="WORD",
        multiple=True,
        help="Keep only posts that hold this word or phrase. Repeatable.",
    ),
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options to a command, which gets them as one argument, `read_options`."""

    @functools.wraps(command)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        options = ReadOptions(**{name: kwargs.pop(name) for name in _OPTIONS})
        return command(*args, read_options=options, **kwargs)

    for option in reversed(_OPTIONS.values()):
        wrapper = option(wrapper)
    return wrapper

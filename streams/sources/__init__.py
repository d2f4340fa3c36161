"""Files, folders, standard input and live feeds, all read as one stream of records."""

import webencodings

from streams.errors import InputError
from streams.sources.base import Cursor, ReadOptions, Record, Source
from streams.sources.files import FileSource
from streams.sources.shapes import FIELDS
from streams.sources.times import parse_zone

__all__ = ["Cursor", "ReadOptions", "Record", "Source", "open_source"]


def open_source(location: str, options: ReadOptions) -> Source:
    """Open a file, a folder, `-` for standard input, `bluesky:[ADDRESS]` or `mastodon:ADDRESS`.

    A missing file or a wrong option raises InputError here. A feed connects when it is iterated.
    """
    _check(options)
    service, colon, address = location.partition(":")
    try:
        if colon and service in ("bluesky", "ws", "wss"):
            from streams.sources.bluesky import Bluesky

            return Bluesky(address if service == "bluesky" else location, options)
        if colon and service == "mastodon":
            from streams.sources.mastodon import Mastodon

            return Mastodon(address, options)
    except ValueError as error:
        raise InputError(f"The feed's address is not valid ({error}). Check its host and port.") from error
    if colon and service in ("http", "https"):
        raise InputError("A web address is not read. Download the file, or write mastodon:HOST for a feed.")
    return FileSource(location, options)


def _check(options: ReadOptions) -> None:
    if options.time_zone:
        parse_zone(options.time_zone)
    if webencodings.lookup(options.encoding) is None:
        raise InputError(f"{options.encoding!r} is no encoding. Name one like utf-8, cp1252 or gb18030.")
    for field in options.columns.keys() - FIELDS:
        raise InputError(f"A post has no field {field!r}. Give --column one of {', '.join(FIELDS)}.")

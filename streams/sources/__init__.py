"""Files, folders, standard input and live feeds, all read as one stream of records."""

from streams.sources.base import Cursor, ReadOptions, Record, Source
from streams.sources.files import FileSource

__all__ = ["Cursor", "ReadOptions", "Record", "Source", "open_source"]


def open_source(location: str, options: ReadOptions) -> Source:
    """Open a file, or `-` for standard input."""
    return FileSource(location, options)

"""The public Python API. docs/python.md describes it."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from modelserver.errors import ModelError
from streams.errors import InputError
from streams.sources import ReadOptions, Record
from streams.sources.posts import PostReader
from stresswatch.settings import load_settings
from stresswatch.tagging import Line, Lines
from warehouse.alerts import list_alerts
from warehouse.errors import StoreError
from warehouse.records import Alert, Post, Reject

__all__ = ["Alert", "InputError", "Line", "ModelError", "StoreError", "Stresswatch"]


class Stresswatch:
    """What the commands `tag`, `run`, `alerts` and `sql` do, under one set of settings."""

    def __init__(self, config: str | os.PathLike[str] | None = None, **settings: Any) -> None:
        """Keywords are settings, and win over the environment and the TOML file `config`."""
        try:
            self.settings = load_settings(None if config is None else Path(config), **settings)
        except OSError as error:
            raise InputError(f"The settings file cannot be opened: {error}. Check its path.") from error

    def tag(self, posts: Iterable[str | Mapping[str, Any]]) -> list[Line]:
        """One line for each text or post, in order. Nothing is stored. Threads may call it together."""
        if isinstance(posts, str | Mapping):
            raise InputError("`tag` takes a list of texts or posts. Put a single one in a list.")
        rows = [{"id": place, "text": x} if isinstance(x, str) else x for place, x in enumerate(posts)]
        records = list(_read(rows, ReadOptions(need_time=False)))
        if reject := next((record for record in records if isinstance(record, Reject)), None):
            raise InputError(f"The post at index {reject.line - 1} cannot be read: {reject.reason}.")
        return self._lines.prepare([record for record in records if isinstance(record, Post)])()

    def run(self, *sources: str | os.PathLike[str]) -> list[Alert]:
        """Read files, folders or live feeds into the store, and return the alerts that they raise."""
        from stresswatch.watching import watch_sources

        with self.settings.open_store() as store:
            return watch_sources(store, self.settings, [os.fspath(x) for x in sources], ReadOptions())

    def feed(self, posts: Iterable[Mapping[str, Any]]) -> list[Alert]:
        """As `run`, on posts that the program yields. It returns when they end."""
        from stresswatch.watching import watch

        if isinstance(posts, str | Mapping):
            raise InputError("`feed` takes a list of posts. Put a single one in a list, or `run` a file.")
        with self.settings.open_store() as store:
            return watch(store, self.settings, [_read(posts, ReadOptions())])

    def alerts(self) -> list[Alert]:
        """The alerts so far, oldest first."""
        with self.settings.open_store(create=False) as store:
            return list_alerts(store)

    def sql(self, query: str, **parameters: Any) -> list[dict[str, Any]]:
        """The rows of a read-only query. A keyword fills the `{name:Type}` of its name, and stays a value."""
        with self.settings.open_store(create=False) as store:
            lines = store.report(query.rstrip("; \t\r\n"), "JSONEachRow", **parameters)
        return msgspec.json.Decoder(dict[str, Any]).decode_lines(lines)

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self.settings)


def _read(posts: Iterable[Mapping[str, Any]], options: ReadOptions) -> Iterator[Record]:
    rows = ((line, dict(x) if isinstance(x, Mapping) else x, "") for line, x in enumerate(posts, 1))
    return PostReader("Python", options, warnings.warn).read(rows)

"""The tagger of whichever model serves, following promotions and rollbacks."""

import logging
import threading
import time
from functools import lru_cache

from modelserver.bundle import Bundle
from modelserver.errors import ModelError
from modelserver.routing import Router
from streams.stages import wall_clock
from stresswatch.models import open_bundle
from stresswatch.settings import Settings
from trainer.loop.lineage import Lineage
from warehouse import models
from warehouse.store import Store

_LOOK_EVERY = 2.0  # Seconds.


def open_lineage(store: Store, settings: Settings) -> Lineage:
    start = open_bundle(settings.model, settings.data)
    return Lineage.of(store, settings.model, start, settings.data, wall_clock())


def serving_bundle(settings: Settings, store: Store | None) -> Bundle:
    """The model that the settings name, or the one that has been promoted in its place."""
    if store is None or not store.rows("SELECT 1 FROM model_changes LIMIT 1"):
        return open_bundle(settings.model, settings.data)
    lineage = open_lineage(store, settings)
    return lineage.bundle(lineage.serving())


def language_bundles(settings: Settings) -> list[Bundle]:
    return [open_bundle(str(folder), settings.data) for folder in settings.language_models]


def local_tagger(settings: Settings, serving: Bundle) -> Router:
    """With the other languages' models, and run in this process even where the stream uses Triton."""
    bundles = [serving, *language_bundles(settings)]
    main, *others = map(settings.model_copy(update={"triton_url": None}).open_tagger, bundles)
    return Router(main, others)


class Serving:
    """Threads may share it. A batch that holds the tagger it was given is read wholly by that model."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.lineage = open_lineage(store, settings)
        self._settings = settings
        self._changing = threading.Lock()
        self._looked = time.monotonic()
        self._unusable = ""
        self._load = lru_cache(1)(self.lineage.bundle)
        self._others = list(map(settings.open_tagger, language_bundles(settings)))
        self._tagger = self._open()

    def tagger(self) -> Router:
        """The serving model, as of two seconds ago at most. Nobody waits while another thread loads one."""
        if time.monotonic() - self._looked > _LOOK_EVERY and not self._changing.locked():
            self.refresh()
        return self._tagger

    def refresh(self) -> Router:
        """Looks now. If the new model cannot be opened, the old one goes on serving."""
        with self._changing:
            self._looked = time.monotonic()
            wanted = models.serving_id(self.lineage.store, self.lineage.line)
            if wanted != self._tagger.main.model_id:
                try:
                    self._tagger = self._open()
                except ModelError as error:
                    if wanted != self._unusable:
                        logging.getLogger(__name__).warning(
                            "%s Still serving %s.", error, self._tagger.main.model_id
                        )
                    self._unusable = wanted
            return self._tagger

    def _open(self) -> Router:
        """A bundle that Triton does not have yet is kept for the next try."""
        tagger = self._settings.open_tagger(self._load(self.lineage.serving()))
        self._load.cache_clear()
        return Router(tagger, self._others)

"""One line of models: their records in the store, and their bundles on disk."""

import os
import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from filelock import FileLock

from modelserver.bundle import Bundle, locate
from modelserver.errors import ModelError
from warehouse import models
from warehouse.models import Version
from warehouse.store import Store


@dataclass(frozen=True)
class Lineage:
    store: Store
    line: str
    start: Path
    """The bundle that the model setting names."""
    adapted: Path
    """Holds a folder for each adapted model, named by its id."""

    @classmethod
    def of(cls, store: Store, model: str, start: Bundle, data: Path, now: datetime) -> Self:
        """The line of the model setting `model`, whose bundle is `start`."""
        line = model if model in ("fast", "accurate") else start.model_id
        starts = [version.id for version in models.list_versions(store, line) if not version.parent]
        if starts[-1:] != [start.model_id]:
            models.add(store, Version(line, start.model_id, "", start.card.name, now))
        return cls(store, line, locate(model, data), data / "models" / "adapted")

    def serving(self) -> Version:
        return models.serving(self.store, self.line)

    def find(self, model: str) -> Version:
        return models.find(self.store, self.line, model)

    def folder(self, version: Version) -> Path:
        return self.adapted / version.id if version.parent else self.start

    def bundle(self, version: Version) -> Bundle:
        folder = self.folder(version)
        if not folder.is_dir() or (bundle := Bundle.load(folder)).model_id != version.id:
            raise ModelError(
                f"{folder} no longer holds the model {version.id}. Restore it, or serve another with "
                "`stresswatch models rollback` or `stresswatch models promote`."
            )
        return bundle

    def promote(self, model: str, now: datetime) -> Version:
        """Promote whatever the gate said, but never a bundle that cannot be opened."""
        version = self.find(model)
        self.bundle(version)
        models.promote(self.store, version, now)
        return version

    def adopt(self, bundle: Bundle, now: datetime) -> Version:
        """Take in a copy of a bundle that was adapted elsewhere from a model of this line."""
        known = {version.id: version for version in models.list_versions(self.store, self.line)}
        if bundle.model_id not in known:
            if (parent := known.get(bundle.card.parent)) is None:
                raise ModelError(f"This bundle does not descend from {self.line}. Serve it with --model.")
            origin = (self.line, bundle.model_id, parent.id, bundle.card.name, now)
            with self.training_lock().acquire(blocking=True):
                self.keep(bundle, Version(*origin, labels_until=parent.labels_until))
        return self.find(bundle.model_id)

    def training_lock(self) -> FileLock:
        """Held by the one worker that is training. To ask for it while it is held raises Timeout."""
        self.adapted.mkdir(parents=True, exist_ok=True)
        return FileLock(self.adapted.with_suffix(".lock"), blocking=False)

    def keep(self, bundle: Bundle, version: Version) -> None:
        """Record a new model once its bundle is safely on the disk. The caller holds the training lock."""
        for scrap in self.adapted.glob(".*"):  # Left by a save that was cut short.
            shutil.rmtree(scrap, ignore_errors=True)
        folder = self.folder(version)
        if not folder.exists():
            bundle.save(folder)
        for path in (*folder.iterdir(), folder, self.adapted):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        models.add(self.store, version)

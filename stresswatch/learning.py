"""Wiring for the loop: what goes on beside a stream or the console. Only the trainer's process has torch."""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from typing import Self

import click
from filelock import Timeout

from modelserver.errors import ModelError
from streams import labelling, rereading
from streams.detection.closing import count_changes
from streams.naming import Namer
from streams.stages import wall_clock
from stresswatch.serving import Serving, open_lineage
from stresswatch.settings import Settings
from trainer.loop import schedule
from warehouse import models, training, trends
from warehouse.alerts import list_alerts
from warehouse.errors import StoreError
from warehouse.models import Version
from warehouse.store import Store
from warehouse.training import Request

TICK = 2.0  # Seconds between looks for requests and promotions,
_CHORES_EVERY = 60.0  # and between searches of the stored posts.
_RETRY_AFTER = 30.0
_NICENESS = 10
_TRAIN_EXTRA = ("torch", "torchcrf", "transformers", "peft")
_NO_EXTRA = "Training needs the training extra: pip install '.[train]'."

_log = logging.getLogger(__name__)


def require_training() -> None:
    if not _can_train():
        raise ModelError(_NO_EXTRA)


def describe(request: Request) -> str:
    promoted = f"Promoted {request.model}. " if request.state == "promoted" else ""
    return f"Training request {request.id}: {promoted}{request.outcome}"


def train_pending(store: Store, settings: Settings, recipe: str = "default") -> Iterator[Request]:
    """Takes the pending requests in this process, and yields each as it is finished."""
    if training.pending(store):
        from trainer import adaptation, hardware
        from trainer.loop.worker import Worker
        from trainer.meta_episodes import MetaRecipe

        hardware.prepare(threads=settings.threads)
        lineage = open_lineage(store, settings)
        meta = MetaRecipe(held_out=0) if recipe == "paper" else MetaRecipe()
        yield from Worker(lineage, wall_clock, adaptation.RECIPES[recipe], meta, settings.threads).work()


class Learning:
    """The loop's actions and chores. Entered as a context, it does the chores in a thread of its own.

    That thread also starts a trainer's process whenever a request waits, if the settings allow.
    """

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._serving = Serving(store, settings)
        self.tagger = self._serving.tagger
        self.line = self._serving.lineage.line
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, name="learning", daemon=True)
        self._trainer: subprocess.Popen[bytes] | None = None
        self._done: dict[object, float] = {}

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        if self._trainer:
            self._trainer.communicate()  # Closing its input tells it to put its request back.
        if failure is None:
            self._done.clear()
            self._fill_queues()
            schedule.ask_if_due(self._store, wall_clock())
            if training.pending(self._store):
                click.echo("A training request is waiting. `stresswatch trainer --once` takes it.", err=True)

    def adapt_now(self) -> Request:
        if self._settings.trainer:
            require_training()
        return training.ask_now(self._store, wall_clock())

    def promote(self, model: str) -> Version:
        version = self._serving.lineage.promote(model, wall_clock())
        self._serving.refresh()
        return version

    def roll_back(self) -> Version:
        version = models.roll_back(self._store, self.line, wall_clock())
        self._serving.refresh()
        return version

    def chores(self) -> None:
        """Files the half-yearly request when it is due, queues posts to label, and reads posts again."""
        schedule.ask_if_due(self._store, wall_clock())
        self._fill_queues()
        changes = len(models.list_changes(self._store, self.line))
        # Not just once: until a worker has noticed a change, it stores the old model's readings.
        if changes and self._is_due(changes, _CHORES_EVERY):
            self.reread()

    def reread(self) -> int:
        """Has the serving model read the recent posts that others of its line read. Returns how many."""
        store, total = self._store, 0
        while not self._stopping.is_set():
            tagger = self._serving.refresh()
            if (serving := tagger.main.model_id) != models.serving_id(store, self.line):
                break
            earlier = {version.id for version in models.list_versions(store, self.line)} - {serving}
            if not (count := rereading.reread(store, tagger, earlier, self._namer, wall_clock())):
                break
            total += count
        if total:
            with store.writing():
                count_changes(store, self._settings.floor, wall_clock())
                trends.refresh(store, self._settings.floor)
        return total

    @cached_property
    def _namer(self) -> Namer:
        return Namer()

    def _keep_up(self) -> None:
        while not self._stopping.wait(TICK):
            try:
                self._start_trainer()
                self.chores()
            except (StoreError, ModelError, OSError) as error:  # The stream must not suffer.
                _log.warning("The learning loop will try again: %s", error)
                self._stopping.wait(_RETRY_AFTER)

    def _fill_queues(self) -> None:
        if not self._store.rows("SELECT 1 FROM alerts_raised WHERE kind = 'new' LIMIT 1"):
            return
        for alert in list_alerts(self._store):
            every = float("inf") if alert.state == "resolved" else _CHORES_EVERY
            if alert.kind == "new" and alert.state != "dismissed" and self._is_due(alert.id, every):
                labelling.fill_queue(self._store, alert)

    def _is_due(self, chore: object, every: float) -> bool:
        if chore in self._done and time.monotonic() - self._done[chore] < every:
            return False
        self._done[chore] = time.monotonic()
        return True

    def _start_trainer(self) -> None:
        if self._trainer:
            if self._trainer.poll() is None:
                return
            trainer, self._trainer = self._trainer, None
            trainer.communicate()
            if trainer.returncode:
                raise ModelError(f"The trainer stopped with status {trainer.returncode}.")
        if not self._settings.trainer or not training.pending(self._store):
            return
        if not _can_train():
            if self._is_due(_NO_EXTRA, float("inf")):
                _log.warning("A training request is waiting. %s", _NO_EXTRA)
            return
        with suppress(Timeout):
            with self._serving.lineage.training_lock():
                pass
            # The settings hold secrets, so they go through a pipe. A session of its own spares it Ctrl-C.
            command = [sys.executable, "-P", "-m", __name__]
            self._trainer = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
            assert self._trainer.stdin
            pickle.dump(dict(self._settings), self._trainer.stdin)
            self._trainer.stdin.flush()


def _can_train() -> bool:
    return all(map(find_spec, _TRAIN_EXTRA))


def _train_beside() -> None:
    """The trainer's process: it yields the cores to the stream, and stops when its parent's pipe closes."""
    settings = Settings.model_construct(**pickle.load(sys.stdin.buffer))

    def watch_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    os.nice(_NICENESS)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=watch_parent, daemon=True).start()
    with settings.open_store(create=False) as store:
        for request in train_pending(store, settings):
            click.echo(describe(request), err=True)


if __name__ == "__main__":
    _train_beside()

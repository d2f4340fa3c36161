"""Taking training requests: from the stored labels to a candidate, through the gate, to a promotion."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from filelock import Timeout
from msgspec.structs import replace

from modelserver.errors import ModelError
from trainer.adaptation import Recipe
from trainer.labelled import Labelled
from trainer.loop import candidate, gate
from trainer.loop.lineage import Lineage
from trainer.loop.stored import as_posts, readable_labels, recent_texts
from trainer.meta_episodes import Episodes, MetaRecipe
from warehouse import models, training
from warehouse.errors import StoreError
from warehouse.labels import HELD_OUT_EVERY, Label, list_labels
from warehouse.models import Verdict, Version
from warehouse.training import Request

MOST_ATTEMPTS = 3
_FEWEST_HELD_OUT = 2


@dataclass(frozen=True)
class Worker:
    """Each step leaves a record before the next begins, so a worker that is killed resumes from there."""

    lineage: Lineage
    clock: Callable[[], datetime]
    recipe: Recipe
    meta: MetaRecipe
    threads: int | None = None

    def work(self) -> Iterator[Request]:
        """Finish the pending requests, and yield each. Nothing is done while another worker is at it."""
        try:
            with self.lineage.training_lock():
                while pending := training.pending(self.lineage.store):
                    yield self._take(pending[0])
        except Timeout:
            return

    def _take(self, request: Request) -> Request:
        store = self.lineage.store
        if request.attempts >= MOST_ATTEMPTS:
            outcome = (
                f"The trainer died {MOST_ATTEMPTS} times on this request. Check its memory, and ask again."
            )
            return self._finish(request, state="failed", outcome=outcome)
        running = replace(request, state="running", attempts=request.attempts + 1)
        training.update(store, running)
        try:
            return self._train(running)
        except (KeyboardInterrupt, SystemExit):  # Being asked to stop is not an attempt.
            training.update(store, replace(request, state="waiting"))
            raise
        except StoreError:
            raise
        except (ModelError, OSError) as error:
            return self._finish(running, state="failed", outcome=str(error))
        except Exception as error:
            logging.getLogger(__name__).exception("Training request %s failed.", request.id)
            return self._finish(running, state="failed", outcome=f"{type(error).__name__}: see the log.")

    def _train(self, request: Request) -> Request:
        lineage, store = self.lineage, self.lineage.store
        made = next((v for v in models.list_versions(store, lineage.line) if v.request == request.id), None)
        parent = lineage.find(made.parent) if made else lineage.serving()
        start = lineage.bundle(parent)
        languages = start.card.languages
        known = [x for x in readable_labels(store, languages) if not made or x.written <= made.labels_until]
        request = replace(request, labels_until=max((label.written for label in known), default=0))
        if made and (verdict := models.verdicts(store).get(made.id)) and verdict.time >= made.created:
            return self._decide(request, made, verdict)

        again = request.reason == "half-year" and bool(Episodes(_part(known, held_out=False), self.meta))
        since = self._learnt_until(parent, again)
        new, earlier = [x for x in known if x.written > since], [x for x in known if x.written <= since]
        if obstacle := self._obstacle(request, new):
            if foreign := len(list_labels(store)) - len(known):
                obstacle += f" {foreign:,} labels are in a language that this model does not read."
            return self._finish(request, state="unchanged", outcome=obstacle)
        # Half of the recent posts are for the inheritance loss, and half for the gate.
        taught, recent = _part(new, held_out=False), recent_texts(store, languages)
        if made is None:
            material = candidate.Material(taught, recent[::2], _part(earlier, held_out=False))
            bundle = candidate.build(start, material, self.recipe, self.meta if again else None)
            origin = (lineage.line, bundle.model_id, parent.id, bundle.card.name, self.clock(), request.id)
            made = Version(*origin, len(taught), request.labels_until)
            lineage.keep(bundle, made)
        evidence = gate.Evidence(
            taught, _part(new, held_out=True), _part(earlier, held_out=True), recent[1::2]
        )
        verdict = gate.judge(start, lineage.bundle(made), evidence, self.clock(), self.threads)
        models.save_verdict(store, verdict)
        return self._decide(request, made, verdict)

    def _decide(self, request: Request, made: Version, verdict: Verdict) -> Request:
        store = self.lineage.store
        if not verdict.passed:
            return self._finish(request, state="refused", outcome=verdict.reason, model=made.id)
        with store.writing():
            if all(change.request != request.id for change in models.list_changes(store, made.line)):
                if self.lineage.serving().id != made.parent:
                    outcome = "Refused: the serving model was changed during training. Ask again."
                    return self._finish(request, state="refused", outcome=outcome, model=made.id)
                models.promote(store, made, self.clock(), request.id)
        return self._finish(request, state="promoted", outcome=verdict.reason, model=made.id)

    def _learnt_until(self, parent: Version, again: bool) -> int:
        """The labels written after this are the new ones. To meta-training, all since it last ran are."""
        if not again:
            return parent.labels_until
        done = training.list_requests(self.lineage.store)
        last = max((one.labels_until for one in done if one.reason == "half-year"), default=0)
        return min(parent.labels_until, last)

    def _obstacle(self, request: Request, new: Sequence[Label]) -> str | None:
        store = self.lineage.store
        # Unless a person asks, labels that were refused or rolled back are not tried again by themselves.
        tried = [one.labels_until for one in training.list_requests(store) if one.state == "refused"]
        changes = models.list_changes(store, self.lineage.line)
        tried += [change.written for change in changes if change.action == "rollback"]
        if not new or (request.reason != "demand" and new[-1].written <= max(tried, default=0)):
            return "There are no new labels, so nothing has changed."
        held_out = sum(label.held_out and bool(label.spans) for label in new)
        if held_out < _FEWEST_HELD_OUT or all(label.held_out for label in new):
            return (
                f"Too few new labels ({len(new)}), so nothing has changed. It takes about "
                f"{_FEWEST_HELD_OUT * HELD_OUT_EVERY} with a span, as the gate keeps one in {HELD_OUT_EVERY}."
            )
        return None

    def _finish(self, request: Request, **result: Any) -> Request:
        finished = replace(request, finished=self.clock(), **result)
        training.update(self.lineage.store, finished)
        return finished


def _part(some: Sequence[Label], *, held_out: bool) -> list[Labelled]:
    return as_posts([label for label in some if label.held_out == held_out])

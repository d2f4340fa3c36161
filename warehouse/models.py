"""The models' lineage, the gate's verdicts, and which model serves.

A line is all that descends from one value of the model setting, so each line has its own serving model.
"""

from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from warehouse.errors import StoreError
from warehouse.store import Store


class Version(Struct, frozen=True):
    """A model. One with no `parent` is the start of its line. It learnt from `labels` labelled posts."""

    line: str
    id: str
    parent: str
    name: str
    created: datetime
    request: str = ""
    labels: int = 0
    labels_until: int = 0


class Change(Struct, frozen=True):
    """A change of the serving model. `request` is empty if a person made it."""

    line: str
    model: str
    previous: str
    action: Literal["promote", "rollback"]
    request: str
    time: datetime
    written: int


class Check(NamedTuple):
    """One score of the serving model and of the candidate, and the least that the candidate needs."""

    name: str
    posts: int
    before: float
    after: float
    least: float

    @property
    def passed(self) -> bool:
        return self.after >= self.least


class Verdict(Struct, frozen=True):
    model: str
    baseline: str
    time: datetime
    passed: bool
    reason: str
    checks: list[Check]


def add(store: Store, version: Version) -> None:
    store.insert("model_versions", [asdict(version) | {"written": store.stamp()}])


def list_versions(store: Store, line: str) -> list[Version]:
    """A line's models, oldest first."""
    sql = f"SELECT {', '.join(Version.__struct_fields__)} FROM model_versions FINAL"
    return [
        Version(*row) for row in store.rows(sql + " WHERE line = {line:String} ORDER BY written", line=line)
    ]


def find(store: Store, line: str, model: str) -> Version:
    for version in list_versions(store, line):
        if version.id == model:
            return version
    raise StoreError(f"No model of {line} has the id {model!r}. `stresswatch models` lists them.")


def list_changes(store: Store, line: str) -> list[Change]:
    """A line's promotions and rollbacks, oldest first."""
    sql = f"SELECT {', '.join(Change.__struct_fields__)} FROM model_changes WHERE line = {{line:String}}"
    return [Change(*row) for row in store.rows(sql + " ORDER BY written", line=line)]


def serving_id(store: Store, line: str) -> str:
    """The id of the model that serves. Empty if nothing was ever recorded of the line."""
    return "".join(store.column("SELECT id FROM models WHERE serving AND line = {line:String}", line=line))


def serving(store: Store, line: str) -> Version:
    return find(store, line, serving_id(store, line))


def promote(store: Store, version: Version, now: datetime, request: str = "") -> None:
    """Makes a recorded model the serving one, if it is not."""
    with store.writing():
        if (current := serving_id(store, version.line)) != version.id:
            _change(store, Change(version.line, version.id, current, "promote", request, now, 0))


def roll_back(store: Store, line: str, now: datetime) -> Version:
    """Undoes the latest promotion that still stands, and returns the model that then serves."""
    with store.writing():
        standing: list[Change] = []
        for change in list_changes(store, line):
            standing = [*standing, change] if change.action == "promote" else standing[:-1]
        if not standing:
            raise StoreError(f"There is no promotion to undo: {line} serves as it came.")
        _change(store, Change(line, standing[-1].previous, standing[-1].model, "rollback", "", now, 0))
        return serving(store, line)


def save_verdict(store: Store, verdict: Verdict) -> None:
    checks = [tuple(check) for check in verdict.checks]
    store.insert("gate_verdicts", [asdict(verdict) | {"checks": checks, "written": store.stamp()}])


def verdicts(store: Store) -> dict[str, Verdict]:
    """The latest verdict on each model, by its id."""
    sql = f"SELECT {', '.join(Verdict.__struct_fields__)} FROM gate_verdicts FINAL ORDER BY written"
    return {
        model: Verdict(model, baseline, time, passed, reason, [Check(**check) for check in checks])
        for model, baseline, time, passed, reason, checks in store.rows(sql)
    }


def _change(store: Store, change: Change) -> None:
    """Later than the line's last change, even if that came from a machine whose clock is ahead."""
    last = max((earlier.written for earlier in list_changes(store, change.line)), default=0)
    store.insert("model_changes", [asdict(change) | {"written": max(store.stamp(), last + 1)}])

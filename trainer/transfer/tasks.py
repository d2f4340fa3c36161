"""The four post-level tasks, and files of `{"text", "label"}` for them. Nothing here needs torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from modelserver.errors import ModelError
from modelserver.readings import SEVERITIES
from trainer.loop.formats import MOST_CHARACTERS, records

TASKS = {
    "stress": ("no", "yes"),
    "depression": ("no", "yes"),
    "severity": SEVERITIES,
    "suicidal_ideation": ("no", "yes"),
}
"""Each task's classes. A task is named after its head."""

_NO_YES = {"0": 0, "no": 0, "false": 0, "negative": 0, "1": 1, "yes": 1, "true": 1, "positive": 1}
_LEVELS = {name: level for level, name in enumerate(SEVERITIES)} | {"minimal": 0}
_SPELLINGS = {
    "stress": _NO_YES | {"no stress": 0, "not stressed": 0, "stress": 1, "stressed": 1},
    "depression": _NO_YES | {name: min(level, 1) for name, level in _LEVELS.items()} | {"depression": 1},
    "severity": _LEVELS,
    "suicidal_ideation": _NO_YES | {"low": 0, "depression": 0, "high": 1, "suicide": 1},
}


class Example(NamedTuple):
    text: str
    label: int | None
    """The place of its class in `TASKS[task]`, or None for an unlabelled post."""
    id: str = ""


def read_examples(path: Path, task: str) -> list[Example]:
    """Read JSON Lines or a JSON array. A field named after the task is taken in place of `label`."""
    fields = (task, "severity", "label") if task == "depression" else (task, "label")
    rows = []
    for place, raw in records(path):
        try:
            row = {key.strip().lower(): x for key, x in msgspec.json.decode(raw, type=dict[str, Any]).items()}
        except (ValueError, RecursionError) as error:
            raise ModelError(f'{path}, {place}: {error}. Write {{"text": "...", "label": 1}}.') from error
        if not isinstance(text := row.get("text"), str) or len(text) > MOST_CHARACTERS:
            raise ModelError(f'{path}, {place}: it needs a "text" of at most {MOST_CHARACTERS:,} characters.')
        label = next((row[field] for field in fields if field in row), None)
        rows.append((place, text, _spelling(label), str(row.get("id", ""))))
    if not rows:
        raise ModelError(f'{path} has no posts. A line looks like {{"text": "...", "label": 1}}.')
    classes = _classes(path, task, [label for _, _, label, _ in rows])
    for place, _, label, _ in rows:
        if label and label not in classes:
            raise ModelError(f"{path}, {place}: a label for {task} is one of {', '.join(classes)}.")
    return [Example(text, classes.get(label), key) for _, text, label, key in rows]


def _spelling(label: object) -> str:
    return "" if label is None else str(label).strip().lower().removesuffix(".0").replace("_", " ")


def _classes(path: Path, task: str, labels: Sequence[str]) -> dict[str, int]:
    """Levels of severity are counted from 0 in some files and from 1 in others."""
    numbers = set(labels) & set("01234")
    if not (numbers if task == "severity" else task == "depression" and numbers - {"0", "1"}):
        return _SPELLINGS[task]
    if ("0" in numbers) == ("4" in numbers):
        raise ModelError(
            f"It is not clear whether the levels in {path} run from 0 to 3 or from 1 to 4. "
            f"Write them as {', '.join(SEVERITIES)}."
        )
    first = int("4" in numbers)
    levels = _LEVELS | {str(first + level): level for level in range(len(SEVERITIES))}
    return {name: min(level, len(TASKS[task]) - 1) for name, level in levels.items()}

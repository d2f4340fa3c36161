"""Spells out the patterns in `phrase_wordings.toml`, whose head explains them."""

import random
import tomllib
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).with_suffix(".toml")
MOST_PER_LIST = 5


@dataclass(frozen=True)
class Written:
    """`pairs` hold a wording and its name, which is empty for none of the names."""

    names: list[str]
    pairs: list[tuple[str, str]]
    events: list[str]


def read_written(rng: random.Random) -> Written:
    written = tomllib.loads(SOURCE.read_text(encoding="utf-8"))
    lists = {key: _listed(value) for key, value in written["lists"].items()}
    other = {key: _listed(value) for key, value in written["other"].items()}
    pairs = []
    for name, patterns in written["names"].items():
        pairs += [(wording, name) for wording in [name, name, *_spell_out(patterns, lists, rng)]]
    for group in written["acts"]:
        for act in _spell_out(group["wordings"], lists, rng):
            pairs += [(act, name) for name in group["alone"]]
            for kind, name in group["with"].items():
                person = rng.choice(lists[kind])
                pairs.append((group["form"].format(person=person, act=act), name))
    pairs += [(wording, "") for wording in (other["wordings"] + other["events"]) * 2]
    for subject in other["subjects"]:
        pairs += [(f"{subject} {disruption}", "") for disruption in rng.sample(other["disruptions"], 8)]
    return Written(list(written["names"]), pairs, other["events"])


def _listed(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",")]


def _spell_out(patterns: str, lists: dict[str, list[str]], rng: random.Random) -> list[str]:
    """Enough wordings of each pattern to use every choice once, not every combination of choices."""
    wordings = []
    for pattern in _listed(patterns):
        slots = [
            rng.sample(lists[slot[1:]], MOST_PER_LIST) if slot.startswith("@") else slot.split("/")
            for slot in pattern.split()
        ]
        for turn in range(max(map(len, slots))):
            wordings.append(" ".join(slot[turn % len(slot)] for slot in slots).replace("_", " "))
    return list(dict.fromkeys(wordings))

"""Stressors and harmless trends to plant in a stored stream."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, product

from streams import synthetic
from streams.detection.scales import DAILY
from warehouse.records import Post

KINDS = ("new word", "new pair", "surge")
SHAPES = ("sudden", "slow")
SIZES = (6, 10, 16, 24)
SURGE_FACTOR = 2  # A known stressor has a level to rise above, so it gets this many times the authors.
RAMP = 28  # Days over which a slow one builds up.
DAILY_DRIP = "one a day"
HARMLESS = "harmless"

_THINGS = (
    "water",
    "bus",
    "power",
    "milk",
    "rail",
    "bank",
    "heating",
    "parking",
    "library",
    "fuel",
    "river",
    "visa",
)
_TROUBLES = ("shortage", "strike", "closure", "ban", "recall", "outage", "fees", "collapse")
_TREATS = ("festival", "game", "album", "tournament", "series", "parade")


@dataclass(frozen=True)
class Planting:
    """`days` holds the day of each of its posts, counted from `start`."""

    kind: str
    shape: str
    wordings: tuple[str, ...]
    start: int
    days: tuple[int, ...]


def plan(
    count: int, starts: Sequence[int], sizes: Sequence[int], shapes: Sequence[str], chooser: random.Random
) -> Iterator[Planting]:
    """`count` stressors of every kind, shape and size, then harmless trends, then ones of an author a day."""
    for _, (size, shape, kind) in zip(range(count), cycle(product(sizes, shapes, KINDS)), strict=False):
        days = _days(shape, size * (SURGE_FACTOR if kind == "surge" else 1), chooser)
        yield Planting(kind, shape, _wordings(kind, chooser), chooser.choice(starts), days)
    for _, (size, shape) in zip(range(count // 2), cycle(product(sizes, shapes)), strict=False):
        name = _invented(chooser)
        wordings = (name, f"{name} {chooser.choice(_TREATS)}")
        yield Planting(HARMLESS, shape, wordings, chooser.choice(starts), _days(shape, size, chooser))
    for _ in range(count // 6):
        yield Planting(
            DAILY_DRIP, "steady", _wordings("new word", chooser), chooser.choice(starts), (*range(RAMP),)
        )


def write(
    planting: Planting, communities: Sequence[str], frames: Sequence[tuple[str, str]], chooser: random.Random
) -> list[Post]:
    """The planting's posts. Half the complaints go into `frames`, the text on each side of a real span."""
    if chooser.random() < 0.5:
        communities = [chooser.choice(communities)]
    posts = []
    for number, day in enumerate(planting.days):
        wording = chooser.choice(planting.wordings)
        phrase = wording if planting.kind == "surge" else f"the {wording}"
        if planting.kind == HARMLESS:
            text = synthetic.harmless(phrase, chooser)
        elif frames and phrase.startswith(("the ", "my ")) and chooser.random() < 0.5:
            text = phrase.join(chooser.choice(frames))
        else:
            text = synthetic.complaint(phrase, chooser)
        time = DAILY.time(planting.start + day)
        posts.append(Post(str(number), text, time, community=chooser.choice(communities)))
    return posts


def _days(shape: str, authors: int, chooser: random.Random) -> tuple[int, ...]:
    """A sudden one halves each day, and a slow one grows evenly."""
    weights = [0.5**day if shape == "sudden" else day + 1 for day in range(RAMP)]
    days = sorted(chooser.choices(range(RAMP), weights, k=authors))
    return tuple(day - days[0] for day in days)


def _wordings(kind: str, chooser: random.Random) -> tuple[str, ...]:
    if kind == "surge":
        return chooser.choice([*synthetic.ORDINARY.values()])[1]
    if kind == "new pair":
        pair = f"{chooser.choice(_THINGS)} {chooser.choice(_TROUBLES)}"
        return pair, f"{pair} in town", f"local {pair}"
    name = _invented(chooser)
    return name, name.capitalize(), f"{name} {chooser.choice(_TROUBLES)}", f"{name}s"


def _invented(chooser: random.Random) -> str:
    syllables = (chooser.choice("bdfgklmnprtvz") + chooser.choice("aeiou") for _ in range(3))
    return "".join(syllables) + chooser.choice("klmnrtx")

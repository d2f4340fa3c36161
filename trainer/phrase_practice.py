"""Spans for the teacher to name, so that the chooser has ten times as many to learn from as were labelled."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from trainer.phrase_data import Example, Lessons

FINDS_PER_LESSON = 15
SWAPS = 4


def practice(texts: Iterable[str], lessons: Lessons, rng: random.Random) -> list[Example]:
    """The examples' names are only those that their wordings were taught with."""
    found = find_examples([*texts, *sorted(lessons.central)], lessons, rng)
    widened = [_widened(example, rng) for example in found if rng.random() < 0.6]
    return list(dict.fromkeys([*found, *widened, *_swapped(lessons, rng)]))


def find_examples(texts: Iterable[str], lessons: Lessons, rng: random.Random) -> list[Example]:
    """Places in unlabelled texts where a taught wording stands, each under a name that it was taught with.

    A wording that is mostly ordinary talk, such as "time", is taken about as seldom as it was taught.
    """
    taught = defaultdict(list)
    for phrase, name in lessons.phrases:
        taught[" ".join(phrase)].append(name)
    places = defaultdict(list)
    for text in texts:
        words = list(re.finditer(r"[\w'’]+", text))
        plain = [word[0].lower().replace("'", "").replace("’", "") for word in words]
        for length in (1, 2, 3):
            for at, run in enumerate(
                map(" ".join, zip(*(plain[skip:] for skip in range(length)), strict=False))
            ):
                if run in taught:
                    places[run].append((text, words[at].start(), words[at + length - 1].end()))
    return [
        Example(*place, rng.choice(taught[run]))
        for run, found in places.items()
        for place in rng.sample(found, min(len(found), FINDS_PER_LESSON * len(taught[run])))
    ]


def _widened(example: Example, rng: random.Random) -> Example:
    """With a few more words of its clause, as most long wordings are said only once."""
    text, start, end, _ = example
    before, after = (rng.choice((0, 0, 1, 1, 2, 3)) for _ in range(2))
    left = re.findall(rf"(?:[\w'’]+ ){{0,{before}}}\Z", text[max(0, start - 60) : start])[0]
    right = re.findall(rf"\A(?: [\w'’]+){{0,{after}}}", text[end : end + 60])[0]
    return example._replace(start=start - len(left), end=end + len(right))


def _swapped(lessons: Lessons, rng: random.Random) -> Iterator[Example]:
    """The central posts with other posts' wordings in place of their own, mostly of the same name."""
    of_name, in_text = defaultdict(list), defaultdict(list)
    for span in sorted(lessons.spans):
        of_name[span.name].append(span)
        if span.text in lessons.central:
            in_text[span.text].append(span)
    for text, spans in [*in_text.items()] * SWAPS:
        swapped, done, places = "", 0, []
        for span in spans:
            other = rng.choice(of_name[span.name] if rng.random() < 0.6 else lessons.spans)
            swapped += text[done : span.start]
            places.append((len(swapped), len(swapped) + other.end - other.start, other.name))
            swapped, done = swapped + other.text[other.start : other.end], span.end
        yield from (Example(swapped + text[done:], *place) for place in places)

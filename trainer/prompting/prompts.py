"""A prompt's messages, its examples, and what it means to answer it."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple, Protocol

from modelserver.errors import ModelError
from trainer.prompting.wording import Wording
from warehouse.labels import Mark

LONGEST_POST = 10_000
LONGEST_EXAMPLE = 1_000

# Section marks and chat models' control tokens are all written in square or angle brackets.
_DEFUSED = str.maketrans("[]［］<>＜＞", "()()‹›‹›")
_BREAKS = re.compile(r"[\s\x00-\x1f]")

Message = dict[str, str]


class Shot(NamedTuple):
    """An example. Draws are spread evenly over the values of `kind`."""

    text: str
    answer: str
    kind: int


class Prompt(NamedTuple):
    """Zero-shot has no `shots`. `instructed` puts the task's definition and constraints first."""

    wording: Wording
    shots: tuple[Shot, ...] = ()
    instructed: bool = False

    def messages(self, text: str) -> list[Message]:
        """Turns of user and assistant. There is no system message, since some models refuse one."""
        messages = []
        for shot in self.shots:
            messages += [self._asking(shot.text), {"role": "assistant", "content": quoted(shot.answer)}]
        messages.append(self._asking(text))
        if self.instructed:
            messages[0]["content"] = f"{self.wording.instructions}\n\n{messages[0]['content']}"
        return messages

    def _asking(self, text: str) -> Message:
        return {"role": "user", "content": f"[CONTEXT]\n{quoted(text)}\n[QUESTION]\n{self.wording.question}"}


class Answer(NamedTuple):
    """A class or spans, or else why there is neither. `scores` are the classes' shares of probability."""

    label: str | None = None
    scores: dict[str, float] | None = None
    spans: tuple[Mark, ...] | None = None
    unusable: str | None = None


class Unusable(Exception):
    """One post has no answer. The message is a fixed phrase, which quotes neither post nor reply."""


class Backend(Protocol):
    """Both methods may raise Unusable."""

    def classify(self, prompt: Prompt, text: str) -> Answer: ...

    def reply(self, prompt: Prompt, text: str) -> str: ...


def quoted(text: str) -> str:
    """The text on one line, unable to open a section or a turn. Every offset stays."""
    return _BREAKS.sub(" ", text.translate(_DEFUSED))


def span_shot(wording: Wording, text: str, spans: Sequence[Mark]) -> Shot:
    phrases = dict.fromkeys(text[span.start : span.end].strip() for span in sorted(spans))
    return Shot(text, "; ".join(phrases) or wording.words["none"], min(len(phrases), 2))


def draw(pool: Sequence[Shot], count: int, seed: int) -> tuple[Shot, ...]:
    """Each kind in turn, in random order: a model tends to repeat the answer that its examples favour."""
    chooser = random.Random(seed)
    usable = [shot for shot in pool if shot.text.strip() and len(shot.text) <= LONGEST_EXAMPLE]
    if len(usable) < count:
        raise ModelError(
            f"{count} examples are asked for, and {len(usable)} labelled posts have at most "
            f"{LONGEST_EXAMPLE:,} characters. Add some, or lower --shots."
        )
    kinds = defaultdict(list)
    for shot in chooser.sample(usable, len(usable)):
        kinds[shot.kind].append(shot)
    chosen = list(filter(None, chain.from_iterable(zip_longest(*kinds.values()))))[:count]
    return tuple(chooser.sample(chosen, count))

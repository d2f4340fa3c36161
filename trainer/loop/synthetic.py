"""Two sets of invented, model-labelled posts, so that the loop works where there is no research data."""

import re
from collections import Counter
from functools import cache
from importlib.resources import files

from trainer.labelled import Labelled, Mention

_MARKED = re.compile(r"\[([^]]*)\]")


def old_stressors() -> list[Labelled]:
    """The gate's posts. No training ever sees them."""
    return _read("old_stressors.txt")


def ordinary_posts() -> list[Labelled]:
    """Posts for the inheritance loss, where there are too few real ones."""
    return _read("ordinary_posts.txt")


def marked(line: str) -> Labelled:
    """A post from a text with its stressors in square brackets."""
    spans = (
        Mention(match.start() - 2 * before, match.end() - 2 * before - 2)
        for before, match in enumerate(_MARKED.finditer(line))
    )
    return Labelled(_MARKED.sub(r"\1", line), spans=tuple(spans))


@cache
def plain_words() -> frozenset[str]:
    """The words that `ordinary_posts` use more than once outside a stressor, and more often than in one."""
    uses = Counter[str]()
    for post in ordinary_posts():
        uses.update(words(post.text))
        for span in post.spans or ():
            uses.subtract(2 * words(post.text[span.start : span.end]))
    return frozenset(word for word, balance in uses.items() if balance > 1)


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _read(name: str) -> list[Labelled]:
    return [marked(line) for line in (files("trainer.loop") / name).read_text("utf-8").splitlines()]

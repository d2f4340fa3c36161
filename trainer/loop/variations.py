"""Making much of a few labels: what in them is new to a model, and that in other sentences."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from modelserver.readings import Reading
from trainer import frames
from trainer.labelled import Labelled, Mention
from trainer.loop import synthetic

EXCERPT = 400  # Characters. A model reads little more at once.
_MOST_EXCERPTS = 4
_LONGEST_WORDING = 3
_INSISTING_SPANS = 3
_SURE = 0.8
_CONTEXT = 50  # Characters on each side of a transplanted wording.


def opening(text: str) -> str:
    """The start of a text, up to a space."""
    return text if len(text) <= EXCERPT else text[:EXCERPT].rsplit(" ", 1)[0]


def excerpts(post: Labelled) -> list[Labelled]:
    """A long post's first few parts that hold a span, or else its first. No span is cut."""
    text, spans = post.text, post.spans or ()
    edges = [0]
    while len(text) - edges[-1] > 1.5 * EXCERPT:
        low, high = edges[-1] + EXCERPT // 2, edges[-1] + EXCERPT
        edge = next((at + 1 for mark in (". ", " ") if (at := text.rfind(mark, low, high)) > 0), high)
        edges.append(max([edge, *(span.end for span in spans if span.start < edge)]))
    parts = [
        Labelled(
            text[start:end],
            spans=tuple(Mention(s.start - start, s.end - start) for s in spans if start <= s.start < end),
        )
        for start, end in pairwise([*edges, len(text)])
        if text[start:end].strip()
    ]
    return [part for part in parts if part.spans][:_MOST_EXCERPTS] or parts[:1]


def _insisted_on(posts: Sequence[Labelled]) -> set[str]:
    """The longer words that are in several spans, and seldom outside one. "Sleep" can be a stressor too."""
    uses = Counter(word for post in posts for word in synthetic.words(post.text))
    marked = Counter(
        word
        for post in posts
        for x in post.spans or ()
        for word in synthetic.words(post.text[x.start : x.end])
    )
    return {
        word for word, n in marked.items() if len(word) > 3 and n >= max(_INSISTING_SPANS, uses[word] / 3)
    }


class News:
    """The short labelled wordings that a model is not yet sure of, and their words."""

    def __init__(self, posts: Sequence[Labelled], readings: Sequence[Reading]) -> None:
        plain = synthetic.plain_words() - _insisted_on(posts)
        self._wordings = []
        self.labelled = set[str]()  # The words of every span, new or not.
        for post, reading in zip(posts, readings, strict=True):
            sure = [span for span in reading.spans if span.score > _SURE]
            for span in post.spans or ():
                words = synthetic.words(wording := post.text[span.start : span.end])
                self.labelled.update(words)
                known = any(found.start <= span.start and span.end <= found.end for found in sure)
                if not known and len(words) <= _LONGEST_WORDING and not plain.issuperset(words):
                    self._wordings.append(wording)
        self.words = frozenset(synthetic.words(" ".join(self._wordings))) - plain
        # A word that recurs in the labels is what they are about, and the others are incidental.
        uses = Counter(word for wording in self._wordings for word in set(synthetic.words(wording)) - plain)
        self._weights: list[float] = [
            max(uses[word] for word in synthetic.words(wording)) for wording in self._wordings
        ]

    def add(self, kin: Mapping[str, int]) -> None:
        """Take in more words. Together they weigh as much as the labelled ones, the common ones more."""
        share = max(1, sum(self._weights)) / max(1, sum(uses**0.5 for uses in kin.values()))
        self._wordings += kin
        self._weights += [share * uses**0.5 for uses in kin.values()]
        self.words |= set(kin)

    def shares(self) -> dict[str, float]:
        """How much the labels are about each new word, as a share of the most."""
        weights = dict.fromkeys(sorted(self.words), 0.0)
        for wording, weight in zip(self._wordings, self._weights, strict=True):
            for word in self.words.intersection(synthetic.words(wording)):
                weights[word] += weight
        return {word: weight / max(weights.values()) for word, weight in weights.items()}

    def transplants(self, hosts: Sequence[Labelled], count: int, draw: random.Random) -> list[Labelled]:
        """Short parts of real posts, each with a new wording in the place of one of its stressors."""
        posts = []
        for wording in (
            draw.choices(self._wordings, self._weights, k=count) if self._wordings and hosts else ()
        ):
            host = draw.choice(hosts)
            text, spans = host.text, host.spans or ()
            old = draw.choice(spans)
            start = text.rfind(" ", 0, max(0, old.start - _CONTEXT)) + 1
            end = (text + " ").find(" ", min(len(text), old.end + _CONTEXT))
            growth = len(wording) - (old.end - old.start)
            moved = (
                Mention(
                    x.start - start + growth * (x.start > old.start),
                    x.end - start + growth * (x.end >= old.end),
                )
                for x in spans
                if start <= x.start and x.end <= end
            )
            posts.append(
                Labelled(text[start : old.start] + wording + text[old.end : end], spans=tuple(moved))
            )
        return posts

    def variations(self, count: int, draw: random.Random) -> list[Labelled]:
        """Threes of sentences with one wording: a stressor in two, and harmless in the third."""
        posts = []
        for wording in draw.choices(self._wordings, self._weights, k=count // 3) if self._wordings else ():
            for stressful in (True, True, False):
                frame = draw.choice(frames.STRESSFUL if stressful else frames.HARMLESS)
                fillers = {key: draw.choice(options) for key, options in frames.FILLERS.items()}
                before, after = " ".join(frame.format("|", **fillers).split()).split("|")
                span = Mention(len(before), len(before) + len(wording))
                posts.append(Labelled(before + wording + after, spans=(span,) * stressful))
        return posts

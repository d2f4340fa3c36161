"""Variations of posts that teach context over vocabulary: other names for the stressor, typos, capitals."""

import random
import re
from collections.abc import Sequence

from trainer import frames
from trainer.labelled import Labelled, Mention

_BEFORE_NOUN = r"\b(?:my|the|a|this|our|about|of|from|with|over) "
_NOUN = re.compile(
    rf"{_BEFORE_NOUN}([a-z]{{4,}})(?=[.,!?]|$| (?:is|was|are|has|and|but|in|on|at|for|to|that|because)\b)"
)
_NOUN_SLOT = re.compile(rf"{_BEFORE_NOUN}$", re.IGNORECASE)
_ONSETS = (*"bcdfghjklmnprstvwz", "bl", "br", "ch", "cr", "dr", "fl", "gl", "gr", "pl", "qu", "st", "tr")
_VOWELS = (*"aaeeiioou", "oo", "ai")
_CODAS = ("", "", "", *"bdglmnprstx", "ck", "mp", "nd", "rt", "sh")

_Edit = tuple[int, int, str, Mention | None]
"""Start, end, the new text, and the label that it gets."""


class Augmenter:
    """Draws variations with the vocabulary of some labelled posts."""

    def __init__(self, posts: Sequence[Labelled], seed: int) -> None:
        self._random = random.Random(seed)
        self._nouns = sorted({noun for post in posts for noun in _NOUN.findall(post.text)})
        # Keyed by whether a span has a category, which tells the two styles of labelling apart.
        self._stressors: dict[bool, list[tuple[str, str | None]]] = {True: [], False: []}
        for post in posts:
            for span in post.spans or ():
                if _is_noun(post.text, span):
                    stressor = post.text[span.start : span.end], span.category
                    self._stressors[span.category is not None].append(stressor)

    def vary(self, post: Labelled) -> Labelled:
        """The post with some nouns swapped. Its span labels follow; its other labels are dropped.

        Harmless nouns are swapped like stressors, so that a strange word is no sign of a stressor.
        """
        draw = self._random
        edits: list[_Edit] = []
        for span in post.spans or ():
            text, category = post.text[span.start : span.end], span.category
            if _is_noun(post.text, span) and draw.random() < 0.6:
                text, category = self._name(category is not None, known=0.4)
            edits.append((span.start, span.end, text, Mention(0, 0, category)))
        nouns = [match.span(1) for match in _NOUN.finditer(post.text)]
        free = [(a, b) for a, b in nouns if all(b <= start or end <= a for start, end, *_ in edits)]
        for start, end in draw.sample(free, min(len(free), draw.randint(1, 2))):
            name, _ = self._name(True, known=0.4 if post.spans is None else 0)
            edits.append((start, end, name, None))
        text, spans = _edited(post.text, edits)
        return Labelled(self._roughen(text), spans=None if post.spans is None else spans)

    def synthetic(self) -> Labelled:
        """One or two sentences of `frames`, labelled."""
        draw = self._random
        text, spans = draw.choice(frames.OPENINGS), []
        for index in range(draw.choice((1, 1, 2))):
            stressful = draw.random() < 0.45
            frame = draw.choice(frames.STRESSFUL if stressful else frames.HARMLESS)
            fillers = {key: draw.choice(options) for key, options in frames.FILLERS.items()}
            name, category = self._name(True, known=0.5)
            before, after = " ".join(frame.format("|", **fillers).split()).split("|")
            text += " " * index
            if stressful:
                spans.append(Mention(len(text + before), len(text + before + name), category))
            sentence = before + name + after + ("" if after.endswith("?") else draw.choice("..!"))
            text += sentence[0].upper()[0] + sentence[1:]
        text += draw.choice(frames.CLOSINGS)
        return Labelled(self._roughen(text.removesuffix(draw.choice((".", "")))), spans=tuple(spans))

    def _name(self, categorised: bool, known: float) -> tuple[str, str | None]:
        """A known stressor with the chance `known`, or else any noun or an invented word."""
        draw = self._random
        if self._stressors[categorised] and draw.random() < known:
            return draw.choice(self._stressors[categorised])
        if self._nouns and draw.random() < 0.4:
            return draw.choice(self._nouns), None
        syllables = (_ONSETS, _VOWELS, _CODAS) * draw.choice((2, 2, 3))
        word = "".join(map(draw.choice, syllables))
        return word.capitalize() if draw.random() < 0.15 else word, None

    def _roughen(self, text: str) -> str:
        """Now and then change the case or swap two letters. No offset moves."""
        draw = self._random
        chance = draw.random()
        if chance < 0.12:
            changed = text.upper() if chance < 0.03 else text.lower()
            return changed if len(changed) == len(text) else text
        if chance < 0.22:
            return re.sub(
                r"(?<=[a-z]{2})[a-z]{2}(?=[a-z])", lambda m: m[0][:: -1 if draw.random() < 0.1 else 1], text
            )
        return text


def _is_noun(text: str, span: Mention) -> bool:
    short = text.count(" ", span.start, span.end) < 2
    return short and _NOUN_SLOT.search(text, max(0, span.start - 8), span.start) is not None


def _edited(text: str, edits: list[_Edit]) -> tuple[str, tuple[Mention, ...]]:
    result, spans, done = "", [], 0
    for start, end, new, label in sorted(edits, key=lambda edit: edit[:2]):
        if start >= done:  # Of two labels that overlap, the first stays.
            result += text[done:start]
            if label is not None:
                spans.append(Mention(len(result), len(result) + len(new), label.category))
            result += new
            done = end
    return result + text[done:], tuple(spans)

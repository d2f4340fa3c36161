"""The paper's 8 linguistic attributes."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np

from modelserver.bundle import Floats
from modelserver.media import parsing
from modelserver.media.lexicon import Lexicon

NAMES = (
    "association",
    "negative_words",
    "positive_emoticons",
    "negative_emoticons",
    "exclamation_marks",
    "question_marks",
    "dots",
    "full_stops",
)

_NOT_PROSE = re.compile(r"https?://\S+|www\.\S+|@\w+")
_SENTENCE = re.compile(r"((?:[^.!?…。！？\n]|(?<=\d)\.(?=\d))*)([.!?…。！？]*)")
_DOTS = re.compile(r"\.{2,}|。{2,}")
_LONGEST_SENTENCE = 60  # Words. A longer one is parsed in pieces, which keeps the time linear.


def attributes(text: str, lexicon: Lexicon) -> Floats:
    """The values of NAMES. docs/media.md defines each."""
    prose, faces = [], []
    for line in _NOT_PROSE.sub(" ", text).splitlines():
        for piece in line.split():
            if weight := lexicon.emoticons.get(piece.lower()):
                faces.append(weight)
            else:
                faces += [lexicon.emoticons.get(sign, 0.0) for sign in piece if not sign.isascii()]
                prose.append(piece)
        prose.append("\n")

    negative, marks, distances = 0, np.zeros(4), []
    for sentence, ending in _SENTENCE.findall(" ".join(prose)):
        words = lexicon.tokens(sentence)
        weights = [lexicon.emotion(word) for word in words]
        negative += sum(weight < 0 for weight in weights)
        marks += sum(weights) * np.array(_marks(ending))
        for start in range(0, len(words), _LONGEST_SENTENCE):
            part = slice(start, start + _LONGEST_SENTENCE)
            distances += _associations(words[part], weights[part], lexicon)
    glad, sad = sum(max(face, 0) for face in faces), sum(max(-face, 0) for face in faces)
    return np.array([min(distances, default=0), negative, glad, sad, *marks], np.float32)


def _marks(ending: str) -> tuple[int, int, int, int]:
    """How many exclamation marks, question marks, dots in a row and single full stops end a sentence."""
    rest = _DOTS.sub("", ending)
    return (
        rest.count("!") + rest.count("！"),
        rest.count("?") + rest.count("？"),
        len(ending) - len(rest) + 3 * rest.count("…"),
        rest.count(".") + rest.count("。"),
    )


def _associations(words: Sequence[str], weights: Sequence[float], lexicon: Lexicon) -> list[int]:
    """The edges from each category word to each negative word, where no negation is on the way."""
    negative = [place for place, weight in enumerate(weights) if weight < 0]
    topics = [place for place, word in enumerate(words) if lexicon.category(word)] if negative else []
    pairs = [(topic, feeling) for topic, feeling in product(topics, negative) if topic != feeling]
    if not pairs:
        return []
    parents = parsing.heads(words)
    # A negation is nearly always a leaf, so it also blocks the word that it hangs from.
    negations = [place for place, word in enumerate(words) if lexicon.negates(word)]
    blocked = {*negations, *(parents[place] for place in negations)}
    paths = (parsing.path(parents, *pair) for pair in pairs)
    return [len(path) - 1 for path in paths if blocked.isdisjoint(path)]

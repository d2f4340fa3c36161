"""Frozen phrase vectors, and the classifier over them that matches a phrase to a built-in stressor.

Nothing here depends on a tagger, so adapting one cannot move a stressor's identity.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray
from safetensors.numpy import load_file

from modelserver.errors import ModelError
from modelserver.lexicon import REACH, Lexicon

SHIPPED = Path(__file__).with_name("phrase_vectors")
CARD = "card.json"
WORDS = "words.txt"
WEIGHTS = "weights.safetensors"

MAX_WORDS = 12
FLOOR = 1e-7
"""Added to a probability before its logarithm is taken."""
_BATCH = 512
_LEAST_SHARE = 0.02  # Of the likeliest name's probability: a post chooses only among what a wording suggests.

Floats = NDArray[np.float32]

_DISTANCE = np.tile(np.arange(1, REACH + 1, dtype=np.float32), 2)
_NEARNESS = np.stack([_DISTANCE**-0.15, np.exp((1 - _DISTANCE) / 6) * (np.arange(2 * REACH) < REACH)], axis=1)


class PhraseVectors:
    """A table of word vectors, one convolution over a phrase that scores each name, and a second opinion
    from the words around it."""

    def __init__(self, folder: Path = SHIPPED) -> None:
        try:
            card = json.loads((folder / CARD).read_text(encoding="utf-8"))
            words = (folder / WORDS).read_text(encoding="utf-8").split()
            weights = load_file(folder / WEIGHTS)
        except FileNotFoundError as error:
            raise ModelError(
                f"The phrase vectors in {folder} are incomplete. Reinstall Stresswatch, "
                "or build them with `python -m trainer.phrases DATA`."
            ) from error
        self.names: list[str] = card["names"]
        self.lexicon = Lexicon(words, card["familiar"])
        self._table = weights.pop("table")
        self.nouns = weights.pop("nouns")
        self._pairs = frozenset(zip(*weights.pop("pairs").T.tolist(), strict=True))
        self._cast = weights.pop("cast")
        self._weights = {name: value.astype(np.float32) for name, value in weights.items()}

    def was_taught(self, *words: str) -> bool:
        """Whether one singular word was a wording by itself, or two stood side by side in one."""
        return (self.lexicon.rows.get(words[0]), self.lexicon.rows.get(words[-1])) in self._pairs

    def classify(self, phrases: Sequence[Sequence[int]]) -> Floats:
        """For each phrase of one or more lexicon rows: the probability of each name, then of none of them."""
        weights = self._weights
        probabilities = np.empty((len(phrases), len(self.names) + 1), np.float32)
        for members, rows in _by_length(phrases):
            words = self._table[rows] * weights["scale"][rows, None]
            flat = words.reshape(-1, words.shape[-1])
            hidden = (flat @ weights["own"]).reshape(*rows.shape, -1) + weights["hidden_bias"]
            hidden[:, 1:] += (flat @ weights["previous"]).reshape(hidden.shape)[:, :-1]
            pooled = np.hstack([np.maximum(hidden.max(axis=1), 0), words.mean(axis=1)])
            logits = pooled @ weights["output"] + weights["output_bias"]
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            probabilities[members] = odds / odds.sum(axis=1, keepdims=True)
        return probabilities

    def choose(self, probabilities: Floats, surroundings: Sequence[Sequence[int]]) -> list[int]:
        """Each span's likeliest name, given `classify`'s row for it and its `Lexicon.surroundings`."""
        weights, rows = self._weights, np.array(surroundings, np.intp)
        words = self._table[rows] * (weights["scale"][rows] * (rows >= 0))[..., None]
        attention = np.exp(words @ weights["attention"] + weights["place"]) * (rows >= 0)[..., None]
        attended = attention.transpose(0, 2, 1) @ words / (1 + attention.sum(axis=1))[..., None]
        bag = (topic_weights(rows)[:, None] @ words)[:, 0]
        bag /= np.maximum(np.linalg.norm(bag, axis=1, keepdims=True), 1e-6)
        topic = np.maximum(bag @ weights["topic"] + weights["topic_bias"], 0)
        clues = np.hstack([attended.reshape(len(rows), -1), topic, presence(self._cast, rows)])
        scores = clues @ weights["lean"] + weights["lean_bias"]
        scores += weights["trust"] * np.log(probabilities + FLOOR)
        likely = probabilities[:, :-1] >= _LEAST_SHARE * probabilities[:, :-1].max(axis=1, keepdims=True)
        return np.where(likely, scores[:, :-1], -np.inf).argmax(axis=1).tolist()

    def embed(self, phrases: Sequence[Sequence[str]]) -> Floats:
        """A unit vector for each phrase of one or more words, in which rarer words count for more."""
        vectors = np.zeros((len(phrases), self._table.shape[1]), np.float32)
        for vector, words in zip(vectors, phrases, strict=True):
            for word in words:
                row = self.lexicon.rows.get(word)
                direction = self._from_letters(word) if row is None else self._table[row].astype(np.float32)
                rarity = np.log(2 + (len(self._table) if row is None else row))
                vector += direction * (rarity / np.linalg.norm(direction))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _from_letters(self, word: str) -> Floats:
        """A direction for a word outside the lexicon. Words that share runs of letters lie close."""
        marked = f"<{word}>".encode()
        digests = b"".join(xxhash.xxh3_128_digest(marked[at : at + 3]) for at in range(len(marked) - 1))
        bits = np.unpackbits(np.frombuffer(digests, np.uint8)).reshape(-1, 128)
        return (bits[:, : self._table.shape[1]].astype(np.float32) - 0.5).sum(axis=0)


def topic_weights(surroundings: NDArray[np.intp]) -> Floats:
    """How much each surrounding word says of the topic: more if it is rare, and more if it is near."""
    return (np.log(surroundings + 2, dtype=np.float32) / np.sqrt(_DISTANCE)).astype(np.float32)


def presence(cast: NDArray[np.int8], surroundings: NDArray[np.intp]) -> Floats:
    """How near each group of the cast is to each span: on either side, then just before it.

    `cast` holds each word's group, from 1, and 0 for a word in none.
    """
    groups = np.where(surroundings >= 0, cast[surroundings], 0)
    spans, places = np.nonzero(groups)
    nearest = np.zeros((len(groups), cast.max(), 2), np.float32)
    np.maximum.at(nearest, (spans, groups[spans, places] - 1), _NEARNESS[places])
    return nearest.reshape(len(groups), -1)


def _by_length(phrases: Sequence[Sequence[int]]) -> Iterator[tuple[list[int], NDArray[np.intp]]]:
    """Batches of equally long phrases, which need no padding, each with its members' positions."""
    groups = defaultdict(list)
    for position, phrase in enumerate(phrases):
        groups[len(phrase)].append(position)
    for group in groups.values():
        for start in range(0, len(group), _BATCH):
            members = group[start : start + _BATCH]
            yield members, np.array([phrases[member] for member in members], np.intp)

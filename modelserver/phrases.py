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
from modelserver.lexicon import Lexicon

SHIPPED = Path(__file__).with_name("phrase_vectors")
CARD = "card.json"
WORDS = "words.txt"
WEIGHTS = "weights.safetensors"

MAX_WORDS = 12
_BATCH = 512

Floats = NDArray[np.float32]


class PhraseVectors:
    """A table of word vectors, and one convolution over neighbouring words that scores each name."""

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
        self._weights = {name: value.astype(np.float32) for name, value in weights.items()}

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


def _by_length(phrases: Sequence[Sequence[int]]) -> Iterator[tuple[list[int], NDArray[np.intp]]]:
    """Batches of equally long phrases, which need no padding, each with its members' positions."""
    groups = defaultdict(list)
    for position, phrase in enumerate(phrases):
        groups[len(phrase)].append(position)
    for group in groups.values():
        for start in range(0, len(group), _BATCH):
            members = group[start : start + _BATCH]
            yield members, np.array([phrases[member] for member in members], np.intp)

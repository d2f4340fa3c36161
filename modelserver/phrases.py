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
SUM_SHARE = 0.3
QUERY_SCALE = 0.2
_MOST_SCORE = 80  # The exponential of much more would overflow.
_BATCH = 512

Floats = NDArray[np.float32]


class PhraseVectors:
    """A table of word vectors, one convolution over a phrase that scores each name, and a network that
    reads the words around it too."""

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
        self._weights = {name: value.astype(np.float32) for name, value in weights.items()}

    def was_taught(self, *words: str) -> bool:
        """Whether one singular word was a wording by itself, or two stood side by side in one."""
        return (self.lexicon.rows.get(words[0]), self.lexicon.rows.get(words[-1])) in self._pairs

    def classify(self, phrases: Sequence[Sequence[int]]) -> Floats:
        """For each phrase of one or more lexicon rows: the probability of each name, then of none of them."""
        weights = self._weights
        probabilities = np.empty((len(phrases), len(self.names) + 1), np.float32)
        for members, rows in _by_length(phrases):
            words = self._vectors(rows)
            flat = words.reshape(-1, words.shape[-1])
            hidden = (flat @ weights["own"]).reshape(*rows.shape, -1) + weights["hidden_bias"]
            hidden[:, 1:] += (flat @ weights["previous"]).reshape(hidden.shape)[:, :-1]
            pooled = np.hstack([np.maximum(hidden.max(axis=1), 0), words.mean(axis=1)])
            logits = pooled @ weights["output"] + weights["output_bias"]
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            probabilities[members] = odds / odds.sum(axis=1, keepdims=True)
        return probabilities

    def choose(self, phrases: Sequence[Sequence[int]], surroundings: Sequence[Sequence[int]]) -> Floats:
        """Each span's score for each name, given its lexicon rows and its `Lexicon.surroundings`.

        Up to a constant, they are logarithms of probabilities. `trainer.phrase_networks.Chooser` explains it.
        """
        longest, count = max(map(len, phrases)), len(phrases)
        rows = np.array([[*phrase, *[-1] * (longest - len(phrase))] for phrase in phrases], np.intp)
        others = np.array(surroundings, np.intp)
        own, around = self._vectors(rows), self._vectors(others)
        previous = np.concatenate([np.zeros_like(own[:, :1]), own[:, :-1]], axis=1)
        features = np.maximum(self._linear("wording", own, previous), 0) * (rows >= 0)[..., None]
        state = features.max(axis=1) + SUM_SHARE * features.sum(axis=1)

        near_place = self._weights["chooser.near_place"]
        sides = around.reshape(count, 2, REACH, -1)[:, :, : near_place.shape[1] + 1] * np.float32(0.5)
        guide = self._linear("near_guide", state).reshape(count, 2, 1, -1)
        features = self._linear("near", sides[:, :, :-1], sides[:, :, 1:]) + guide + near_place
        state += self._linear("near_output", np.maximum(features.max(axis=2), 0).reshape(count, -1))

        for look, place in enumerate(self._weights["chooser.far_place"]):
            queries = self._linear(f"asks.{look}", state).reshape(count, len(place), -1) * QUERY_SCALE
            odds = np.exp(np.minimum(queries @ around.mT + place, _MOST_SCORE)) * (others >= 0)[:, None]
            seen = 2 * odds / (1 + odds.sum(axis=2, keepdims=True)) @ around
            state += np.maximum(self._linear(f"takes.{look}", state, seen.reshape(count, -1)), 0)
        return self._linear("names", state)[:, :-1]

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

    def _vectors(self, rows: NDArray[np.intp]) -> Floats:
        """Row -1 is no word, and all zeros."""
        return self._table[rows] * (self._weights["scale"][rows] * (rows >= 0))[..., None]

    def _linear(self, name: str, *parts: Floats) -> Floats:
        """One of the chooser's maps, on its inputs side by side. Each span has a product of its own."""
        inputs = np.concatenate(parts, axis=-1)
        rows = inputs.reshape(len(inputs), -1, inputs.shape[-1]) @ self._weights[f"chooser.{name}.weight"].T
        return (rows + self._weights[f"chooser.{name}.bias"]).reshape(*inputs.shape[:-1], -1)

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

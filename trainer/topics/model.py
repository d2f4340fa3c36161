"""A topic model: a centre and some words for each topic. On disk it is JSON and safetensors, with no post."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import safetensors.numpy
from scipy.special import softmax

from modelserver.bundle import Bundle, Floats, new_folder
from modelserver.errors import ModelError
from modelserver.tokens import Ints
from trainer.topics.encoder import unit

NO_TOPIC = -1
_LEAST_COSINE = 0.15
_TEMPERATURE = 0.1
_WORDS, _VECTORS, _ENCODER = "topics.json", "topics.safetensors", "encoder"


class _Words(msgspec.Struct):
    format: Literal[1]
    words: list[list[str]]


@dataclass(frozen=True)
class TopicModel:
    """A topic's id is its row. `mean` is that of the posts it was fitted on, and `centres` lie around it."""

    mean: Floats
    centres: Floats
    words: list[list[str]]

    def assign(self, vectors: Floats) -> Ints:
        """Each post's nearest topic, or NO_TOPIC where none is near."""
        cosines = self._cosines(vectors)
        return np.where(cosines.max(axis=1) >= _LEAST_COSINE, cosines.argmax(axis=1), NO_TOPIC)

    def probabilities(self, vectors: Floats) -> Floats:
        """A row for each post, which adds up to 1 over the topics."""
        return softmax(self._cosines(vectors) / _TEMPERATURE, axis=1)

    def _cosines(self, vectors: Floats) -> Floats:
        has_text = vectors.any(axis=1, keepdims=True)
        return has_text * unit(vectors - self.mean) @ self.centres.T


def save(model: TopicModel, encoder: Bundle, folder: Path) -> None:
    """The encoder goes with it: under any other, the centres would mean nothing."""
    with new_folder(folder) as staged:
        encoder.save(staged / _ENCODER)
        (staged / _WORDS).write_bytes(msgspec.json.encode(_Words(1, model.words)))
        (staged / _VECTORS).write_bytes(
            safetensors.numpy.save({"mean": model.mean, "centres": model.centres})
        )


def load(folder: Path) -> tuple[TopicModel, Bundle]:
    try:
        words = msgspec.json.decode((folder / _WORDS).read_bytes(), type=_Words).words
        vectors = safetensors.numpy.load_file(folder / _VECTORS)
        model, encoder = (
            TopicModel(vectors["mean"], vectors["centres"], words),
            Bundle.load(folder / _ENCODER),
        )
        width = encoder.weights["words.weight"].shape[1]
        if not words or model.centres.shape != (len(words), width) or model.mean.shape != (width,):
            raise ValueError("its files do not belong together")
    except (OSError, KeyError, ValueError, msgspec.DecodeError, safetensors.SafetensorError) as error:
        raise ModelError(
            f"{folder} holds no topic model that this release can read ({error}). "
            "Give a folder that `stresswatch topics --save` wrote."
        ) from error
    return model, encoder

"""Posts' features as one scaled matrix, in which a missing modality is zeros."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from modelserver.bundle import Floats
from modelserver.media import social
from modelserver.media.features import MODALITIES, Blocks

_COMPONENTS = 64  # Of an encoder's vector. All of it would swamp the attributes, and be learnt by heart.
_VECTOR_VARIANCE = 16.0  # Of those components together. Each attribute has 1.
_LEAST_DEVIATION = 0.05  # An attribute that hardly varied in training is not blown up where it does.
FEWEST_POSTS = 10  # To learn a modality or a label from.


class Example(NamedTuple):
    """A labelled post. Its social attributes are left to `Inputs`, as they depend on the training set."""

    label: str
    blocks: Blocks
    counts: social.Counts = (None, None, None)
    earlier: Sequence[social.Counts] = ()

    def only(self, blocks: Collection[str]) -> "Example":
        kept = {name: values for name, values in self.blocks.items() if name in blocks}
        return self._replace(blocks=kept) if "social" in blocks else Example(self.label, kept)


class _Scale(NamedTuple):
    mean: Floats
    projection: Floats
    columns: slice


class Inputs:
    """The scales of a training set."""

    def __init__(self, examples: Sequence[Example]) -> None:
        counted = [one.counts for one in examples if any(count is not None for count in one.counts)]
        self.norm = social.Norm.of(counted if len(counted) >= FEWEST_POSTS else [(None, None, None)])
        self.scales: dict[str, _Scale] = {}
        self.modality: list[str] = []  # Of each column.
        posts = [self.blocks(example) for example in examples]
        for modality, names in MODALITIES.items():
            for name in names:
                if len(rows := np.array([post[name] for post in posts if name in post])) >= FEWEST_POSTS:
                    mean = rows.mean(axis=0)
                    projection = (_principal if name.endswith("_vector") else _standard)(rows - mean)
                    start = len(self.modality)
                    self.modality += [modality] * projection.shape[1]
                    self.scales[name] = _Scale(mean, projection, slice(start, len(self.modality)))

    def blocks(self, example: Example) -> Blocks:
        attention = social.attributes(example.counts, example.earlier, self.norm)
        return example.blocks if attention is None else example.blocks | {"social": attention}

    def matrix(self, examples: Sequence[Example]) -> tuple[Floats, np.ndarray]:
        """The values, and which of them are present."""
        values = np.zeros((len(examples), len(self.modality)), np.float32)
        present = np.zeros(values.shape, bool)
        posts = [self.blocks(example) for example in examples]
        for name, (mean, projection, columns) in self.scales.items():
            if rows := [row for row, post in enumerate(posts) if name in post]:
                values[rows, columns] = (np.array([posts[row][name] for row in rows]) - mean) @ projection
                present[rows, columns] = True
        return values, present

    def folded(self, joint: Floats) -> dict[str, Floats]:
        """The joint layer's weights with the scales in them, by the names that serving knows."""
        weights = {"norm.mean": self.norm.mean, "norm.variance": self.norm.variance}
        for name, (mean, projection, columns) in self.scales.items():
            weights |= {f"{name}.mean": mean, f"{name}.weight": joint[:, columns] @ projection.T}
        return weights


def _standard(centred: Floats) -> Floats:
    return np.diag(1 / np.maximum(centred.std(axis=0), _LEAST_DEVIATION))


def _principal(centred: Floats) -> Floats:
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    total = max(float(variances[-_COMPONENTS:].sum()), _LEAST_DEVIATION**2)
    return directions[:, -_COMPONENTS:] * (_VECTOR_VARIANCE / total) ** 0.5

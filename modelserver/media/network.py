"""The trained network in NumPy: a joint layer over all modalities, a high-level layer, and a softmax."""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from modelserver.bundle import Floats
from modelserver.media.features import MODALITIES, Blocks
from modelserver.media.social import Norm


class Network:
    """`weights` has `BLOCK.mean` and `BLOCK.weight` for each block of features that it learnt from.

    It reads one post at a time, so that no result depends on a batch.
    """

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self.weights = weights
        self.norm = Norm(weights["norm.mean"], weights["norm.variance"])
        self.modalities = tuple(name for name, blocks in MODALITIES.items() if f"{blocks[0]}.mean" in weights)

    def drive(self, blocks: Blocks) -> Floats:
        """What these blocks add to the joint layer. A missing block adds nothing."""
        total = np.zeros_like(self.weights["joint.bias"])
        for name, values in sorted(blocks.items()):
            if f"{name}.mean" in self.weights:
                total += self.weights[f"{name}.weight"] @ (values - self.weights[f"{name}.mean"])
        return total

    def probabilities(self, drive: Floats) -> Floats:
        weights = self.weights
        joint = np.logaddexp(0, drive + weights["joint.bias"])
        high = np.logaddexp(0, weights["high.weight"] @ joint + weights["high.bias"])
        return softmax(weights["classes.weight"] @ high + weights["classes.bias"])

"""Decision thresholds, chosen on development posts and folded into the network's biases."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from modelserver.bioes import BEGIN, END, INSIDE, OUTSIDE
from modelserver.decoding import Decoder
from modelserver.heads import POST_HEADS, POST_WIDTH
from modelserver.readings import SEVERITIES, Reading
from trainer import fit, metrics
from trainer.labelled import Labelled
from trainer.network import Network


def read(network: Network, texts: Sequence[str]) -> list[Reading]:
    """The float network's readings. Unlike a bundle's, the span scores are not calibrated."""
    return _Reader(network, texts).readings()


@torch.no_grad()
def tune(
    network: Network, train: Sequence[Labelled], dev: Sequence[Labelled], *, eager: bool = False
) -> None:
    """Move the biases to where the scores are best.

    The likeliest tags mark too few words for the best F1, and rare classes lose to common ones. `stress`
    is left alone: it is a probability. A head that has no labels in `train` is silenced. Where
    scores tie, a bias moves least, or with `eager` as far as it can towards more answers.
    """

    def move(label: str, metric: str, weights: Tensor, direction: Tensor, low: float, high: float) -> None:
        if not (posts := [post for post in dev if getattr(post, label) is not None]):
            return
        reader = _Reader(network, [post.text for post in posts])
        start, steps, scores = weights.clone(), np.linspace(low, high, 13), []
        for step in steps:
            weights.copy_(start + direction.to(start) * step)
            pull = 1e-6 * (step if eager else -abs(step))
            scores.append(metrics.score(posts, reader.readings())[metric] + pull)
        # The top of a parabola through its neighbours moves less with the sample than the best score does.
        best = int(np.argmax(scores))
        near = slice(max(0, best - 3), best + 4)
        smooth = np.polyval(np.polyfit(steps[near], scores[near], 2), steps[near])
        weights.copy_(start + direction.to(start) * steps[near][smooth.argmax()])

    tags, heads = network.emissions.bias, network.post.bias
    joins = torch.zeros(network.crf.transitions.shape)
    joins[[BEGIN, BEGIN, INSIDE, INSIDE], [INSIDE, END, INSIDE, END]] = 1
    move("spans", "word_f1", tags, -torch.eye(len(tags))[OUTSIDE], -0.5, 2.5)
    move("spans", "word_f1", network.crf.transitions, joins, -1, 1)
    move("wellness", "wellness_f1", heads, _on_head("wellness", 1), -1, 2)
    counts = torch.tensor([sum(post.severity == name for post in train) + 1.0 for name in SEVERITIES])
    rarity, odds = (counts[0] / counts).log(), (counts[0] / counts[1:].sum()).log()
    for head, direction in ("severity", rarity), ("depression", odds):
        move("severity", f"{head}_balanced_accuracy", heads, _on_head(head, direction), -0.5, 2)
    for name, rows in POST_HEADS.items():
        if all(getattr(post, "severity" if name == "depression" else name) is None for post in train):
            network.post.weight[rows] = heads[rows] = 0


class _Reader:
    """Runs the encoder once, and decodes with whatever the biases and transitions have since become."""

    def __init__(self, network: Network, texts: Sequence[str]) -> None:
        self._network = network
        encoded = fit.encode(network, texts)
        self._worded = [bool(post.windows) for post in encoded]
        self._texts, self._posts = list(compress(texts, self._worded)), list(compress(encoded, self._worded))
        rows = [
            torch.cat([emissions, categories, post.expand(len(emissions), -1)], 1)
            for emissions, categories, post in fit.predict(network, self._posts)
        ]
        biases = self._heads("bias")
        self._unbiased = np.concatenate([np.zeros((0, len(biases)), np.float32), *rows]) - biases

    def readings(self) -> list[Reading]:
        names = ("crf.start", "crf.transitions", "crf.end")
        weights = {name: x.cpu().numpy() for name, x in zip(names, self._network.transitions(), strict=True)}
        decoder = Decoder(weights | {"calibration": np.array([1, 0]), "heads.weight": self._heads("weight")})
        decoded = iter(decoder.decode(self._texts, self._posts, self._unbiased + self._heads("bias")))
        return [next(decoded) if worded else Reading() for worded in self._worded]

    def _heads(self, part: str) -> np.ndarray:
        heads = self._network.emissions, self._network.categories, self._network.post
        return torch.cat([head.get_parameter(part).detach() for head in heads]).cpu().numpy()


def _on_head(name: str, values: Tensor | float) -> Tensor:
    direction = torch.zeros(POST_WIDTH)
    direction[POST_HEADS[name]] = values
    return direction

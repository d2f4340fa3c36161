"""A post-level head on a frozen encoder. Each text is encoded once, in int8, just as it will be served."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad
from tqdm import tqdm

from modelserver.bundle import Bundle, Card, Floats
from modelserver.heads import POST_COLUMNS, POST_HEADS
from modelserver.vectors import STATE_COLUMNS, WordStates
from trainer.transfer.inputs import Item
from trainer.transfer.learner import Pace, ignore_shift

_PENALTY = 0.5  # On the squared weights. Far more than suits the source: fine detail does not cross over.
_AT_ONCE = 64


class PostVectors:
    """The mean state of each text's words, which is what a served head sees."""

    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        self.bundle = bundle
        self.known: dict[str, Floats] = {}
        self._states = WordStates(bundle, threads)

    def __call__(self, texts: Sequence[str]) -> Tensor:
        if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
            for start in tqdm(range(0, len(new), _AT_ONCE), "encoding", unit="batch", mininterval=5, delay=2):
                part = new[start : start + _AT_ONCE]
                for text, words in zip(part, self._states.read(part), strict=True):
                    self.known[text] = words[:, STATE_COLUMNS].sum(0) / max(1, len(words))
        return torch.from_numpy(np.stack([self.known[text] for text in texts]))


class Probe:
    pace = Pace(rates=(5e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2), inner_rate=1e-3, steps=40, shots=32)

    def __init__(self, vectors: PostVectors, task: str) -> None:
        self._vectors = vectors
        head = POST_HEADS[task]
        self._rows = slice(POST_COLUMNS.start + head.start, POST_COLUMNS.start + head.stop)
        width = vectors.bundle.weights["heads.weight"].shape[1]
        self._mean, self._spread = torch.zeros(width), torch.ones(width)
        self.model = nn.Linear(width, head.stop - head.start)

    def learn(self, source: Sequence[Item]) -> None:
        """Penalised logistic regression, and then a temperature that undoes the penalty's caution."""
        vectors = self._vectors([item.text for item in source])
        self._mean, self._spread = vectors.mean(0), vectors.std(0).clamp(min=1e-4)
        inputs, kinds = self._inputs(source), torch.tensor([item.kind for item in source])
        head, scale = self.model, torch.ones((), requires_grad=True)
        for parameter in head.parameters():
            nn.init.zeros_(parameter)
        _minimise(
            head.parameters(), lambda: _loss(head(inputs), kinds) + _PENALTY * head.weight.square().sum()
        )
        logits = head(inputs).detach()
        _minimise([scale], lambda: _loss(scale * logits, kinds) + (scale - 1).square() / len(source))
        for parameter in head.parameters():
            parameter.detach().mul_(scale.item())

    def loss(self, items: Sequence[Item]) -> Tensor:
        return _loss(self.model(self._inputs(items)), torch.tensor([item.kind for item in items]))

    @torch.no_grad()
    def guess(self, texts: Sequence[str]) -> list[tuple[Item, float]]:
        chances, kinds = _per_class(self.model(self._standard(texts))).softmax(-1).max(-1)
        return list(zip(map(Item, texts, kinds.tolist()), chances.tolist(), strict=True))

    def align(self, source: Sequence[Item], target: Sequence[Item], unlabelled: Sequence[str]) -> None:
        """Labelled posts are compared class by class, so that a different mix of classes is not a shift."""
        known, kinds = self._inputs(source), torch.tensor([item.kind for item in source])
        if target:
            centres = {kind: known[kinds == kind].mean(0) for kind in kinds.unique().tolist()}
            gaps = self._inputs(target) - torch.stack([centres[item.kind] for item in target])
        else:
            gaps = self._standard(unlabelled) - known.mean(0)
        ignore_shift(self.model, known, gaps.mean(0))

    def bundle(self, card: Card) -> Bundle:
        base = self._vectors.bundle
        weight, bias = base.weights["heads.weight"].copy(), base.weights["heads.bias"].copy()
        plain = self.model.weight.detach() / self._spread
        weight[self._rows], bias[self._rows] = plain, self.model.bias.detach() - plain @ self._mean
        return replace(base, card=card, weights={**base.weights, "heads.weight": weight, "heads.bias": bias})

    def _inputs(self, items: Sequence[Item]) -> Tensor:
        return self._standard([item.text for item in items])

    def _standard(self, texts: Sequence[str]) -> Tensor:
        return (self._vectors(texts) - self._mean) / self._spread


def _per_class(logits: Tensor) -> Tensor:
    """A yes-or-no head has the one logit of yes."""
    return pad(logits, (1, 0)) if logits.shape[-1] == 1 else logits


def _loss(logits: Tensor, kinds: Tensor) -> Tensor:
    """Every class weighs the same, however rare."""
    logits = _per_class(logits)
    return cross_entropy(logits, kinds, 1 / kinds.bincount(minlength=logits.shape[-1]).clamp(min=1))


def _minimise(parameters: Iterable[Tensor], objective: Callable[[], Tensor]) -> None:
    optimiser = torch.optim.LBFGS(parameters, max_iter=100, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        (value := objective()).backward()
        return value

    optimiser.step(step)
    optimiser.zero_grad()

"""What the stages of a transfer need of a model, and the one step that is the same for every kind."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from modelserver.bundle import Bundle, Card
from trainer.transfer.inputs import Item


class Pace(NamedTuple):
    """How a learner takes target labels. Of several `rates`, cross-validation chooses one."""

    rates: tuple[float, ...]
    inner_rate: float
    steps: int
    shots: int


class Learner(Protocol):
    pace: Pace

    @property
    def model(self) -> nn.Module:
        """Its parameters that require a gradient are all that learning changes."""

    def learn(self, source: Sequence[Item]) -> None: ...

    def loss(self, items: Sequence[Item]) -> Tensor: ...

    def guess(self, texts: Sequence[str]) -> list[tuple[Item, float]]:
        """Silver labels, each with its confidence."""

    def align(self, source: Sequence[Item], target: Sequence[Item], unlabelled: Sequence[str]) -> None: ...

    def bundle(self, card: Card) -> Bundle: ...


def ignore_shift(head: nn.Linear, source: Tensor, shift: Tensor) -> None:
    """Make `head` blind to `shift`, the gap between two languages.

    A multilingual encoder keeps a language mostly as an offset of all its vectors, which moves every score
    alike. A new bias would mend that for one language and break the other.
    """
    steer(head, source, shift, -head.weight.detach() @ shift)


@torch.no_grad()
def steer(head: nn.Linear, source: Tensor, shift: Tensor, scores: Tensor) -> None:
    """Add `scores` for the language that lies at `shift`, with the least change on the `source` vectors."""
    direction = shift / source.var(0).clamp(min=1e-8)
    change = torch.outer(scores, direction) / (shift @ direction).clamp(min=1e-8)
    head.weight += change
    head.bias -= change @ source.mean(0)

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


@torch.no_grad()
def ignore_shift(head: nn.Linear, source: Tensor, shift: Tensor) -> None:
    """Make `head` blind to `shift`, the gap between two languages, with the least change on `source`.

    A multilingual encoder keeps a language mostly as an offset of all its vectors, which moves every score
    alike. A new bias would mend that for one language and break the other.
    """
    direction = shift / source.var(0).clamp(min=1e-8)
    change = torch.outer(head.weight @ shift, direction) / (shift @ direction).clamp(min=1e-8)
    head.weight.sub_(change)
    head.bias.add_(change @ source.mean(0))

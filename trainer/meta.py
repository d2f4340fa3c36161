"""Model-agnostic meta-learning (Finn and others, 2017), for any torch model and loss."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import torch
from msgspec import Meta, Struct
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel

Model = TypeVar("Model", bound=nn.Module)
Data = TypeVar("Data")
Weights = dict[str, Tensor]

_LONGEST_GRADIENT = 5.0


class Task(NamedTuple, Generic[Data]):
    """What the model learns from, and what it is then judged on."""

    support: Data
    validation: Data


class Rates(Struct, frozen=True, forbid_unknown_fields=True):
    inner: Annotated[float, Meta(gt=0)] = 1e-3
    """Of plain gradient descent on a support set."""
    outer: Annotated[float, Meta(gt=0)] = 5e-5
    """Of AdamW on the starting weights."""
    inner_steps: Annotated[int, Meta(gt=0)] = 1
    second_order: bool = False
    """Differentiate through the inner gradient too, at about twice the cost."""


class MetaLearner(Generic[Model, Data]):
    """Moves the parameters that require a gradient to where a few steps on a support set do most good."""

    def __init__(self, model: Model, loss: Callable[[Model, Data], Tensor], rates: Rates) -> None:
        self._objective = _Objective(model, loss)
        self._rates = rates
        self._start = {name: x for name, x in self._objective.named_parameters() if x.requires_grad}
        self.optimiser = torch.optim.AdamW(self._start.values(), rates.outer, weight_decay=0)

    def validation_loss(self, task: Task[Data]) -> Tensor:
        """The loss after learning the support set. The model is untouched, and the gradient leads to it."""
        if not self._rates.second_order:
            return self._loss(self._inner(task.support), task.validation)
        with sdpa_kernel(SDPBackend.MATH):  # The fused attention kernels have no second derivative.
            return self._loss(self._inner(task.support), task.validation)

    def step(self, tasks: Iterable[Task[Data]], penalty: Tensor | None = None) -> None:
        """One outer update, on the sum of the tasks' losses and a `penalty` on the starting weights."""
        if penalty is not None:
            penalty.backward()
        for task in tasks:
            self.validation_loss(task).backward()
        nn.utils.clip_grad_norm_(self._start.values(), _LONGEST_GRADIENT)
        self.optimiser.step()
        self.optimiser.zero_grad()

    def _inner(self, support: Data) -> Weights:
        """In first order the gradients are constants, but each new weight is still the old one less them."""
        weights: Weights = dict(self._start)
        for _ in range(self._rates.inner_steps):
            gradients = torch.autograd.grad(
                self._loss(weights, support),
                list(weights.values()),
                create_graph=self._rates.second_order,
                allow_unused=True,
            )
            weights = {
                name: weight if gradient is None else weight - self._rates.inner * gradient
                for (name, weight), gradient in zip(weights.items(), gradients, strict=True)
            }
        return weights

    def _loss(self, weights: Weights, data: Data) -> Tensor:
        return functional_call(self._objective, weights, (data,))


class _Objective(nn.Module):
    """A loss as a module, so that other weights stand in wherever the loss reaches into the model."""

    def __init__(self, model: nn.Module, loss: Callable[[Any, Any], Tensor]) -> None:
        super().__init__()
        self.model = model
        self._loss = loss

    def forward(self, data: object) -> Tensor:
        return self._loss(self.model, data)

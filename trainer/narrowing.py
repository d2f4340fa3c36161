"""Dropping the feed-forward units that a trained network needs least, to serve it faster."""

import random
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from tqdm import tqdm

from trainer import fit
from trainer.fit import Lesson
from trainer.network import Network

_TOKENS = 60_000  # Of the lessons, to judge the units on.


def narrow(network: Network, course: Sequence[Lesson], count: int) -> None:
    """Keep `count` units of each layer. Each of the others stays at its mean, as part of the next bias."""
    if count >= network.encoder.config.intermediate_size:
        return
    maps = [layer.get_submodule("output.dense") for layer in network.layers]
    size = _TOKENS * len(course) // sum(lesson.batch.input_ids.numel() for lesson in course)
    means, harms = _harms(network, maps, random.Random(0).sample(course, min(len(course), size + 1)))
    units = harms.topk(count).indices.sort().values
    with torch.no_grad():
        for linear, resting in zip(maps, means.scatter(1, units, 0), strict=True):
            bias = next(x for name, x in linear.named_parameters() if name.endswith("bias"))
            bias.copy_(linear(resting))
    network.keep_units(units)


def _harms(network: Network, maps: list[nn.Module], lessons: list[Lesson]) -> tuple[Tensor, Tensor]:
    """Each unit's mean, and the summed squares of what holding it there would do to each row's loss."""
    seen: list[Tensor] = []
    hooks = [x.register_forward_pre_hook(partial(_watch, seen)) for x in maps]
    totals, tokens, products, slopes = [], 0, [], []
    for lesson in tqdm(lessons, "narrowing", unit="step", mininterval=5):
        gradients = torch.stack(torch.autograd.grad(fit.loss(network, lesson), seen)).float()
        values = torch.stack(seen).detach().float()
        seen.clear()
        totals.append(values.sum((1, 2)))
        tokens += lesson.batch.input_ids.numel()
        products.append((gradients * values).sum(2))
        slopes.append(gradients.sum(2))
    for hook in hooks:
        hook.remove()
    means = torch.stack(totals).sum(0) / tokens
    return means, (torch.cat(products, 1) - torch.cat(slopes, 1) * means[:, None]).square().sum(1)


def _watch(seen: list[Tensor], _: nn.Module, inputs: tuple[Tensor]) -> None:
    seen.append(inputs[0].requires_grad_())

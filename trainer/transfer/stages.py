"""From a model of the source language to one of the target, after Lifelo, Ning and Dhelim (2024)."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import torch
from tqdm import trange

from trainer.meta import MetaLearner, Rates, Task
from trainer.transfer.inputs import Item, Posts
from trainer.transfer.learner import Learner

Method = Literal["meta", "fine-tune"]

_FOLDS = 4
_SILVER_SHARE = 0.5  # Of each class's guesses, the surest are taken for labels.


def to_target(learner: Learner, posts: Posts, method: Method = "meta", seed: int = 0) -> None:
    """Teach the target language to a learner that has learnt the source.

    `meta` aligns the languages, meta-trains from source to target, and meta-adapts on the target alone.
    With unlabelled posts, it does so on their silver labels too. `fine-tune` is the plain baseline.
    """
    torch.manual_seed(seed)
    restore = checkpoint(learner)

    def teach(target: Sequence[Item], rate: float) -> None:
        restore()
        draw = random.Random(seed)
        if method == "fine-tune":
            _fine_tune(learner, target, rate, draw)
            return
        learner.align(posts.source, target, posts.unlabelled)
        queries = [*target, *_silver(learner, posts.unlabelled)]
        if queries:
            _meta_learn(learner, posts.source, queries, rate, draw)
            _meta_learn(learner, target or queries, target or queries, rate, draw)

    if posts.target or (posts.unlabelled and method == "meta"):
        teach(posts.target, _best_rate(learner, posts.target, teach))


def checkpoint(learner: Learner) -> Callable[[], object]:
    """A function that puts the learner back to where it is now."""
    state = {name: x.detach().clone() for name, x in learner.model.named_parameters() if x.requires_grad}
    return lambda: learner.model.load_state_dict(state, strict=False)


def _best_rate(
    learner: Learner, target: Sequence[Item], teach: Callable[[Sequence[Item], float], None]
) -> float:
    """A target that is much like the source wants little change, and one labelled differently a lot."""
    rates = learner.pace.rates
    if len(rates) == 1 or len(target) < 2 * _FOLDS:
        return rates[0]
    ordered = sorted(target, key=lambda item: item.kind)

    def held_out_loss(rate: float) -> float:
        total = 0.0
        for fold in range(_FOLDS):
            teach([item for place, item in enumerate(ordered) if place % _FOLDS != fold], rate)
            total += learner.loss(ordered[fold::_FOLDS]).item()
        return total

    return min(rates, key=held_out_loss)


def _silver(learner: Learner, texts: Sequence[str]) -> list[Item]:
    by_kind = defaultdict(list)
    for item, _ in sorted(learner.guess(texts) if texts else (), key=lambda guess: -guess[1]):
        if item.label != ():  # In a new language, no span is more often a miss than an answer.
            by_kind[item.kind].append(item)
    return [item for items in by_kind.values() for item in items[: int(_SILVER_SHARE * len(items)) + 1]]


def _meta_learn(
    learner: Learner, support: Sequence[Item], queries: Sequence[Item], rate: float, draw: random.Random
) -> None:
    pace = learner.pace
    meta: MetaLearner[torch.nn.Module, Sequence[Item]] = MetaLearner(
        learner.model, lambda _, items: learner.loss(items), Rates(pace.inner_rate, rate)
    )
    for _ in _steps(learner, pace.steps // 2):
        meta.step([Task(_some(support, pace.shots, draw), _some(queries, pace.shots, draw))])


def _fine_tune(learner: Learner, target: Sequence[Item], rate: float, draw: random.Random) -> None:
    optimiser = torch.optim.Adam([x for x in learner.model.parameters() if x.requires_grad], rate)
    for _ in _steps(learner, learner.pace.steps):
        learner.loss(_some(target, learner.pace.shots, draw)).backward()
        optimiser.step()
        optimiser.zero_grad()


def _some(items: Sequence[Item], count: int, draw: random.Random) -> list[Item]:
    return draw.sample(items, min(count, len(items)))


def _steps(learner: Learner, count: int) -> Iterator[int]:
    learner.model.train()
    yield from trange(count, desc="learning the target", unit="step", mininterval=5, delay=5)
    learner.model.eval()

"""The MISE paper's tables: a few labels of the last half-year, and what is left of the earlier ones.

python -m benchmarks.mise tables DATA [--model M] [--recipe R] [--episodes 50]
python -m benchmarks.mise meta DATA --out FOLDER [--model M]
"""

import copy
import random
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.adapting import RECIPES, bundle, data_argument, out_option, recipes_option, row, trials
from modelserver.readings import Reading
from trainer import corpus, export, hardware, metrics, tuning
from trainer.adaptation import adapt
from trainer.labelled import Labelled
from trainer.loop import candidate
from trainer.meta_episodes import VALIDATION_POSTS, MetaRecipe
from trainer.network import Network

SCORES = ("word_precision", "word_recall", "word_f1")

model_option = click.option("--model", default="fast")


class Episode(NamedTuple):
    seed: int
    support: list[Labelled]
    queries: list[Labelled]
    past: list[Labelled]


@click.group(help=__doc__)
def main() -> None:
    hardware.prepare()


@main.command()
@data_argument
@model_option
@recipes_option
@click.option("--episodes", default=50)
@click.option("--shots", multiple=True, default=(3, 5, 10))
def tables(data: Path, model: str, recipes: list[str], episodes: int, shots: list[int]) -> None:
    """Word scores in float32: the mean and spread over episodes, and F1 on all their past posts together."""
    latest = corpus.labelled_set(data, "mise/test")
    past = [post for post in corpus.load(data).dev if str(post.id).startswith("mise")]
    texts = [post.text for post in latest + past]
    unadapted = dict(zip(texts, tuning.read(_start(model), texts), strict=True))
    row("recipe", "shots", "precision", "recall", "F1", "F1 less not adapted", "past F1")
    with trials() as side_by_side:
        for count in shots:
            drawn = [_draw(seed, count, latest, past) for seed in range(episodes)]
            before = [[unadapted[post.text] for post in x.queries + x.past] for x in drawn]
            _report("not adapted", drawn, before, before)
            for name in recipes:
                _report(name, drawn, before, list(side_by_side(partial(_adapted, model, name), drawn)))


@main.command()
@data_argument
@model_option
@out_option
@click.option("--episodes", default=MetaRecipe().episodes)
def meta(data: Path, model: str, out: Path, episodes: int) -> None:
    """Write the model as it is after meta-training on the training posts, to give as --model."""
    posts = corpus.load(data)
    texts = [post.text for post in random.Random(0).sample(posts.unlabelled, 200)]
    labels = [post for post in posts.train if post.spans is not None]
    candidate.meta_train_inheriting(_start(model), labels, texts, MetaRecipe(episodes=episodes))
    candidate.successor(bundle(model), _start(model), texts, "The same posts, in episodes").save(out)


@cache
def _start(model: str) -> Network:
    return export.to_network(bundle(model))


def _draw(seed: int, shots: int, latest: list[Labelled], past: list[Labelled]) -> Episode:
    draw = random.Random(f"{shots} {seed}")
    posts = draw.sample(latest, shots + VALIDATION_POSTS)
    return Episode(seed, posts[:shots], posts[shots:], draw.sample(past, VALIDATION_POSTS))


def _adapted(model: str, name: str, episode: Episode) -> list[Reading]:
    """The readings of the queries and then the past posts. The queries' texts are the unlabelled posts."""
    recipe, network = RECIPES[name], copy.deepcopy(_start(model))
    if recipe.layers and not (recipe.word_rate or recipe.dropout):
        _remember_below(network, model, recipe.layers)
    adapt(network, episode.support, [post.text for post in episode.queries], recipe, episode.seed)
    return tuning.read(network, [post.text for post in episode.queries + episode.past])


def _remember_below(network: Network, model: str, top: int) -> None:
    """Nothing under the `top` layers learns, so a window goes through there once in all episodes."""

    def recall(_: nn.Module, __: object, given: dict[str, Tensor], rows: Tensor) -> Tensor:
        starts = (given["position_ids"].flatten() == 0).nonzero()[1:, 0]
        windows = given["input_ids"].flatten().tensor_split(starts)
        return torch.cat([_below(model, top, tuple(ids.tolist())) for ids in windows]).view_as(rows)

    del network.encoder.encoder.layer[:-top]
    network.encoder.embeddings.register_forward_hook(recall, with_kwargs=True)


@cache
@torch.no_grad()
def _below(model: str, top: int, ids: tuple[int, ...]) -> Tensor:
    states = _start(model).encoder.embeddings(torch.tensor([ids]))
    for layer in _start(model).layers[:-top]:
        states = layer(states)
    return states[0]


def _report(name: str, drawn: list[Episode], before: list[list[Reading]], after: list[list[Reading]]) -> None:
    def scores(readings: list[list[Reading]]) -> np.ndarray:
        each = (metrics.score(x.queries, r[:VALIDATION_POSTS]) for x, r in zip(drawn, readings, strict=True))
        return np.array([[one[score] for score in SCORES] for one in each]).T

    precision, recall, f1 = scores(after)
    spreads = (f"{x.mean():.3f} ± {x.std():.3f}" for x in (f1, f1 - scores(before)[-1]))
    past = metrics.score(
        [post for x in drawn for post in x.past], [one for r in after for one in r[VALIDATION_POSTS:]]
    )
    row(name, len(drawn[0].support), precision.mean(), recall.mean(), *spreads, past["word_f1"])


if __name__ == "__main__":
    main()

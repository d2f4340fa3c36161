"""A bundle and a few labels in, an adapted bundle out."""

import dataclasses
import random
from collections.abc import Sequence
from typing import NamedTuple

import torch
from msgspec.structs import replace
from torch import Tensor

from modelserver.bundle import Bundle
from modelserver.errors import ModelError
from modelserver.language import readable
from trainer import export
from trainer.adaptation import Heritage, Recipe, adapt
from trainer.labelled import Labelled
from trainer.loop import synthetic
from trainer.loop.variations import excerpts, opening
from trainer.meta_episodes import MetaRecipe, meta_train
from trainer.network import Network

_FEWEST_UNLABELLED = 100  # With fewer real posts, the synthetic ones are added.
_ADAPTED = "-adapted"


class Material(NamedTuple):
    labels: Sequence[Labelled]
    unlabelled: Sequence[str] = ()
    """Posts of the new period."""
    earlier: Sequence[Labelled] = ()
    """Labels that the parent has learnt already."""


def build(parent: Bundle, material: Material, recipe: Recipe, meta: MetaRecipe | None = None) -> Bundle:
    """Adapt, after meta-training on all the labels if `meta` is given. It is seeded."""
    labels, unlabelled, earlier = material
    if not any(readable(post.text, parent.card.languages) for post in labels):
        raise ModelError(
            f"{parent.card.name} does not read the language of these labels. Give --model a bundle for that "
            "language: `stresswatch transfer --task spans` builds one."
        )
    network = export.to_network(parent)
    texts = [text for text in map(opening, unlabelled) if synthetic.words(text)]
    if len(texts) < _FEWEST_UNLABELLED:
        texts += [post.text for post in synthetic.ordinary_posts()]
    if meta:
        meta_train_inheriting(network, [*earlier, *labels], texts, meta)
    rehearsed = random.Random(0).sample(earlier, min(len(earlier), len(labels) // 2))
    if parent.card.languages != ("en",):  # Which words are rare is known only of English.
        recipe = dataclasses.replace(recipe, kin=False)
    adapt(network, [*labels, *rehearsed], texts, recipe)
    texts += [opening(post.text) for post in labels]
    return successor(parent, network, texts, f"{len(labels):,} posts with the user's labels: spans")


def meta_train_inheriting(
    network: Network, labels: Sequence[Labelled], texts: Sequence[str], meta: MetaRecipe
) -> None:
    """Meta-train, with the inheritance loss on `texts` to hold what the labels do not cover."""
    heritage, draw, recipe = Heritage(network, list(map(opening, texts))), random.Random(0), Recipe()

    def keep() -> Tensor:
        return heritage.loss(network, draw.sample(range(len(texts)), recipe.unlabelled_posts), recipe)

    torch.manual_seed(0)
    network.encoder.embeddings.requires_grad_(False)
    meta_train(network, [replace(excerpts(post)[0], time=post.time) for post in labels], meta, keep)


def successor(parent: Bundle, network: Network, texts: Sequence[str], learnt: str) -> Bundle:
    """The trained network as a bundle that names its parent. It is quantised on `texts`."""
    name = parent.card.name.removesuffix(_ADAPTED) + _ADAPTED
    card = replace(
        parent.card, name=name, parent=parent.model_id, data=(*parent.card.data, learnt), scores={}
    )
    measurements = export.measure(network, texts) | {"calibration": parent.weights["calibration"]}
    return export.to_bundle(network, card, measurements)

"""A bundle and a few labels in, an adapted bundle out."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from torch import Tensor

from modelserver.bundle import Bundle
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
    network = export.to_network(parent)
    texts = [opening(text) for text in material.unlabelled if synthetic.words(opening(text))]
    if len(texts) < _FEWEST_UNLABELLED:
        texts += [post.text for post in synthetic.ordinary_posts()]
    if meta:
        _meta_train(network, [*material.earlier, *material.labels], texts, recipe, meta)
    rehearsed = random.Random(0).sample(
        material.earlier, min(len(material.earlier), len(material.labels) // 2)
    )
    adapt(network, [*material.labels, *rehearsed], texts, recipe)
    card = msgspec.structs.replace(
        parent.card,
        name=parent.card.name.removesuffix(_ADAPTED) + _ADAPTED,
        parent=parent.model_id,
        data=(*parent.card.data, f"{len(material.labels):,} posts with the user's labels: spans"),
        scores={},
    )
    measurements = export.measure(network, texts + [opening(post.text) for post in material.labels])
    return export.to_bundle(network, card, measurements | {"calibration": parent.weights["calibration"]})


def _meta_train(
    network: Network, labels: Sequence[Labelled], texts: Sequence[str], recipe: Recipe, meta: MetaRecipe
) -> None:
    """The inheritance loss holds what the user's labels do not cover."""
    heritage, draw = Heritage(network, texts), random.Random(0)

    def keep() -> Tensor:
        return heritage.loss(network, draw.sample(range(len(texts)), recipe.unlabelled_posts), recipe)

    network.encoder.embeddings.requires_grad_(False)
    parts = [msgspec.structs.replace(part, time=post.time) for post in labels for part in excerpts(post)[:1]]
    meta_train(network, parts, meta, keep)

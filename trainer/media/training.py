"""Builds a cross-media model from labelled posts."""

from collections import Counter
from dataclasses import replace

from modelserver.errors import ModelError
from modelserver.media import social
from modelserver.media.features import Extractor, Parts
from modelserver.media.images import ImageFolder
from modelserver.media.model import Card, MediaModel
from trainer.media.fitting import Recipe, fit
from trainer.media.inputs import FEWEST_POSTS, Example
from trainer.media.labelled import LabelledSet


def check_labels(name: str, labels: list[str]) -> dict[str, int]:
    """How many posts each label has, if that is enough to learn from."""
    sizes = dict(sorted(Counter(labels).items()))
    if len(sizes) < 2 or min(sizes.values()) < FEWEST_POSTS:
        found = ", ".join(f"{size:,} {label!r}" for label, size in sizes.items()) or "none"
        raise ModelError(
            f"Training needs two labels or more, each on {FEWEST_POSTS} posts with readable words or an "
            f"image. {name} has {found}. Label more posts, or leave the rare labels out."
        )
    return sizes


def examples(posts: LabelledSet, extractor: Extractor) -> list[Example]:
    """One for each post. Those with neither readable words nor an image have no blocks."""
    features = [one for batch in posts.batches() for one in extractor.extract(*batch)]
    posts.image_faults.update(one.image_fault for one in features if one.image_fault)
    return [
        Example(label, one.blocks, social.counts(post), posts.history.earlier(post))
        for post, label, one in zip(posts.posts, posts.labels, features, strict=True)
    ]


def train(
    posts: LabelledSet,
    parts: Parts,
    images: ImageFolder | None,
    threads: int | None,
    *,
    lexicon: str,
    image_encoder: str | None,
) -> MediaModel:
    """`lexicon` and `image_encoder` name those of `parts`, for the card."""
    usable = [one for one in examples(posts, Extractor(parts, images, threads)) if one.blocks]
    labels = check_labels(posts.name, [one.label for one in usable])
    if images and sum("visual" in one.blocks for one in usable) < FEWEST_POSTS:
        raise ModelError(
            f"Fewer than {FEWEST_POSTS} posts have a usable image. Check that the column `image` holds paths "
            "under the folder of --images, or train without it."
        )
    network = fit(usable, list(labels), Recipe())
    if "text" not in network.modalities:
        parts = replace(parts, text_encoder=None)
    encoder = parts.text_encoder
    card = Card(
        labels=labels,
        languages=parts.languages,
        lexicon=lexicon,
        text_encoder=f"{encoder.card.name} ({encoder.model_id})" if encoder else None,
        image_encoder=image_encoder,
        data=(posts.name,),
        terms=encoder.card.terms if encoder else "",
    )
    return MediaModel(card, parts, network)

"""BERTopic's steps after the encoder: reduce, cluster, and describe each cluster in words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelserver.bundle import Floats
from modelserver.errors import ModelError
from trainer.topics.clustering import by_bertopic, by_graph
from trainer.topics.encoder import unit
from trainer.topics.model import TopicModel
from trainer.topics.words import Document, describe

FEWEST_POSTS = 20
_MOST_CLUSTERED = 8000  # The other posts join the topics that these make.


@dataclass(frozen=True)
class Recipe:
    """`method` is graph or bertopic. `floor` is the fewest authors that a topic or a word may stand on."""

    method: str = "graph"
    most: int = 100
    floor: int = 3
    seed: int = 0


def distinct(documents: Sequence[Document]) -> list[int]:
    """The place of each text's first copy, sorted by text so that a file's order plays no part."""
    first = {document.text: place for place, document in reversed(list(enumerate(documents)))}
    if len(first) < FEWEST_POSTS:
        raise ModelError(
            f"Too few posts to find topics in: {len(first)} different ones, and it takes {FEWEST_POSTS}. "
            "A few hundred give better topics."
        )
    return [first[text] for text in sorted(first)]


def fit(documents: Sequence[Document], vectors: Floats, recipe: Recipe) -> TopicModel:
    """Topics, largest first. Their words come from the posts that the finished model itself gives them."""
    places = distinct(documents)
    documents, vectors = [documents[place] for place in places], vectors[places]
    mean = vectors.mean(axis=0)
    sample = np.random.default_rng(recipe.seed).permutation(len(vectors))[:_MOST_CLUSTERED]
    centred = unit(vectors[sample] - mean)
    if recipe.method == "bertopic":
        groups = by_bertopic([documents[place].text for place in sample], centred, recipe.most, recipe.seed)
    else:
        groups = by_graph(centred, recipe.most, recipe.seed)
    # One group's own mean is the centre of all posts, from which it has no direction.
    if len(groups) == 1:
        mean, centred = np.zeros_like(mean), vectors[sample]
    centres = [unit(centred[group].mean(axis=0, keepdims=True))[0] for group in groups]
    while centres:
        model = TopicModel(mean, np.stack(centres), [])
        ids = model.assign(vectors)
        topics = [[documents[place] for place in np.flatnonzero(ids == one)] for one in range(len(centres))]
        words = describe(topics, recipe.floor)
        if all(words):
            order = sorted(range(len(topics)), key=lambda one: -len(topics[one]))
            return replace(model, centres=model.centres[order], words=[words[one] for one in order])
        centres = [centre for centre, its_words in zip(centres, words, strict=True) if its_words]
    raise ModelError(
        f"These posts have no topic: no group of them has a word that {recipe.floor} authors share. "
        "Give more posts."
    )

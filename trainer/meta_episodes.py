"""Meta-training the tagger: episodes from one half-year, or about one stressor that it cannot know."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated

import torch
from msgspec import Meta, Struct
from msgspec.structs import replace
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR
from tqdm import tqdm

from modelserver.bioes import TAGS
from trainer import fit
from trainer.labelled import Labelled
from trainer.meta import MetaLearner, Rates, Task
from trainer.network import Network

VALIDATION_POSTS = 15


class MetaRecipe(Struct, frozen=True, forbid_unknown_fields=True):
    episodes: Annotated[int, Meta(ge=0)] = 150
    shots: tuple[Annotated[int, Meta(gt=0)], ...] = (3, 5, 10)
    held_out: Annotated[float, Meta(ge=0, le=1)] = 0.5
    """The share of episodes about one stressor under an unknown name. The others are about a half-year."""
    rates: Rates = Rates()


class Episodes:
    """Draws support and validation sets from the posts that have span labels. False if they are too few."""

    def __init__(self, posts: Sequence[Labelled], recipe: MetaRecipe, seed: int = 0) -> None:
        self._recipe = recipe
        self._random = random.Random(seed)
        posts = [post for post in posts if post.spans is not None]
        fewest = min(recipe.shots) + VALIDATION_POSTS
        periods = defaultdict(list)
        for post in posts:
            if post.time:
                periods[post.time[:4], post.time[5:7] >= "07"].append(post)
        self._periods = [period for period in periods.values() if len(period) >= fewest]
        spans = Counter(text for post in posts for text in _span_texts(post))
        words = [text for text, uses in spans.items() if uses >= fewest and text.isalpha() and len(text) > 3]
        # With the posts in which the word is harmless, so that an episode does not teach to tag it blindly.
        users = {word: [post for post in posts if _uses(word).search(post.text)] for word in sorted(words)}
        self._stressors = [(word, using) for word, using in users.items() if len(using) >= fewest]

    def __bool__(self) -> bool:
        return bool(self._periods)

    def __iter__(self) -> Iterator[Task[list[Labelled]]]:
        draw = self._random
        for _ in range(self._recipe.episodes if self else 0):
            word, posts = "", draw.choice(self._periods)
            if self._stressors and draw.random() < self._recipe.held_out:
                word, posts = draw.choice(self._stressors)
            shots = min(draw.choice(self._recipe.shots), len(posts) - VALIDATION_POSTS)
            drawn = draw.sample(posts, shots + VALIDATION_POSTS)
            if word:  # An anagram is a word that the model has never seen, and moves no offset.
                name = "".join(draw.sample(word, len(word)))
                drawn = [replace(post, text=_uses(word).sub(name, post.text)) for post in drawn]
            yield Task(drawn[:shots], drawn[shots:])


def meta_train(
    network: Network, posts: Sequence[Labelled], recipe: MetaRecipe, keep: Callable[[], Tensor]
) -> None:
    """Meta-train the parameters that require a gradient, on the device that the network is on.

    Episodes know only spans. `keep` is a loss, drawn anew for each, that holds the rest of what it knows.
    """
    learner = MetaLearner(network, span_loss, recipe.rates)
    decay = LambdaLR(learner.optimiser, lambda done: min((done + 1) / 10, 1 - done / max(1, recipe.episodes)))
    network.train()
    for task in tqdm(
        Episodes(posts, recipe), "meta-training", recipe.episodes, unit="episode", mininterval=5
    ):
        support, validation = (fit.label_lessons(network, part, 1 << 30, crf=True)[0] for part in task)
        learner.step([Task(support, validation)], keep())
        decay.step()
    network.eval()


def span_loss(network: Network, lesson: fit.Lesson) -> Tensor:
    """The CRF's loss, as a mean over the lesson's posts."""
    batch = lesson.batch.to(network.device)
    tags = torch.argmax(lesson.words[..., : len(TAGS)].to(network.device), -1)
    return network.crf_loss(network(batch).emissions, tags, batch.words).mean()


def _span_texts(post: Labelled) -> set[str]:
    return {post.text[span.start : span.end].lower() for span in post.spans or ()}


def _uses(word: str) -> re.Pattern[str]:
    return re.compile(rf"\b{word}\b", re.IGNORECASE)

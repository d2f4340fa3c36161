"""Fine-tuning the top layers of an encoder, with the CRF for spans or with one post-level head."""

import random
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from modelserver.bioes import TAGS
from modelserver.bundle import Bundle, Card
from modelserver.heads import POST_HEADS, POST_WIDTH
from modelserver.readings import CATEGORIES
from modelserver.tokens import Encoded
from trainer import export, fit, tuning
from trainer.labelled import Labelled, Mention
from trainer.network import Network, collate
from trainer.transfer.inputs import Item
from trainer.transfer.learner import Pace, ignore_shift

_DEV_POSTS = 300
_ALIGNING_POSTS = 96


class Tuner:
    """All but the `tuned` top layers stay as they are.

    For spans it is a whole learner. For a post-level task it only learns the source, and a probe goes on.
    """

    pace = Pace(rates=(1e-4,), inner_rate=1e-5, steps=16, shots=8)

    def __init__(
        self, network: Network, task: str, tuned: int, epochs: float, typical: Sequence[str]
    ) -> None:
        """The bundle will be quantised on the `typical` texts."""
        self._typical = typical
        self.model = network
        self._task = task
        self._schedule = fit.Schedule(epochs, 2e-4, 512)
        self._seen: list[str] = []
        network.encoder.requires_grad_(False)
        for layer in network.layers[::-1][:tuned]:
            layer.requires_grad_()
        silence(network)
        if task == "spans":
            nn.init.zeros_(network.emissions.bias)

    def learn(self, source: Sequence[Item]) -> None:
        """For spans, a tenth of the posts is kept back to choose how readily a word is tagged."""
        items = random.Random(0).sample(source, len(source))
        kept = min(_DEV_POSTS, len(items) // 10) if self._task == "spans" else 0
        self._seen = [item.text for item in items[:_ALIGNING_POSTS]]
        fit.fit(self.model, self._lessons(items[kept:], self._schedule.tokens), self._schedule, "source")
        if self._task == "spans":
            # Eager, since it will be less sure in the target language.
            tuning.tune(self.model, (), list(map(_labelled, items[:kept])), eager=True)

    def loss(self, items: Sequence[Item]) -> Tensor:
        (lesson,) = self._lessons(items, 1 << 30)
        return fit.loss(self.model, lesson) / len(items)

    def guess(self, texts: Sequence[str]) -> list[tuple[Item, float]]:
        guesses = []
        for text, reading in zip(texts, tuning.read(self.model, texts), strict=True):
            spans = tuple(Mention(span.start, span.end, span.category) for span in reading.spans)
            guesses.append((Item(text, spans), min((span.score for span in reading.spans), default=1)))
        return guesses

    def align(self, source: Sequence[Item], target: Sequence[Item], unlabelled: Sequence[str]) -> None:
        texts = [*(item.text for item in target), *unlabelled][:_ALIGNING_POSTS]
        known, new = self._states(self._seen), self._states(texts)
        for head in (self.model.emissions, self.model.categories):
            ignore_shift(head, known, new.mean(0) - known.mean(0))

    def bundle(self, card: Card) -> Bundle:
        return export.to_bundle(self.model, card, export.measure(self.model, self._typical))

    @torch.no_grad()
    def _states(self, texts: Sequence[str]) -> Tensor:
        batches = (collate([post]).to(self.model.device) for post in fit.encode(self.model, texts))
        return torch.cat([self.model.eval().states(x)[x.first_token[x.words]] for x in batches])

    def _lessons(self, items: Sequence[Item], tokens: int) -> list[fit.Lesson]:
        encoded = fit.encode(self.model, [item.text for item in items])
        return fit.lessons(encoded, list(map(self._targets, items, encoded)), tokens, self._task == "spans")

    def _targets(self, item: Item, encoded: Encoded) -> fit.Targets:
        if not isinstance(item.label, int):
            return fit.label_targets(_labelled(item), encoded)
        heads = np.full(POST_WIDTH, np.nan, np.float16)
        head = heads[POST_HEADS[self._task]]
        head[:] = item.label if len(head) == 1 else np.arange(len(head)) == item.label
        return fit.Targets(np.zeros((len(encoded.words), len(TAGS) + len(CATEGORIES)), np.float16), heads)


@torch.no_grad()
def silence(network: Network) -> None:
    """Have new heads say nothing: no span, the category "other", and no post-level answer."""
    for head in (network.emissions, network.categories, network.post):
        head.weight.zero_()
        head.bias.zero_()
    network.emissions.bias[TAGS.index("O")] = 10
    network.categories.bias[CATEGORIES.index("other")] = 1e-3


def _labelled(item: Item) -> Labelled:
    assert not isinstance(item.label, int)
    return Labelled(item.text, spans=item.label)

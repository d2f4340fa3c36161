"""An encoder that names a span by reading its post. Too slow to serve, it teaches the networks that are."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from modelserver.bioes import word_ranges
from trainer import fit
from trainer.network import Batch, Network, collate
from trainer.phrase_data import Example
from trainer.phrase_networks import descend

_TOKENS = 1536
_FROZEN_LAYERS = 2


class _Spans(NamedTuple):
    """A batch of posts, and the examples in it."""

    posts: Batch
    places: list[int]
    tokens: Tensor
    """The first token of each word of each span, the spans laid end to end."""
    starts: Tensor


class Teacher(nn.Module):
    def __init__(self, encoder: str, names: Sequence[str]) -> None:
        """Each name's row of the head starts from how the encoder reads that name. The last is for none."""
        super().__init__()
        self.network = Network.from_pretrained(encoder).eval()  # Dropout only slows so short a course.
        self.network.mixed = fit.has_bfloat16()
        for module in (
            self.network.encoder.get_submodule("embeddings"),
            *self.network.layers[:_FROZEN_LAYERS],
        ):
            module.requires_grad_(False)
        self.head = nn.Linear(self.network.encoder.config.hidden_size, len(names) + 1)
        with torch.no_grad():
            for spans in self._batches([Example(f"my {name}", 3, 3 + len(name), 0) for name in names]):
                self.head.weight[spans.places] = self._states(spans)
            rows = self.head.weight[:-1]
            rows.copy_(0.8 * functional.normalize(rows - rows.mean(0)))

    def learn(self, examples: Sequence[Example], rng: random.Random, epochs: int = 2) -> None:
        names, batches = torch.tensor([one.name for one in examples]), list(self._batches(examples))
        plan = [spans for _ in range(epochs) for spans in rng.sample(batches, len(batches))]
        parts = [
            {"params": [x for x in self.network.encoder.parameters() if x.requires_grad], "lr": 3e-4},
            {"params": list(self.head.parameters()), "lr": 1.5e-3},
        ]
        losses = (
            functional.cross_entropy(self.head(self._states(spans)), names[spans.places], reduction="sum")
            for spans in plan
        )
        descend(torch.optim.AdamW(parts, fused=True), losses, len(plan), "teacher")

    @torch.no_grad()
    def answer(self, examples: Sequence[Example]) -> Tensor:
        """Each example's probability of each name, then of none."""
        answers = torch.empty(len(examples), self.head.out_features)
        for spans in tqdm(list(self._batches(examples)), "naming", disable=None):
            answers[spans.places] = self.head(self._states(spans)).softmax(1)
        return answers

    def _states(self, spans: _Spans) -> Tensor:
        with fit.half_precision(self.network):
            states = self.network.states(spans.posts)
        return functional.embedding_bag(spans.tokens, states.float(), spans.starts)

    def _batches(self, examples: Sequence[Example]) -> Iterator[_Spans]:
        """A text is read once, for all its examples."""
        in_text = defaultdict(list)
        for place, example in enumerate(examples):
            in_text[example.text].append(place)
        encoded, members = fit.encode(self.network, list(in_text)), list(in_text.values())
        for group in fit.groups_of(encoded, _TOKENS):
            posts = collate([encoded[index] for index in group])
            tokens = [
                firsts[first : last + 1]
                for index, firsts in zip(group, posts.first_token, strict=True)
                for first, last in word_ranges(
                    encoded[index].words, [examples[at][1:3] for at in members[index]]
                )
            ]
            starts = torch.from_numpy(np.cumsum([0, *map(len, tokens[:-1])]))
            yield _Spans(posts, [at for index in group for at in members[index]], torch.cat(tokens), starts)

"""The networks that `modelserver.phrases` serves, as they are trained."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from modelserver.lexicon import REACH
from modelserver.phrases import QUERY_SCALE, SUM_SHARE
from trainer.fit import has_bfloat16

HIDDEN = 384
NOISE = 2.0
NEAR_WORDS = 14
NEAR_HIDDEN = 160
LOOKS = 2
HEADS = 4
_FLOATS = torch.bfloat16 if has_bfloat16() else torch.float32


def batches(phrases: Sequence[Sequence[object]], size: int, rng: random.Random) -> list[list[int]]:
    """The phrases' positions in shuffled batches. A batch holds phrases of one length."""
    groups = defaultdict(list)
    for position in rng.sample(range(len(phrases)), len(phrases)):
        groups[len(phrases[position])].append(position)
    found = [group[at : at + size] for group in groups.values() for at in range(0, len(group), size)]
    rng.shuffle(found)
    return found


def descend(optimiser: torch.optim.Optimizer, losses: Iterable[Tensor], steps: int, title: str) -> None:
    """Takes a step on each loss, warming the rate up and then lowering it to nothing."""
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(10 * (step + 1) / steps, 1 - step / steps)
    )
    for loss in tqdm(losses, title, total=steps, disable=None):
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()


class Classifier(nn.Module):
    """Names a phrase. Its word vectors move from `table` as it learns."""

    def __init__(self, table: Tensor, classes: int) -> None:
        super().__init__()
        self.start = table
        self.shift = nn.Embedding(len(table), table.shape[1], sparse=True, _weight=torch.zeros_like(table))
        self.own = nn.Linear(table.shape[1], HIDDEN)
        self.previous = nn.Linear(table.shape[1], HIDDEN, bias=False)
        self.output = nn.Linear(HIDDEN + table.shape[1], classes)

    @property
    def table(self) -> Tensor:
        return self.start + self.shift.weight.detach()

    def forward(self, rows: Tensor) -> Tensor:
        words = self.start[rows] + self.shift(rows)
        if self.training:
            words = words + NOISE * (torch.rand_like(words) - 0.5)
        hidden = self.own(words) + functional.pad(self.previous(words[:, :-1]), (0, 0, 1, 0))
        return self.output(torch.cat([hidden.max(1).values.relu(), words.mean(1)], 1))

    def learn(self, lessons: Sequence[tuple[list[int], int]], rng: random.Random, epochs: int = 10) -> None:
        rows, names = [rows for rows, _ in lessons], torch.tensor([name for _, name in lessons])
        plan = [batch for _ in range(epochs) for batch in batches(rows, 256, rng)]
        dense = [*self.own.parameters(), *self.previous.parameters(), *self.output.parameters()]
        sparse = torch.optim.Adagrad(self.shift.parameters(), lr=0.05)

        def losses() -> Iterable[Tensor]:
            for batch in plan:
                logits = self(torch.tensor([rows[at] for at in batch]))
                yield functional.cross_entropy(logits, names[batch], reduction="sum") / 256
                sparse.step()
                sparse.zero_grad()

        with torch.sparse.check_sparse_tensor_invariants(False):
            optimiser = torch.optim.AdamW(dense, lr=6e-3, weight_decay=0.1, fused=True)
            descend(optimiser, losses(), len(plan), "wordings")
        self.eval()

    @torch.no_grad()
    def classify(self, phrases: Sequence[list[int]]) -> Tensor:
        probabilities = torch.empty(len(phrases), self.output.out_features)
        for batch in batches(phrases, 512, random.Random(0)):
            probabilities[batch] = self(torch.tensor([phrases[at] for at in batch])).softmax(1)
        return probabilities

    def weights(self) -> dict[str, Tensor]:
        return {
            "own": self.own.weight.T,
            "previous": self.previous.weight.T,
            "hidden_bias": self.own.bias,
            "output": self.output.weight.T,
            "output_bias": self.output.bias,
        }


class Chooser(nn.Module):
    """Names a span in its surroundings.

    What it makes of the wording guides a convolution over the nearest words on each side, and then
    `LOOKS` rounds of attention over them all. A row of -1 is no word.
    """

    def __init__(self, table: Tensor, classes: int) -> None:
        super().__init__()
        width = table.shape[1]
        self.table = functional.pad(table, (0, 0, 0, 1)).to(_FLOATS)
        self.wording = nn.Linear(2 * width, HIDDEN)
        self.near = nn.Linear(2 * width, NEAR_HIDDEN)
        self.near_guide = nn.Linear(HIDDEN, 2 * NEAR_HIDDEN)
        self.near_place = nn.Parameter(torch.zeros(2, NEAR_WORDS, NEAR_HIDDEN))
        self.near_output = nn.Linear(2 * NEAR_HIDDEN, HIDDEN)
        self.asks = nn.ModuleList(nn.Linear(HIDDEN, HEADS * width) for _ in range(LOOKS))
        self.takes = nn.ModuleList(nn.Linear(HIDDEN + HEADS * width, HIDDEN) for _ in range(LOOKS))
        for ask in self.asks:
            nn.init.zeros_(ask.get_parameter("weight"))
        # The first head starts out blind to distance, and the last one short-sighted.
        distance = (torch.arange(2 * REACH) % REACH).log1p()
        self.far_place = nn.Parameter(
            (-torch.linspace(0, 1.5, HEADS)[:, None] * distance).repeat(LOOKS, 1, 1)
        )
        self.names = nn.Linear(HIDDEN, classes)

    def learn(self, wordings: Tensor, surroundings: Tensor, targets: Tensor, epochs: int = 5) -> None:
        """`targets` are probabilities."""
        lengths, plan = (wordings >= 0).sum(1), []
        for _ in range(epochs):
            order = torch.randperm(len(targets))
            alike = order[lengths[order].argsort(stable=True)].split(256)
            plan += [alike[at] for at in torch.randperm(len(alike))]

        def loss(batch: Tensor) -> Tensor:
            around = surroundings[batch]
            around = around.masked_fill(torch.rand(around.shape) < 0.05, -1)
            logits = self(wordings[batch, : lengths[batch].max()], around)
            return functional.cross_entropy(logits, targets[batch].float(), reduction="sum") / 256

        optimiser = torch.optim.AdamW(self.parameters(), lr=3e-3, weight_decay=0.1, fused=True)
        descend(optimiser, map(loss, plan), len(plan), "surroundings")
        self.eval()

    @torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16())
    def forward(self, wordings: Tensor, surroundings: Tensor) -> Tensor:
        own, around = (
            functional.embedding(rows % len(self.table), self.table) for rows in (wordings, surroundings)
        )
        if self.training:
            own = own + torch.rand_like(own) - 0.5
        pairs = torch.cat([own, functional.pad(own[:, :-1], (0, 0, 1, 0))], 2)
        features = self.wording(pairs).relu() * (wordings >= 0)[..., None]
        state = features.amax(1).float() + SUM_SHARE * features.sum(1)

        sides = around.unflatten(1, (2, REACH))
        pairs = torch.cat([sides[:, :, :NEAR_WORDS], sides[:, :, 1 : NEAR_WORDS + 1]], 3) / 2
        guide = self.near_guide(state).unflatten(1, (2, 1, -1))
        features = self.near(pairs) + guide + self.near_place.to(_FLOATS)
        state = state + self.near_output(features.relu().amax(2).flatten(1))

        for ask, take, place in zip(self.asks, self.takes, self.far_place, strict=True):
            scores = (around @ (ask(state).unflatten(1, (HEADS, -1)) * QUERY_SCALE).mT).mT + place
            scores = functional.pad(scores.masked_fill((surroundings < 0)[:, None], -1e4), (0, 1))
            seen = 2 * scores.softmax(2)[..., :-1] @ around  # The last score is for looking at nothing.
            state = state + take(torch.cat([state, seen.flatten(1)], 1)).relu()
        return self.names(functional.dropout(state, 0.1, self.training)).float()

    def weights(self) -> dict[str, Tensor]:
        return {f"chooser.{name}": value for name, value in self.named_parameters()}

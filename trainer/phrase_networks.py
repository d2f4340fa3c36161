"""The networks that `modelserver.phrases` serves, as they are trained."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm

from modelserver.lexicon import REACH
from modelserver.phrases import FLOOR, presence, topic_weights

HIDDEN = 384
NOISE = 2.0
TOPICS = 256
HEADS = 2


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
    """Weighs a wording's probabilities against its surroundings: their topic, their cast and a few words.

    Labelled spans are few, so a clue leans to names through their `prototypes`, and what it learns of one
    name carries over to those like it.
    """

    def __init__(self, table: Tensor, prototypes: Tensor, cast: Tensor) -> None:
        super().__init__()
        self.table, self.prototypes, self.cast = table, prototypes, cast
        classes, width = prototypes.shape
        self.topic = nn.Sequential(
            nn.Linear(width, TOPICS), nn.ReLU(), nn.Dropout(0.3), nn.Linear(TOPICS, classes)
        ).eval()
        self.attention = nn.Linear(width, HEADS, bias=False)
        after = torch.arange(2 * REACH) >= REACH
        distance = (torch.arange(2 * REACH) % REACH).log1p()
        self.places = torch.stack([distance * ~after, distance * after, after, torch.ones(2 * REACH)], 1)
        # One head starts out blind to distance, and the last one short-sighted.
        self.place = nn.Parameter(-torch.tensor([[1.0], [1.0], [0.5], [0.0]]) * torch.linspace(0, 1, HEADS))
        self.likeness = nn.Parameter(torch.zeros(HEADS, 1, 1))
        self.turn = nn.Parameter(torch.zeros(width, width))
        self.cast_names = nn.Parameter(torch.zeros(2 * int(cast.max()), classes))
        self.cast_turn = nn.Parameter(torch.zeros(2 * int(cast.max()), width))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.trust = nn.Parameter(torch.tensor([0.8]))
        self.topic_trust = nn.Parameter(torch.tensor(0.4))

    def learn_topics(self, surroundings: Tensor, names: Tensor, epochs: int = 4) -> None:
        bags = self._bags(surroundings)
        self.topic.train()
        _fit(self.topic.parameters(), lambda batch: self.topic(bags[batch]), names, epochs, 1e-2, "topics")
        self.topic.eval().requires_grad_(False)

    def learn(self, probabilities: Tensor, surroundings: Tensor, names: Tensor, epochs: int = 6) -> None:
        """`probabilities` must come from classifiers that were not taught these spans."""

        def logits(batch: Tensor) -> Tensor:
            rows = surroundings[batch]
            return self(probabilities[batch], rows.masked_fill(torch.rand(rows.shape) < 0.15, -1))

        _fit(self.parameters(), logits, names, epochs, 2e-2, "surroundings")

    def forward(self, probabilities: Tensor, surroundings: Tensor) -> Tensor:
        words = self.table[surroundings]
        attention = (self.attention(words) + self.places @ self.place).exp() * (surroundings >= 0)[..., None]
        attended = attention.transpose(1, 2) @ words / (1 + attention.sum(1))[..., None]
        return (
            self.trust * (probabilities + FLOOR).log()
            + self.topic_trust * self.topic(self._bags(surroundings))
            + attended.flatten(1) @ self._attended_lean()
            + torch.from_numpy(presence(self.cast.numpy(), surroundings.numpy())) @ self._cast_lean()
            + self.bias
        )

    def weights(self) -> dict[str, Tensor]:
        topic = self.topic.state_dict()
        return {
            "attention": self.attention.weight.T,
            "place": self.places @ self.place,
            "topic": _BAG_LENGTH * topic["0.weight"].T,
            "topic_bias": topic["0.bias"],
            "lean": torch.cat(
                [self._attended_lean(), self.topic_trust * topic["3.weight"].T, self._cast_lean()]
            ),
            "lean_bias": self.bias + self.topic_trust * topic["3.bias"],
            "trust": self.trust,
        }

    def _attended_lean(self) -> Tensor:
        turned = 3 * self.likeness * torch.eye(len(self.turn)) + 0.25 * self.turn
        return turned.flatten(0, 1) @ self.prototypes.T

    def _cast_lean(self) -> Tensor:
        return 0.7 * (self.cast_names + self.cast_turn @ self.prototypes.T)

    def _bags(self, surroundings: Tensor) -> Tensor:
        weights = torch.from_numpy(topic_weights(surroundings.numpy()))
        bags = functional.embedding_bag(
            surroundings.clamp(min=0), self.table, per_sample_weights=weights, mode="sum"
        )
        return _BAG_LENGTH * functional.normalize(bags)


_BAG_LENGTH = 5


def _fit(
    parameters: Iterable[nn.Parameter],
    logits: Callable[[Tensor], Tensor],
    names: Tensor,
    epochs: int,
    rate: float,
    title: str,
) -> None:
    plan = [batch for _ in range(epochs) for batch in torch.randperm(len(names)).split(128)]
    losses = (functional.cross_entropy(logits(batch), names[batch]) for batch in plan)
    descend(torch.optim.AdamW(parameters, lr=rate, weight_decay=0.1), losses, len(plan), title)

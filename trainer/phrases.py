"""Rebuilds the frozen phrase vectors: `python -m trainer.phrases DATA`.

A sentence encoder is fine-tuned to name wordings. It then labels many phrases from unlabelled posts, and a
table of word vectors with one convolution learns from both. New vectors can change which stressor a wording
gets, so rebuild them only for a release that says so.
"""

import json
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import click
import numpy as np
import torch
from safetensors.numpy import save
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm
from transformers import AutoModel, AutoTokenizer

from modelserver.errors import ModelError
from modelserver.lexicon import Lexicon
from modelserver.phrases import CARD, SHIPPED, WEIGHTS, WORDS
from trainer.phrase_data import Lessons, Phrase, build_lexicon, read_lessons, read_posts, sample_phrases

TEACHER = "sentence-transformers/all-MiniLM-L6-v2"
VOCABULARIES = (TEACHER, "FacebookAI/roberta-base")
DIMENSIONS = 128
HIDDEN = 384
UNLABELLED = 70_000
NEAR = 0.54
"""A phrase whose cosine to every named wording is below about this belongs to none of the names."""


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


class Teacher(nn.Module):
    """The sentence encoder, with a prototype for each name that starts at its wordings' mean."""

    def __init__(self, lessons: Lessons) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(TEACHER)
        self.encoder = AutoModel.from_pretrained(TEACHER)
        self.encoder.embeddings.requires_grad_(False)
        vectors = self.embed([phrase for phrase, _ in lessons.examples])
        labels = torch.tensor([name for _, name in lessons.examples])
        sums = torch.zeros(len(lessons.names) + 1, vectors.shape[1]).index_add(0, labels, vectors)
        self.prototypes = nn.Parameter(functional.normalize(sums))

    def tokenize(self, phrases: Sequence[Phrase]) -> list[list[int]]:
        return self.tokenizer([" ".join(phrase) for phrase in phrases])["input_ids"]

    def forward(self, tokens: list[list[int]]) -> Tensor:
        return functional.normalize(self.encoder(torch.tensor(tokens)).last_hidden_state.mean(1))

    def score(self, vectors: Tensor) -> Tensor:
        return 20 * vectors @ self.prototypes.T

    @torch.no_grad()
    def embed(self, phrases: Sequence[Phrase]) -> Tensor:
        self.eval()
        tokens = self.tokenize(phrases)
        vectors = torch.empty(len(phrases), self.encoder.config.hidden_size)
        for batch in tqdm(batches(tokens, 256, random.Random(0)), "encoding", disable=None):
            vectors[batch] = self([tokens[position] for position in batch])
        return vectors

    def learn(self, lessons: Lessons, rng: random.Random, epochs: int = 3) -> None:
        self.train()
        tokens = self.tokenize([phrase for phrase, _ in lessons.examples])
        labels = torch.tensor([name for _, name in lessons.examples])
        plan = [batch for _ in range(epochs) for batch in batches(tokens, 64, rng)]
        groups = [{"params": self.encoder.parameters()}, {"params": [self.prototypes], "lr": 1e-3}]
        losses = (
            functional.cross_entropy(
                self.score(self([tokens[at] for at in batch])), labels[batch], reduction="sum"
            )
            for batch in plan
        )
        descend(torch.optim.AdamW(groups, lr=1e-4, fused=True), losses, len(plan), "teacher")

    @torch.no_grad()
    def label(self, lessons: Lessons, phrases: list[Phrase]) -> Tensor:
        """Probabilities for the lessons and then the phrases. A softmax alone would force a far phrase."""
        vectors = self.embed([phrase for phrase, _ in lessons.examples] + phrases)
        named = vectors[[at for at, (_, name) in enumerate(lessons.examples) if name < len(lessons.names)]]
        nearest = torch.cat([(part @ named.T).amax(1) for part in vectors.split(2048)])
        near = torch.sigmoid((nearest - NEAR) / 0.03)
        probabilities = self.score(vectors).softmax(1) * near[:, None]
        probabilities[:, -1] += 1 - near
        return probabilities


class Student(nn.Module):
    """The network that `modelserver.phrases` serves. Only familiar words move from where they start."""

    def __init__(self, table: Tensor, familiar: int, classes: int) -> None:
        super().__init__()
        self.start = table
        self.familiar = familiar
        self.shift = nn.Embedding(len(table), table.shape[1], sparse=True, _weight=torch.zeros_like(table))
        self.own = nn.Linear(table.shape[1], HIDDEN)
        self.previous = nn.Linear(table.shape[1], HIDDEN, bias=False)
        self.output = nn.Linear(HIDDEN + table.shape[1], classes)

    def words(self, rows: Tensor) -> Tensor:
        return self.start[rows] + self.shift(rows) * (rows < self.familiar)[..., None]

    def forward(self, rows: Tensor) -> Tensor:
        words = self.words(rows)
        hidden = self.own(words) + functional.pad(self.previous(words[:, :-1]), (0, 0, 1, 0))
        return self.output(torch.cat([hidden.amax(1).relu(), words.mean(1)], 1))

    def learn(self, rows: list[list[int]], targets: Tensor, rng: random.Random, epochs: int = 5) -> None:
        plan = [batch for _ in range(epochs) for batch in batches(rows, 256, rng)]
        dense = [*self.own.parameters(), *self.previous.parameters(), *self.output.parameters()]
        sparse = torch.optim.Adagrad(self.shift.parameters(), lr=0.05)

        def losses() -> Iterable[Tensor]:
            for batch in plan:
                logits = self(torch.tensor([rows[at] for at in batch]))
                yield functional.cross_entropy(logits, targets[batch], reduction="sum") / 256
                sparse.step()
                sparse.zero_grad()

        with torch.sparse.check_sparse_tensor_invariants(False):
            descend(torch.optim.AdamW(dense, lr=4e-3, fused=True), losses(), len(plan), "student")

    @torch.no_grad()
    def save(self, folder: Path, lexicon: Lexicon, names: list[str]) -> None:
        table = self.words(torch.arange(len(self.start)))
        scale = table.abs().amax(1) / 127
        floats = {
            "scale": scale,
            "own": self.own.weight.T,
            "previous": self.previous.weight.T,
            "hidden_bias": self.own.bias,
            "output": self.output.weight.T,
            "output_bias": self.output.bias,
        }
        weights = {name: np.ascontiguousarray(value.numpy(), np.float16) for name, value in floats.items()}
        weights["table"] = (table / scale[:, None]).round().to(torch.int8).numpy()
        card = {
            "parent": TEACHER,
            "data": "Model-labelled stressor spans, model-written wordings, and Reddit posts and tweets "
            "from before 2020. The lexicon adds the whole words of the BERT and RoBERTa vocabularies.",
            "terms": "Learnt from research data: for research and non-commercial use.",
            "familiar": lexicon.familiar,
            "names": names,
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / WEIGHTS).write_bytes(save(weights))
        (folder / WORDS).write_text("\n".join(lexicon.words) + "\n", encoding="utf-8")
        (folder / CARD).write_text(json.dumps(card, indent=1) + "\n", encoding="utf-8")


def principal_components(vectors: Tensor) -> Tensor:
    """The vectors along their main axes, at a length that suits the student's learning rates."""
    centred = vectors - vectors.mean(0)
    axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -DIMENSIONS:]
    return 4 * functional.normalize(centred @ axes)


def distil(
    table: Tensor,
    lexicon: Lexicon,
    lessons: Lessons,
    phrases: list[Phrase],
    taught: Tensor,
    rng: random.Random,
) -> Student:
    """Trains on the lessons' labels, and on `taught`: probabilities for the lessons, then for `phrases`."""
    count = len(lessons.examples)
    labels = functional.one_hot(torch.tensor([name for _, name in lessons.examples]), taught.shape[1])
    targets = torch.cat([(taught[:count] + labels) / 2, taught[count:]])
    rows = [
        [lexicon.rows[word] for word in map(lexicon.spell, phrase) if word in lexicon.rows]
        for phrase in [phrase for phrase, _ in lessons.examples] + phrases
    ]
    chosen = [
        at
        for at in range(len(rows))
        if rows[at]
        for _ in range(4 if at < count else 2 if len(rows[at]) == 1 else 1)
    ]
    student = Student(table, lexicon.familiar, taught.shape[1])
    student.learn([rows[at] for at in chosen], targets[chosen], rng)
    return student


def build(data: Path, folder: Path) -> None:
    """Learns the phrase vectors from the data folder and writes them to `folder`."""
    rng = random.Random(0)
    torch.manual_seed(0)
    lessons = read_lessons(data, rng)
    posts = list(read_posts(data))
    lexicon = build_lexicon(posts, lessons, [Tokenizer.from_pretrained(name) for name in VOCABULARIES])
    words: list[Phrase] = [(word,) for word in lexicon.words]
    phrases = words[: lexicon.familiar] + sample_phrases(posts, lessons, lexicon, UNLABELLED, rng)

    teacher = Teacher(lessons)
    table = principal_components(teacher.embed(words))
    teacher.learn(lessons, rng)
    taught = teacher.label(lessons, phrases)
    distil(table, lexicon, lessons, phrases, taught, rng).save(folder, lexicon, lessons.names)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), default=SHIPPED, help="Where to write."
)
def main(data: Path, out: Path) -> None:
    try:
        build(data, out)
    except ModelError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()

"""How a model is made: from the labels, and from what teachers, if there are any, say about the streams."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import torch

from trainer import adapter, fit
from trainer.augment import Augmenter
from trainer.corpus import Corpus
from trainer.fit import Schedule, Targets
from trainer.labelled import Labelled
from trainer.network import Network

EARLY = "2020-01-01"

# In characters. Short posts teach the most for their cost.
_LONGEST_VARIATION = 300
_LONGEST_WITHOUT_SPANS = 1100
_Count = Annotated[int, msgspec.Meta(gt=0)]


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    encoder: str
    """A name on the model hub, or a folder."""
    schedule: Schedule
    layers: _Count | None = None
    inner: _Count | None = None
    rank: _Count | None = None
    """Train only an adapter of this rank."""
    early: Schedule | None = None
    """A first stage, on the labels from before EARLY. It leaves a model that knows no pandemic."""


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """By default, that of the shipped `fast`."""

    teacher: Model = Model("FacebookAI/roberta-large", Schedule(3, 2e-5, 4096))
    teachers: Annotated[int, msgspec.Meta(ge=0)] = 0
    """Their answers are averaged. With none, a model learns from the labels alone."""
    accurate: Model = Model("FacebookAI/roberta-base", Schedule(4, 4e-4, 2000), rank=48)
    fast: Model = Model(
        "sentence-transformers/all-MiniLM-L6-v2",
        Schedule(1.038, 2e-4, 1000),
        layers=4,
        early=Schedule(1.944, 3e-4, 1000),
    )


def changed_recipe(changes: dict[str, Any]) -> Recipe:
    """The default recipe with some values changed, at any depth. A mistake raises ValueError."""

    def merged(old: Any, new: Any) -> Any:
        if isinstance(old, dict) and isinstance(new, dict):
            return old | {key: merged(old.get(key), value) for key, value in new.items()}
        return new

    return msgspec.convert(merged(msgspec.to_builtins(Recipe()), changes), Recipe)


def label_course(network: Network, corpus: Corpus, tokens: int, seed: int, crf: bool) -> list[fit.Lesson]:
    """The training posts, variations of half of those with span labels, and synthetic sentences."""
    augmenter = Augmenter(corpus.train, seed)
    with_spans = [post for post in corpus.train if post.spans is not None]
    made = [augmenter.vary(post) for post in with_spans[seed % 2 :: 2]]
    made += [augmenter.synthetic() for _ in range(len(with_spans) // 8)]
    with_spans += [post for post in made if len(post.text) < _LONGEST_VARIATION]
    others = [
        post
        for post in corpus.train
        if post.spans is None
        and len(post.text) < _LONGEST_WITHOUT_SPANS
        and {post.stress, post.wellness, post.severity, post.suicidal_ideation} != {None}
    ]
    course = fit.label_lessons(network, with_spans, tokens, crf)
    return course + fit.label_lessons(network, others, tokens, crf=False)


def pool(corpus: Corpus) -> list[str]:
    """The texts that the teachers read. Variations make up for the kinds of post that the streams lack."""
    augmenter = Augmenter(corpus.train, seed=-1000)
    short = [post for post in corpus.train if len(post.text) < 300 and post.spans]
    medium = [post for post in corpus.train if len(post.text) < 1000]
    openings = [Labelled(post.text[:400]) for post in corpus.unlabelled[::6]]
    posts = corpus.unlabelled + corpus.train + [augmenter.vary(x) for x in short * 5 + medium + openings]
    return [post.text for post in posts + [augmenter.synthetic() for _ in short * 2]]


def train_teacher(corpus: Corpus, model: Model, seed: int, device: str) -> Network:
    """A teacher has no use for the CRF: its students learn from the chances of each word's tags."""
    network = start(model, seed, device)
    course = label_course(network, corpus, model.schedule.tokens, seed, crf=False)
    fit.fit(network, course, model.schedule, f"teacher {seed + 1}", seed)
    return network


def write_answers(teacher: Network, texts: list[str], path: Path) -> None:
    """Keep the teacher's answers for the pool's texts. The file appears whole or not at all."""
    if teacher.device.type == "cuda":
        teacher.encoder.half()
    words, post = fit.soft_targets(fit.predict(teacher, fit.encode(teacher, texts), "reading the streams"))
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, words=words, post=post)
    partial.replace(path)


def start(model: Model, seed: int, device: str) -> Network:
    """An untrained network. Its word vectors are frozen, so that rare words keep their neighbours."""
    torch.manual_seed(seed)
    network = Network.from_pretrained(model.encoder, model.layers, model.inner)
    network.encoder.embeddings.requires_grad_(False)
    for layer in network.encoder.encoder.layer:
        layer.attention.self.dropout.p = 0.0  # With it, torch has no fused attention on a CPU.
    if model.rank is not None:
        adapter.attach(network, model.rank)
    return network.to(device)


def teach(network: Network, corpus: Corpus, schedule: Schedule, answers: list[Path], stage: int) -> None:
    """One stage of training, on the labels and the teachers' mean answers together."""
    course = label_course(network, corpus, schedule.tokens, stage, crf=True)
    if answers:
        encoded = fit.encode(network, pool(corpus))
        words, heads = (_mean(answers, name) for name in ("words", "post"))
        edges = np.cumsum([len(post.words) for post in encoded])[:-1]
        course += fit.lessons(encoded, list(map(Targets, np.split(words, edges), heads)), schedule.tokens)
    fit.fit(network, course, schedule, f"stage {stage + 1}")


def _mean(answers: list[Path], name: str) -> np.ndarray:
    total = torch.zeros(())
    for path in answers:
        with np.load(path) as arrays:
            total = total + torch.from_numpy(arrays[name]) / len(answers)
    return total.half().numpy()

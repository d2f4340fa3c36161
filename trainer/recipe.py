"""How the shipped models are made: teachers learn the labels, then read the streams for the students."""

import random
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import torch

from modelserver.bundle import Bundle
from modelserver.errors import ModelError
from trainer import adapter, export, fit, narrowing, tuning
from trainer.augment import Augmenter
from trainer.corpus import Corpus
from trainer.fit import Schedule, Targets
from trainer.labelled import Labelled
from trainer.network import Network

_Count = Annotated[int, msgspec.Meta(gt=0)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    encoder: str
    """A name on the model hub, or a folder."""
    schedule: Schedule
    layers: _Count | None = None
    inner: _Count | None = None
    rank: _Count | None = None
    """Train only an adapter of this rank."""
    served: _Count | None = None
    """After training, keep only so many feed-forward units of each layer."""
    start: str | None = None
    """The folder of a finished model to go on from. It keeps its own size, and its adapter if it has one."""
    keep: _Share = 0
    """How far to move the weights back towards where they began, at the end."""
    frozen: Annotated[int, msgspec.Meta(ge=0)] = 0
    """So many of the lowest layers stay as they are, and then the embeddings too."""
    dropout: bool = True
    varied: _Share = 0.5
    """The share of the posts with span labels that are learnt in a variation too."""


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    teacher: Model = Model("FacebookAI/roberta-large", Schedule(3, 2e-5, 4096))
    teachers: Annotated[int, msgspec.Meta(ge=0)] = 2
    """Their answers are averaged. With none, the students learn from the labels alone."""
    accurate: Model = Model("FacebookAI/roberta-base", Schedule(1.47, 8e-4, 16384), rank=48, served=2688)
    fast: Model = Model("sentence-transformers/all-MiniLM-L6-v2", Schedule(4.67, 5e-4, 16384), 4, 768)


def changed_recipe(changes: dict[str, Any]) -> Recipe:
    """The shipped models' recipe with some values changed, at any depth. A mistake raises ValueError."""

    def merged(old: Any, new: Any) -> Any:
        if isinstance(old, dict) and isinstance(new, dict):
            return old | {key: merged(old.get(key), value) for key, value in new.items()}
        return new

    return msgspec.convert(merged(msgspec.to_builtins(Recipe()), changes), Recipe)


def labelled_posts(corpus: Corpus, model: Model, seed: int) -> list[Labelled]:
    """The training posts, variations of some of those with span labels, and synthetic sentences."""
    augmenter = Augmenter(corpus.train, seed)
    with_spans = [post for post in corpus.train if post.spans is not None]
    chosen = random.Random(seed).sample(with_spans, round(model.varied * len(with_spans)))
    varied = list(map(augmenter.vary, chosen))
    return corpus.train + varied + [augmenter.synthetic() for _ in range(len(with_spans) // 8)]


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
    network = _start(model, seed, device)
    network.encoder.embeddings.requires_grad_(False)
    course = fit.label_lessons(network, labelled_posts(corpus, model, seed), model.schedule.tokens, crf=False)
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


def train_student(corpus: Corpus, model: Model, answers: list[Path], title: str, device: str) -> Network:
    """Train on the teachers' mean answers and on the labels together, then choose the thresholds."""
    network = _start(model, 0, device)
    tokens = model.schedule.tokens
    posts = labelled_posts(corpus, model, seed=100)
    course = fit.label_lessons(network, [post for post in posts if post.spans is not None], tokens, crf=True)
    course += fit.label_lessons(network, [post for post in posts if post.spans is None], tokens, crf=False)
    if answers:
        encoded = fit.encode(network, pool(corpus))
        words, heads = (_mean(answers, name) for name in ("words", "post"))
        edges = np.cumsum([len(post.words) for post in encoded])[:-1]
        course += fit.lessons(encoded, list(map(Targets, np.split(words, edges), heads)), tokens)
    begun = [(x.detach(), x.detach().clone()) for x in network.parameters() if x.requires_grad and model.keep]
    fit.fit(network, course, model.schedule, title)
    for now, before in begun:
        now.lerp_(before, model.keep)
    if model.served:
        narrowing.narrow(network, course, model.served)
    tuning.tune(network, corpus.train, corpus.dev)
    return network


def _start(model: Model, seed: int, device: str) -> Network:
    torch.manual_seed(seed)
    if model.start is None:
        network = Network.from_pretrained(model.encoder, model.layers, model.inner)
        if model.rank is not None:
            adapter.attach(network, model.rank)
    elif Path(model.start, adapter.FILE).is_file() != (model.rank is not None):
        raise ModelError(f"{model.start} is not of this model's kind: only one of them is an adapter.")
    elif model.rank is not None:
        network = adapter.resume(Path(model.start))
    else:
        network = export.to_network(Bundle.load(Path(model.start)))
    if model.frozen:
        for module in (network.encoder.get_submodule("embeddings"), *network.layers[: model.frozen]):
            module.requires_grad_(False)
    for module in network.modules():
        if isinstance(module, torch.nn.Dropout) and not model.dropout:
            module.p = 0
    network.mixed = fit.has_bfloat16()
    return network.to(device)


def _mean(answers: list[Path], name: str) -> np.ndarray:
    total = torch.zeros(())
    for path in answers:
        with np.load(path) as arrays:
            total = total + torch.from_numpy(arrays[name]) / len(answers)
    return total.half().numpy()

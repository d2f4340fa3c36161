"""A whole transfer: an encoder and labelled posts in, a bundle out."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from msgspec.structs import replace
from transformers import AutoConfig

from modelserver.bundle import CARD, Bundle, Card
from modelserver.errors import ModelError
from trainer import export
from trainer.network import Network
from trainer.transfer.inputs import Posts
from trainer.transfer.learner import Learner
from trainer.transfer.probe import PostVectors, Probe
from trainer.transfer.stages import Method, to_target
from trainer.transfer.tuner import Tuner, silence

_TUNED_FOR_SPANS = 2
_TYPICAL_POSTS = 60  # Of each language, to quantise on.
_TERMS = "Those of the encoder, and of the posts that it learnt from. It diagnoses nobody."
_KNOWN_FAILURES = (
    "It learnt mostly from another language, and misses what only the target language's speakers would say.",
    "It gives no answer for a task that it was not taught.",
)


@dataclass(frozen=True)
class Plan:
    task: str
    encoder: str
    """A name on the model hub, a transformers folder, or a bundle that is to learn one more task."""
    layers: int | None = None
    """How many to keep. The top quarter is dropped by default: it is the most tied to one language."""
    tuned: int | None = None
    epochs: float = 1
    method: Method = "meta"
    device: str = "cpu"
    threads: int | None = None
    seed: int = 0


def build(plan: Plan, posts: Posts, languages: Sequence[str]) -> Bundle:
    """`languages` are those of the posts, the target first."""
    parent = Card.read(Path(plan.encoder)) if _is_bundle(plan) else None
    learner = from_source(plan, posts)
    to_target(learner, posts, plan.method, plan.seed)
    learnt = (
        f"{plan.task}: {len(posts.source):,} labelled source posts, and {len(posts.target):,} labelled and "
        f"{len(posts.unlabelled):,} unlabelled posts in {languages[0]}"
    )
    name = f"transfer-{languages[0]}"
    card = parent or Card(name=name, parent=plan.encoder, terms=_TERMS, known_failures=_KNOWN_FAILURES)
    return learner.bundle(
        replace(card, name=name, data=(*card.data, learnt), languages=tuple(languages), scores={})
    )


def from_source(plan: Plan, posts: Posts) -> Learner:
    """A learner that has learnt the source posts."""
    torch.manual_seed(plan.seed)
    typical = typical_texts(
        [item.text for item in posts.source], [*(item.text for item in posts.target), *posts.unlabelled]
    )
    tuned = (_TUNED_FOR_SPANS if plan.task == "spans" else 0) if plan.tuned is None else plan.tuned
    if tuned or plan.task == "spans":
        if _is_bundle(plan):
            raise ModelError(
                "Tuning the encoder of a bundle would spoil the tasks that it knows. "
                "Transfer spans first, and then add the other tasks to that bundle."
            )
        tuner = Tuner(_network(plan), plan.task, tuned, plan.epochs, typical)
        tuner.learn(posts.source)
        if plan.task == "spans":
            return tuner
        encoder = tuner.bundle(Card(name="encoder", parent=plan.encoder))
    else:
        encoder = frozen_encoder(plan, typical)
    probe = Probe(PostVectors(encoder, plan.threads), plan.task)
    probe.learn(posts.source)
    return probe


def typical_texts(*languages: Sequence[str]) -> list[str]:
    draw = random.Random(0)
    return [text for texts in languages for text in draw.sample(texts, min(len(texts), _TYPICAL_POSTS))]


def frozen_encoder(plan: Plan, typical: Sequence[str]) -> Bundle:
    if _is_bundle(plan):
        return Bundle.load(Path(plan.encoder))
    silence(network := _network(plan))
    return export.to_bundle(
        network, Card(name="encoder", parent=plan.encoder), export.measure(network, typical)
    )


def _is_bundle(plan: Plan) -> bool:
    return Path(plan.encoder, CARD).is_file()


def _network(plan: Plan) -> Network:
    try:
        depth = AutoConfig.from_pretrained(plan.encoder).num_hidden_layers
        network = Network.from_pretrained(plan.encoder, plan.layers or depth - depth // 4)
    except (OSError, ValueError, AttributeError) as error:
        raise ModelError(
            f"The encoder {plan.encoder} cannot be opened ({error}). Check its name, and the connection to "
            "the model hub. It must be a BERT, RoBERTa or XLM-RoBERTa."
        ) from error
    return network.to(plan.device)

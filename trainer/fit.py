"""Training and prediction. Labels and a teacher's answers are both soft targets, so one loop serves both."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
import torch
from msgspec import Meta, Struct
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import binary_cross_entropy_with_logits
from tqdm import tqdm
from transformers import get_linear_schedule_with_warmup

from modelserver.bioes import OUTSIDE, TAGS, to_tags, word_ranges
from modelserver.heads import POST_HEADS, POST_WIDTH
from modelserver.readings import CATEGORIES, SEVERITIES, WELLNESS
from modelserver.tokens import Encoded
from trainer.labelled import Labelled
from trainer.network import Batch, Network, Outputs, collate

_CATEGORY_WEIGHT = 0.5
_HEAD_WEIGHTS = {"stress": 2.0, "wellness": 1.0, "depression": 0.7, "severity": 0.7, "suicidal_ideation": 1.0}
_POST_COST = 16  # In tokens, so that a batch of very short posts is not hundreds of them.
_ENCODED_AT_ONCE = 4096


class Targets(NamedTuple):
    """Probabilities for one post. What is not known is all zero per word, and NaN per post."""

    words: NDArray[np.float16]
    """For each word its tags, then its categories, which sum to its chance of being in a span."""
    post: NDArray[np.float16]


class Lesson(NamedTuple):
    """A batch with its targets. With `crf`, its tags are labels that the CRF learns from too."""

    batch: Batch
    words: Tensor
    post: Tensor
    crf: bool = False


class Schedule(Struct, frozen=True, forbid_unknown_fields=True):
    epochs: Annotated[float, Meta(gt=0)]
    rate: Annotated[float, Meta(gt=0)]
    tokens: Annotated[int, Meta(gt=0)]
    """The size of a batch."""


def encode(network: Network, texts: Sequence[str]) -> list[Encoded]:
    """Encode many texts, a part at a time, since the tokenizer's own results are bulky."""
    parts = (texts[start : start + _ENCODED_AT_ONCE] for start in range(0, len(texts), _ENCODED_AT_ONCE))
    return [post for part in parts for post in network.splitter.encode(part)]


def label_targets(post: Labelled, encoded: Encoded) -> Targets:
    """A post's labels as targets."""
    words = np.zeros((len(encoded.words), len(TAGS) + len(CATEGORIES)), np.float16)
    if post.spans is not None:
        offsets = [(span.start, span.end) for span in post.spans]
        words[np.arange(len(words)), to_tags(encoded.words, offsets)] = 1
        for span, (first, last) in zip(post.spans, word_ranges(encoded.words, offsets), strict=True):
            if span.category is not None:
                words[first : last + 1, len(TAGS) :] = [name == span.category for name in CATEGORIES]
    heads = np.full(POST_WIDTH, np.nan, np.float16)
    if post.stress is not None:
        heads[POST_HEADS["stress"]] = post.stress
    if post.wellness is not None:
        heads[POST_HEADS["wellness"]] = [name in post.wellness for name in WELLNESS]
    if post.severity is not None:
        heads[POST_HEADS["depression"]] = post.severity != SEVERITIES[0]
        heads[POST_HEADS["severity"]] = [name == post.severity for name in SEVERITIES]
    if post.suicidal_ideation is not None:
        heads[POST_HEADS["suicidal_ideation"]] = post.suicidal_ideation
    return Targets(words, heads)


def lessons(
    posts: Sequence[Encoded], targets: Sequence[Targets], tokens: int, crf: bool = False
) -> list[Lesson]:
    """Batch posts of like length, about `tokens` tokens at a time."""
    result = []
    for group in groups_of(posts, tokens):
        batch = collate([posts[index] for index in group])
        words = np.zeros((*batch.words.shape, len(TAGS) + len(CATEGORIES)), np.float16)
        for row, index in zip(words, group, strict=True):
            row[: len(targets[index].words)] = targets[index].words
        heads = np.stack([targets[index].post for index in group])
        result.append(Lesson(batch, torch.from_numpy(words), torch.from_numpy(heads), crf))
    return result


def label_lessons(network: Network, posts: Sequence[Labelled], tokens: int, crf: bool) -> list[Lesson]:
    """Lessons from labelled posts."""
    encoded = encode(network, [post.text for post in posts])
    return lessons(encoded, list(map(label_targets, posts, encoded)), tokens, crf)


def loss(network: Network, lesson: Lesson) -> Tensor:
    """The loss of every head that the lesson has targets for, summed over its posts."""
    batch = lesson.batch.to(network.device)
    words, post = lesson.words.to(network.device).float(), lesson.post.to(network.device).float()
    tags, categories = words.split([len(TAGS), len(CATEGORIES)], -1)
    with half_precision(network):
        outputs = network(batch)
    if lesson.crf:
        total = network.crf_loss(outputs.emissions, tags.argmax(-1), tags.any(-1)).sum()
    else:
        total = -(tags * outputs.emissions.log_softmax(-1)).sum()
    total = total - _CATEGORY_WEIGHT * (categories * outputs.categories.log_softmax(-1)).sum()
    known, post = ~post.isnan(), post.nan_to_num()
    binary = binary_cross_entropy_with_logits(outputs.post, post, reduction="none") * known
    for name, head in POST_HEADS.items():
        terms = (
            -post[:, head] * outputs.post[:, head].log_softmax(-1) if name == "severity" else binary[:, head]
        )
        total = total + _HEAD_WEIGHTS[name] * terms.sum()
    return total


def fit(network: Network, course: Sequence[Lesson], schedule: Schedule, title: str, seed: int = 0) -> None:
    """Train the parameters that require a gradient, on the device that the network is on."""
    device = network.device
    course = [Lesson(x.batch.to(device), x.words.to(device), x.post.to(device), x.crf) for x in course]
    steps = max(1, round(schedule.epochs * len(course)))
    learnt = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.Adam(learnt, schedule.rate, betas=(0.9, 0.98), eps=1e-6, fused=True)
    rates = get_linear_schedule_with_warmup(optimiser, steps // 12, steps)
    draw = random.Random(seed)
    order = (lesson for _ in range(steps) for lesson in draw.sample(course, len(course)))
    network.train()
    for lesson in tqdm(islice(order, steps), title, steps, unit="step", mininterval=5):
        (loss(network, lesson) * 100 / schedule.tokens).backward()
        torch.nn.utils.clip_grad_norm_(learnt, 5.0)
        optimiser.step()
        rates.step()
        optimiser.zero_grad()
    network.eval()


@torch.no_grad()
def predict(network: Network, posts: Sequence[Encoded], title: str | None = None) -> list[Outputs]:
    """Each post's logits, on the CPU and without padding."""
    network.eval()
    results = {}
    groups = groups_of(posts, 32768 if network.device.type == "cuda" else 1024)
    with half_precision(network):
        for group in tqdm(groups, title, unit="batch", mininterval=5, disable=title is None):
            outputs = network(collate([posts[index] for index in group]).to(network.device))
            for index, emissions, categories, post in zip(group, *(x.cpu() for x in outputs), strict=True):
                count = len(posts[index].words)
                results[index] = Outputs(emissions[:count], categories[:count], post)
    return [results[index] for index in range(len(posts))]


def soft_targets(outputs: Sequence[Outputs]) -> tuple[NDArray[np.float16], NDArray[np.float16]]:
    """A teacher's answers as the fields of `Targets`, with the words of all posts in one array."""
    tags = torch.cat([output.emissions for output in outputs]).softmax(-1)
    categories = torch.cat([output.categories for output in outputs]).softmax(-1) * (1 - tags[:, [OUTSIDE]])
    logits = torch.stack([output.post for output in outputs])
    post = logits.sigmoid()
    post[:, POST_HEADS["severity"]] = logits[:, POST_HEADS["severity"]].softmax(-1)
    return torch.cat([tags, categories], 1).half().numpy(), post.half().numpy()


def has_bfloat16() -> bool:
    """Whether this CPU computes in bfloat16. On others it is slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


@contextmanager
def half_precision(network: Network) -> Iterator[None]:
    """Mixed precision, without cuDNN's attention, which plans anew for each shape of batch."""
    mixed = network.encoder.dtype == torch.float32 if network.device.type == "cuda" else network.mixed
    fused = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
    slow = mixed and network.device.type == "cpu" and torch.is_grad_enabled()  # Their gradients, that is.
    kernels = [SDPBackend.MATH] if slow else [*fused, SDPBackend.MATH]
    with torch.autocast(network.device.type, torch.bfloat16, enabled=mixed), sdpa_kernel(kernels):
        yield


def groups_of(posts: Sequence[Encoded], tokens: int) -> list[list[int]]:
    """The posts' places, in groups of like length that hold about `tokens` tokens each."""
    shapes = [(len(post.windows), max((len(w.ids) for w in post.windows), default=0)) for post in posts]
    order = list(range(len(posts)))
    random.Random(0).shuffle(order)
    groups: list[list[int]] = []
    room = 0
    for index in sorted(order, key=shapes.__getitem__):
        if room <= 0:
            groups.append([])
            room = tokens
        groups[-1].append(index)
        room -= shapes[index][0] * shapes[index][1] + _POST_COST
    return groups

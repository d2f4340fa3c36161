"""Decision thresholds, chosen on development posts and folded into the network's biases."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from modelserver.bioes import BEGIN, END, INSIDE, OUTSIDE, tagged_ranges
from modelserver.readings import CATEGORIES, SEVERITIES, WELLNESS, Clinical, Reading, Span
from trainer import fit, metrics
from trainer.labelled import Labelled
from trainer.network import POST_HEADS, POST_WIDTH, Network, Outputs


def read(network: Network, texts: Sequence[str]) -> list[Reading]:
    """The float network's readings. Unlike a bundle's, the span scores are not calibrated."""
    encoded = fit.encode(network, texts)
    return decode(network, texts, [post.words for post in encoded], fit.predict(network, encoded))


def decode(
    network: Network, texts: Sequence[str], words: Sequence[np.ndarray], outputs: Sequence[Outputs]
) -> list[Reading]:
    """Turn each post's logits into its reading."""
    crf = type(network.crf)(network.crf.num_tags, batch_first=True).requires_grad_(False)
    crf.load_state_dict(network.crf.state_dict())  # A copy on the CPU, where the logits are.
    filled = [index for index, offsets in enumerate(words) if len(offsets)]
    readings = [Reading()] * len(texts)
    for start in range(0, len(filled), 256):
        part = filled[start : start + 256]
        emissions = pad_sequence([outputs[index].emissions for index in part], batch_first=True)
        mask = torch.arange(emissions.shape[1]) < torch.tensor([[len(words[index])] for index in part])
        for index, tags in zip(part, crf.decode(emissions, mask), strict=True):
            readings[index] = _reading(texts[index], words[index], outputs[index], np.array(tags))
    return readings


@torch.no_grad()
def tune(network: Network, train: Sequence[Labelled], dev: Sequence[Labelled]) -> None:
    """Move the biases to where the scores are best.

    The likeliest tags mark too few words for the best F1, and rare classes lose to common ones. `stress`
    is left alone: it is a probability. A head that has no labels in `train` is silenced.
    """
    tags, bias = network.emissions.bias, network.post.bias

    def best(label: str, metric: str, weights: Tensor, direction: Tensor, steps: np.ndarray) -> None:
        posts = [post for post in dev if getattr(post, label) is not None]
        if not posts:
            return
        texts = [post.text for post in posts]
        encoded = fit.encode(network, texts)
        outputs, words = fit.predict(network, encoded), [post.words for post in encoded]
        tags_before, bias_before = tags.cpu().clone(), bias.cpu().clone()
        start, scores = weights.clone(), []
        for step in steps:
            weights.copy_(start + direction.to(start) * step)
            tags_moved, post_moved = tags.cpu() - tags_before, bias.cpu() - bias_before
            moved = [Outputs(o.emissions + tags_moved, o.categories, o.post + post_moved) for o in outputs]
            scores.append(metrics.score(posts, decode(network, texts, words, moved))[metric])
        # The top of a parabola through the scores moves less with the sample than the best score does.
        smooth = np.polyval(np.polyfit(steps, scores, 2), steps)
        weights.copy_(start + direction.to(start) * steps[smooth.argmax()])

    joins = torch.zeros(network.crf.transitions.shape)
    joins[[BEGIN, BEGIN, INSIDE, INSIDE], [INSIDE, END, INSIDE, END]] = 1
    best("spans", "word_f1", tags, -torch.eye(len(tags))[OUTSIDE], np.linspace(-0.25, 1.75, 9))
    best("spans", "word_f1", network.crf.transitions, joins, np.linspace(-0.5, 1, 7))
    best("wellness", "wellness_f1", bias, _on_head("wellness", 1), np.linspace(-0.5, 1.5, 9))
    counts = torch.tensor([sum(post.severity == name for post in train) + 1.0 for name in SEVERITIES])
    rarity, odds = (counts[0] / counts).log(), (counts[0] / counts[1:].sum()).log()
    for head, direction in ("severity", rarity), ("depression", odds):
        best("severity", f"{head}_balanced_accuracy", bias, _on_head(head, direction), np.linspace(0.5, 2, 7))
    for name, head_rows in POST_HEADS.items():
        if all(getattr(post, "severity" if name == "depression" else name) is None for post in train):
            network.post.weight[head_rows] = bias[head_rows] = 0


def _on_head(name: str, values: Tensor | float) -> Tensor:
    direction = torch.zeros(POST_WIDTH)
    direction[POST_HEADS[name]] = values
    return direction


def _reading(text: str, words: np.ndarray, output: Outputs, tags: np.ndarray) -> Reading:
    inside = 1 - output.emissions.softmax(-1)[:, OUTSIDE].numpy()
    spans = []
    for first, last in tagged_ranges(tags):
        start, end = int(words[first, 0]), int(words[last, 1])
        category = CATEGORIES[int(output.categories[first : last + 1].mean(0).argmax())]
        spans.append(Span(start, end, text[start:end], category, float(inside[first : last + 1].mean())))
    chances = output.post.sigmoid().numpy()
    stress, wellness, depression, severity, ideation = (chances[head] for head in POST_HEADS.values())
    return Reading(
        tuple(spans),
        stress.item(),
        tuple(name for name, chance in zip(WELLNESS, wellness, strict=True) if chance > 0.5),
        Clinical(depression.item(), SEVERITIES[severity.argmax()], ideation.item()),
    )

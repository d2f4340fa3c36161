"""Learning a few labelled posts while inheriting what the model knew: MISE's equations 5 to 8, and more."""

import random
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import kl_div
from torch.nn.utils.rnn import pad_sequence
from torch.optim.lr_scheduler import LambdaLR
from tqdm import trange

from modelserver.bioes import OUTSIDE
from trainer import fit, tuning
from trainer.kin import kindred
from trainer.labelled import Labelled, Mention
from trainer.loop import synthetic
from trainer.loop.variations import News, excerpts, opening
from trainer.meta_episodes import span_loss
from trainer.network import Network, Outputs, collate
from trainer.word_shifts import word_shifts

_Item = TypeVar("_Item")

_PASSES = 3  # Over the labels, where they are so many that the recipe's steps do not reach,
_MOST_STEPS = 400  # up to this.
_MOST_HOSTS = 72
_LOOSE_HOLD = 0.02  # On the heads of a post with a new word. A firm one keeps the word from being learnt.


@dataclass(frozen=True)
class Recipe:
    steps: int = 20
    rate: float = 1e-5
    """Of AdamW, for the encoder's layers, the tag head and the CRF."""
    layers: int = 4
    """How many of the top layers learn, or 0 for all. More would move the model further at each step."""
    inheritance: float = 0.2
    """The paper's lambda."""
    temperature: float = 5.0
    dropout: bool = False
    support_posts: int = 4
    """This and the next three count the posts of one step."""
    unlabelled_posts: int = 6
    variations: int = 9
    """Sentences that use a new wording, a third of them harmlessly."""
    transplants: int = 14
    """Parts of unlabelled posts, with a new wording in the place of a stressor that the parent finds."""
    kin: bool = True
    """Also learn the words that the unlabelled posts show to be other wordings of the new stressor."""
    word_rate: float = 0.4
    """For the embedding of the word that the labels are most about, as a share of an embedding's size."""
    spare_new_words: bool = True
    """Inherit nothing about them: the parent's answer is the very thing to unlearn."""
    other_heads: float = 1.0
    """The weight of holding the categories and the post-level heads to the parent's answers."""
    recentre: bool = True
    """At the end, make it as ready as the parent to tag the other words of the unlabelled posts."""


PAPER = Recipe(
    steps=10,
    rate=2e-5,
    layers=0,
    dropout=True,
    support_posts=10,
    unlabelled_posts=15,
    variations=0,
    transplants=0,
    kin=False,
    word_rate=0,
    spare_new_words=False,
    other_heads=0,
    recentre=False,
)
RECIPES = {"default": Recipe(), "paper": PAPER}


def inheritance_loss(inherited: Tensor, logits: Tensor, temperature: float) -> Tensor:
    """Equation 6 for each word: t² times KL(inherited ‖ logits), both softened by the temperature t."""
    parent, child = ((x / temperature).log_softmax(-1) for x in (inherited, logits))
    return temperature**2 * kl_div(child, parent, reduction="none", log_target=True).sum(-1)


class Heritage:
    """A network's answers for some posts, from which its later self is not to stray."""

    def __init__(self, network: Network, texts: Sequence[str], spared: Collection[str] = ()) -> None:
        self._posts = fit.encode(network, texts)
        self._answers = fit.predict(network, self._posts)
        self._held = [
            torch.tensor([float(text[start:end].lower() not in spared) for start, end in post.words.tolist()])
            for text, post in zip(texts, self._posts, strict=True)
        ]

    def loss(self, network: Network, chosen: Sequence[int], recipe: Recipe) -> Tensor:
        """The inheritance loss and its like for the other heads, weighted, and summed over some posts."""
        now = network(collate([self._posts[index] for index in chosen]))
        parts = zip(*(self._answers[index] for index in chosen), strict=True)
        was = Outputs(*(pad_sequence(list(part), batch_first=True) for part in parts))
        held = pad_sequence([self._held[index] for index in chosen], batch_first=True)
        tags = inheritance_loss(was.emissions, now.emissions, recipe.temperature) * held
        in_span = 1 - was.emissions.softmax(-1)[..., OUTSIDE]
        categories = inheritance_loss(was.categories, now.categories, 1) * held * in_span
        hold = torch.tensor([1.0 if self._held[index].all() else _LOOSE_HOLD for index in chosen])
        others = categories.sum() + hold @ (now.post - was.post).square().sum(1)
        return recipe.inheritance * tags.sum() + recipe.other_heads * others

    @torch.no_grad()
    def recentre(self, network: Network) -> None:
        """Undo a leaning to tag more words, or fewer. Those near the threshold count most."""
        answers = self._answers, fit.predict(network, self._posts)
        tags = torch.stack([torch.cat([post.emissions for post in posts]) for posts in answers])
        was, now = odds = tags.softmax(-1)[..., OUTSIDE].logit(1e-6)
        doubt = (odds.sigmoid() * (-odds).sigmoid()).sum(0) * torch.cat(self._held)
        network.emissions.bias[OUTSIDE] += (doubt @ (was - now)) / doubt.sum().clamp(min=1)


def adapt(
    network: Network, labels: Sequence[Labelled], unlabelled: Sequence[str], recipe: Recipe, seed: int = 0
) -> None:
    """Turn `network` into the inheritor. The weights of the other heads do not move."""
    draw = random.Random(seed)
    torch.manual_seed(seed)
    support = [part for post in labels for part in excerpts(post)]
    support = sorted(draw.sample(support, min(len(support), _MOST_STEPS * recipe.support_posts)), key=_length)
    steps = max(recipe.steps, min(_PASSES * len(support) // recipe.support_posts, _MOST_STEPS))
    news = News(support, tuning.read(network, [post.text for post in support]))
    if recipe.kin:
        news.add(kindred(network, news.labelled, list(map(opening, unlabelled))))
    wanted = steps * recipe.unlabelled_posts if recipe.inheritance or recipe.other_heads else 0
    texts = sorted(map(opening, draw.sample(unlabelled, min(len(unlabelled), wanted))), key=len)
    heritage = Heritage(network, texts, news.words if recipe.spare_new_words else ())
    hosts = _hosts(network, texts, news.words, draw) if recipe.transplants else []
    taught = _batches(support, recipe.support_posts, draw)
    inherited = _batches(range(len(texts)), recipe.unlabelled_posts, draw)

    network.requires_grad_(False)
    learnt = nn.ModuleList([*network.layers[-recipe.layers :], network.emissions, network.crf])
    with word_shifts(network, news.shares() if recipe.word_rate else {}) as (shifts, size):
        groups = [
            {"params": learnt.requires_grad_().parameters(), "lr": recipe.rate},
            {"params": [shifts], "lr": recipe.word_rate * size},
        ]
        optimiser = torch.optim.AdamW(groups, weight_decay=0, fused=True)
        taper = LambdaLR(optimiser, lambda done: min(1, 2 - 2 * done / steps))
        network.train(recipe.dropout)
        for _ in trange(steps, desc="adapting", unit="step", leave=False, disable=None):
            posts = [*next(taught), *news.variations(recipe.variations, draw)]
            posts += news.transplants(hosts, recipe.transplants, draw)
            (lesson,) = fit.label_lessons(network, posts, 1 << 30, crf=True)
            ((1 - recipe.inheritance) * len(posts) * span_loss(network, lesson)).backward()
            if texts:
                heritage.loss(network, next(inherited), recipe).backward()
            optimiser.step()
            taper.step()
            optimiser.zero_grad()
    network.eval().requires_grad_()
    if recipe.recentre and texts:
        heritage.recentre(network)


def _hosts(network: Network, texts: Sequence[str], new: Set[str], draw: random.Random) -> list[Labelled]:
    """Posts with the spans that the parent finds. It would be wrong about one that has a new word."""
    usable = [text for text in texts if new.isdisjoint(synthetic.words(text))]
    chosen = draw.sample(usable, min(len(usable), _MOST_HOSTS))
    return [
        Labelled(text, spans=tuple(Mention(span.start, span.end) for span in reading.spans))
        for text, reading in zip(chosen, tuning.read(network, chosen), strict=True)
        if reading.spans
    ]


def _length(post: Labelled) -> int:
    return len(post.text)


def _batches(items: Sequence[_Item], size: int, draw: random.Random) -> Iterator[Sequence[_Item]]:
    """Runs of neighbours, so that posts in order of length need little padding, shuffled without end."""
    batches = [items[start : start + size] for start in range(0, len(items), size)]
    while batches:
        yield from draw.sample(batches, len(batches))

"""Adaptation, measured: the paper's tables on MISE, real drift, and a meta-trained start to compare.

python benchmarks/adaptation.py mise DATA [--model M] [--episodes 50]
python benchmarks/adaptation.py drift DATA --model PRE_2020 [--draws 3]
python benchmarks/adaptation.py meta DATA --out FOLDER [--model M] [--episodes 150]
"""

import copy
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np
from platformdirs import user_data_path

from modelserver.bundle import Bundle
from modelserver.readings import Reading
from modelserver.tagger import Tagger
from streams import synthetic
from stresswatch.models import open_bundle
from trainer import corpus, export, hardware, metrics, tuning
from trainer.adaptation import PAPER, Recipe, adapt
from trainer.labelled import Labelled, Mention
from trainer.loop import candidate, gate
from trainer.loop.synthetic import marked
from trainer.meta_episodes import VALIDATION_POSTS, MetaRecipe

RECIPES = {
    "default": Recipe(),
    "default-no-inheritance": replace(Recipe(), inheritance=0, other_heads=0),
    "default-no-variations": replace(Recipe(), variations=0),
    "default-no-transplants": replace(Recipe(), transplants=0),
    "default-no-kin": replace(Recipe(), kin=False),
    "default-no-embeddings": replace(Recipe(), word_rate=0),
    "paper": PAPER,
    "paper-no-inheritance": replace(PAPER, inheritance=0),
}
SHOTS = 10
PAST_POSTS = 100
# The model has met these stressors, so each goes by a name that it has not.
DISGUISES = {
    "medication": (r"meds|medications?", "plovex"),
    "job": (r"jobs?", "trennick"),
    "school": (r"school", "gaddle"),
    "parents": (r"parents", "hurnets"),
    "friends": (r"friends?", "skorbs"),
}
INVENTED = "flimbert"

data_argument = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
model_option = click.option("--model", default="fast", callback=lambda _, __, name: _open(name))
threads_option = click.option(
    "--threads", type=int, callback=lambda _, __, n: hardware.prepare(threads=n) or n
)
recipes_option = click.option(
    "--recipe", "recipes", multiple=True, type=click.Choice(list(RECIPES)), default=list(RECIPES)
)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@data_argument
@model_option
@recipes_option
@threads_option
@click.option("--episodes", default=50)
@click.option("--shots", multiple=True, default=(3, 5, 10))
@click.option("--query", default=VALIDATION_POSTS, help="Posts to score. The first 15 are inherited on.")
def mise(
    data: Path, model: Bundle, recipes: list[str], threads: int, episodes: int, shots: list[int], query: int
) -> None:
    """Word scores in float32 on the last half-year, and F1 on held-out posts of the earlier ones."""
    latest = corpus.labelled_set(data, "mise/test")
    past = [post for post in corpus.load(data).dev if str(post.id).startswith("mise")][:PAST_POSTS]
    start = export.to_network(model)
    _row("recipe", "shots", "precision", "recall", "F1", "F1 less not adapted", "past F1")
    for count in shots:
        draws = [random.Random(f"{count} {seed}").sample(latest, count + query) for seed in range(episodes)]
        results = {}
        for name in ("not adapted", *recipes):
            rows = []
            for seed, posts in enumerate(draws):
                network, support, queries = copy.deepcopy(start), posts[:count], posts[count:]
                if name in RECIPES:
                    adapt(network, support, _texts(queries[:VALIDATION_POSTS]), RECIPES[name], seed)
                new, old = (metrics.score(x, tuning.read(network, _texts(x))) for x in (queries, past))
                rows.append((new["word_precision"], new["word_recall"], new["word_f1"], old["word_f1"]))
            precision, recall, f1, past_f1 = np.array(rows).T
            results[name] = f1
            gain = f1 - results["not adapted"]
            _row(name, count, precision.mean(), recall.mean(), _spread(f1), _spread(gain), past_f1.mean())


@dataclass(frozen=True)
class Drift:
    """Posts with a stressor that is new to the model. `is_new` picks out its spans."""

    posts: list[Labelled]
    is_new: Callable[[Labelled, Mention], bool]
    harmless: Sequence[str] = ()


@main.command()
@data_argument
@model_option
@recipes_option
@threads_option
@click.option("--draws", default=3)
@click.option("--case", "cases", multiple=True, default=("2020", *DISGUISES, "invented"))
def drift(data: Path, model: Bundle, recipes: list[str], threads: int, draws: int, cases: list[str]) -> None:
    """Adapt on 10 random posts and score the rest, in int8. The model must know nothing after 2019."""
    past = corpus.labelled_set(data, "stressor_spans/past_test")
    parent = Tagger(model, threads, precision="int8")
    past_before = parent.tag(_texts(past))
    _row("case", "recipe", "spans", "missed", "word F1", "past_test F1", "other heads", "harmless tagged")
    for name in cases:
        case = _case(data, name)
        before = dict(zip(case.posts, parent.tag(_texts(case.posts)), strict=True))
        for recipe in recipes:
            rows = []
            for seed in range(draws):
                posts = random.Random(seed).sample(case.posts, len(case.posts))
                support, rest = posts[:SHOTS], posts[SHOTS:]
                # The period's posts without their labels, as in the paper. For one stressor, none.
                material = candidate.Material(support, _texts(rest) if name == "2020" else ())
                child = Tagger(candidate.build(model, material, RECIPES[recipe]), threads, precision="int8")
                past_after = child.tag(_texts(past))
                stages = (
                    (parent, [before[post] for post in rest], past_before),
                    (child, child.tag(_texts(rest)), past_after),
                )
                rows.append(
                    [
                        (
                            *_missed(case, rest, readings),
                            metrics.score(rest, readings)["word_f1"],
                            metrics.score(past, old)["word_f1"],
                            gate.head_agreement(past_before, old),
                            sum(INVENTED in str(reading.spans) for reading in tagger.tag(case.harmless)),
                        )
                        for tagger, readings, old in stages
                    ]
                )
            was, now = np.mean(rows, axis=0)
            changes = [f"{a:.{n}f} > {b:.{n}f}" for a, b, n in zip(was, now, (0, 1, 3, 3, 3, 1), strict=True)]
            harmless = f"{changes[5]} of {len(case.harmless)}" if case.harmless else ""
            _row(name, recipe, round(was[0]), *changes[1:4], now[4], harmless)


@main.command()
@data_argument
@model_option
@threads_option
@click.option("--out", required=True, type=click.Path(path_type=Path))
@click.option("--episodes", default=MetaRecipe().episodes)
@click.option("--before", help="An ISO date: use nothing from that day on.")
def meta(data: Path, model: Bundle, threads: int, out: Path, episodes: int, before: str | None) -> None:
    """Write the model as it is after meta-training on the training posts, to give as --model."""
    posts = corpus.load(data, before)
    texts = _texts(random.Random(0).sample(posts.unlabelled, 200))
    network = export.to_network(model)
    labels = [post for post in posts.train if post.spans is not None]
    candidate.meta_train_inheriting(network, labels, texts, MetaRecipe(episodes=episodes))
    candidate.successor(model, network, texts, "The same posts, in episodes").save(out)


def _case(data: Path, name: str) -> Drift:
    if name == "2020":
        posts = corpus.labelled_set(data, "stressor_spans/2020")
        return Drift(posts, lambda _, span: span.name in ("covid", "lockdown"))
    if name == "invented":
        chooser = random.Random(1)
        posts = [marked(synthetic.complaint(f"the [{INVENTED}]", chooser)) for _ in range(110)]
        harmless = [synthetic.harmless(f"the {INVENTED}", chooser) for _ in range(100)]
        return Drift(posts, lambda *_: True, harmless)
    pattern, word = re.compile(rf"\b(?:{DISGUISES[name][0]})\b", re.IGNORECASE), DISGUISES[name][1]
    unseen = [
        post for part in ("later", "2020") for post in corpus.labelled_set(data, f"stressor_spans/{part}")
    ]

    def is_new(post: Labelled, span: Mention) -> bool:
        return word in post.text[span.start : span.end]

    renamed = (_renamed(post, pattern, word) for post in unseen)
    return Drift([post for post in renamed if any(is_new(post, span) for span in post.spans or ())], is_new)


def _renamed(post: Labelled, pattern: re.Pattern[str], word: str) -> Labelled:
    def moved(offset: int) -> int:
        uses = pattern.finditer(post.text)
        return offset + sum(len(word) - len(use[0]) for use in uses if use.end() <= offset)

    spans = tuple(Mention(moved(span.start), moved(span.end)) for span in post.spans or ())
    return Labelled(pattern.sub(word, post.text), spans=spans)


def _missed(case: Drift, posts: Sequence[Labelled], readings: Sequence[Reading]) -> tuple[int, int]:
    """The new stressor's spans, and those of them that no span of the model touches."""
    missed = [
        not any(found.start < span.end and span.start < found.end for found in reading.spans)
        for post, reading in zip(posts, readings, strict=True)
        for span in post.spans or ()
        if case.is_new(post, span)
    ]
    return len(missed), sum(missed)


def _open(model: str) -> Bundle:
    return open_bundle(model, user_data_path("stresswatch"))


def _texts(posts: Sequence[Labelled]) -> list[str]:
    return [post.text for post in posts]


def _spread(values: np.ndarray) -> str:
    return f"{values.mean():.3f} ± {values.std():.3f}"


def _row(*cells: object) -> None:
    click.echo("| " + " | ".join(f"{x:.3f}" if isinstance(x, float) else str(x) for x in cells) + " |")


if __name__ == "__main__":
    main()

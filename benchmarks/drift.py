"""Adaptation to stressors that a model has never met: the pandemic, others held out, and an invented one.

python -m benchmarks.drift start DATA --out START
python -m benchmarks.drift adapt DATA --model START [--recipe R] [--case NAME] [--draws 3]
"""

import dataclasses
import random
import re
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from msgspec.structs import replace

from benchmarks.adapting import RECIPES, bundle, data_argument, out_option, recipes_option, row, trials
from modelserver.bundle import Bundle, Card
from modelserver.readings import Reading
from modelserver.tagger import Tagger
from streams import synthetic
from trainer import corpus, export, hardware, metrics, recipe
from trainer.fit import Schedule
from trainer.labelled import Labelled
from trainer.loop import candidate, gate
from trainer.loop.synthetic import marked

SHOTS = 10
# By their names in the labels, with the words by which a span of another name, or of none, gives them away.
HELD_OUT = {
    "homelessness": "homeless",
    "bills": "bill",
    "exams": "exam|test|finals",
    "cheating": "cheat",
    "sleep": "sleep|insomnia|nightmare",
    "breakup": "br(eak|oke)(ing)? ?up",
    "grades": "grades|gpa",
    "boss": "boss|manager|supervisor",
    "pain": "pain|headache|migraine",
}
INVENTED = "flimbert"


class Drift(NamedTuple):
    """Posts with a stressor that is new to the model."""

    posts: list[Labelled]
    names: Collection[str | None]
    """Those of its spans."""
    unlabelled: Sequence[str] = ()
    harmless: Sequence[str] = ()


@click.group(help=__doc__)
def main() -> None:
    hardware.prepare()


@main.command()
@data_argument
@out_option
def start(data: Path, out: Path) -> None:
    """Train a model shaped like `fast`, on nothing after 2019 and on no post with a held-out stressor."""
    telling = re.compile(rf"\b({'|'.join(HELD_OUT.values())})", re.IGNORECASE)

    def without(posts: list[Labelled]) -> list[Labelled]:
        return [
            post
            for post in posts
            if not any(
                x.name in HELD_OUT or telling.search(post.text[x.start : x.end]) for x in post.spans or ()
            )
        ]

    posts = corpus.load(data, "2020-01-01")
    posts = dataclasses.replace(posts, train=without(posts.train), dev=without(posts.dev))
    model = replace(recipe.Recipe().fast, schedule=Schedule(2, 3e-4, 1000))
    network = recipe.train_student(posts, model, [], "start", "cpu")
    export.export(network, out, Card(name="start", parent=model.encoder), _texts(posts.train), posts.dev)


@main.command()
@data_argument
@click.option("--model", required=True)
@recipes_option
@click.option("--draws", default=3)
@click.option("--case", "cases", multiple=True, default=("2020", *HELD_OUT, "invented"))
@click.option("--past", "split", default="past_test", help="The set of old stressors.")
def adapt(data: Path, model: str, recipes: list[str], draws: int, cases: list[str], split: str) -> None:
    """Adapt on 10 random posts and score the rest, in int8. A row is the mean of the draws."""
    past = corpus.labelled_set(data, f"stressor_spans/{split}")
    past_before = _read(bundle(model), _texts(past))
    row("case", "recipe", "spans", "missed", "word F1", f"{split} F1", "heads, old", "heads, new", "harmless")
    with trials() as side_by_side:
        pending = {
            (name, method): side_by_side(
                partial(_trial, model, method, _case(data, name), past, past_before), range(draws)
            )
            for name in cases
            for method in recipes
        }
        for names, results in pending.items():
            was, now = np.mean(list(results), axis=0)
            changes = [
                f"{a:.{n}f} > {b:.{n}f}" for a, b, n in zip(was, now, (0, 1, 3, 3, 3, 3, 1), strict=True)
            ]
            row(*names, round(was[0]), *changes[1:4], *now[4:6], changes[6] if names[0] == "invented" else "")


def _trial(
    model: str, method: str, case: Drift, past: list[Labelled], past_before: list[Reading], seed: int
) -> list[tuple[float, ...]]:
    """The figures of a row, before and after."""
    posts = random.Random(seed).sample(case.posts, len(case.posts))
    support, rest = posts[:SHOTS], posts[SHOTS:]
    child = candidate.build(bundle(model), candidate.Material(support, case.unlabelled), RECIPES[method])
    before, after = (_read(reader, [*_texts(rest), *case.harmless]) for reader in (bundle(model), child))
    figures = []
    for readings, old in (before, past_before), (after, _read(child, _texts(past))):
        new, harmless = readings[: len(rest)], readings[len(rest) :]
        figures.append(
            (
                *_missed(case, rest, new),
                metrics.score(rest, new)["word_f1"],
                metrics.score(past, old)["word_f1"],
                gate.head_agreement(past_before, old),
                gate.head_agreement(before, readings),
                sum(INVENTED in str(reading.spans) for reading in harmless),
            )
        )
    return figures


def _case(data: Path, name: str) -> Drift:
    if name == "2020":  # The period's posts without their labels, as in the paper. For one stressor, none.
        posts = corpus.labelled_set(data, "stressor_spans/2020")
        return Drift(posts, ("covid", "lockdown"), _texts(posts))
    if name == "invented":
        chooser = random.Random(1)
        posts = [marked(synthetic.complaint(f"the [{INVENTED}]", chooser)) for _ in range(110)]
        harmless = [synthetic.harmless(f"the {INVENTED}", chooser) for _ in range(100)]
        return Drift(posts, (None,), harmless=harmless)
    posts = [post for part in corpus.SPANS_TRAIN for post in corpus.labelled_set(data, part)]
    return Drift([post for post in posts if any(span.name == name for span in post.spans or ())], (name,))


def _missed(case: Drift, posts: Sequence[Labelled], readings: Sequence[Reading]) -> tuple[int, int]:
    """The new stressor's spans, and those of them that no span of the model touches."""
    missed = [
        not any(found.start < span.end and span.start < found.end for found in reading.spans)
        for post, reading in zip(posts, readings, strict=True)
        for span in post.spans or ()
        if span.name in case.names
    ]
    return len(missed), sum(missed)


def _read(model: Bundle, texts: Sequence[str]) -> list[Reading]:
    return Tagger(model, 1, precision="int8").tag(texts)


def _texts(posts: Sequence[Labelled]) -> list[str]:
    return [post.text for post in posts]


if __name__ == "__main__":
    main()

"""Cross-lingual transfer, measured.

python -m benchmarks.transfer posts DATA [--encoder NAME] [--language sw] [--dev]
python -m benchmarks.transfer spans DATA TRANSLATED [--source-posts N]
"""

import random
import time
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from modelserver.bundle import Card
from modelserver.tagger import Tagger
from trainer import evaluation, hardware
from trainer.labelled import Labelled, fingerprint, read
from trainer.transfer.building import Plan, from_source, frozen_encoder, typical_texts
from trainer.transfer.encoders import resolve
from trainer.transfer.inputs import Item, Posts, read_items
from trainer.transfer.learner import Learner
from trainer.transfer.probe import PostVectors, Probe
from trainer.transfer.stages import Method, checkpoint, to_target

SETS = {
    "sw": ("stress", "dreaddit", "dreaddit_swahili"),
    "bn": ("severity", "depseverity", "bengali_depseverity"),
    "zh": ("suicidal_ideation", "sdcnl", "weibo_suicide_zh"),
}
METHODS: dict[str, tuple[Method, bool]] = {
    "fine-tuning": ("fine-tune", False),
    "meta-learning": ("meta", False),
    "with self-training": ("meta", True),
}
SEEDS = range(3)
POOL = 500  # Of a target's training posts. The labels are drawn from them, and the rest are unlabelled.
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

encoder_option = click.option("--encoder", help="As `transfer` takes it, and with its default.")
source_option = click.option("--source-posts", type=int, help="Use a sample of each source. [default: all]")


@click.group(help=__doc__)
def main() -> None:
    hardware.prepare()


@main.command()
@click.argument("data", type=FOLDER)
@encoder_option
@source_option
@click.option("--language", "languages", multiple=True, type=click.Choice(list(SETS)), default=list(SETS))
@click.option(
    "--dev", is_flag=True, help="Score 32 labels on the other training posts, and open no test set."
)
def posts(data: Path, encoder: str | None, source_posts: int | None, languages: list[str], dev: bool) -> None:
    """Macro-F1 in int8, as mean ± standard deviation over three draws of the target labels."""

    def items(name: str, split: str, task: str) -> list[Item]:
        found = read_items(data / "labelled" / name / f"{split}.jsonl", task)[0]
        return random.Random(0).sample(found, len(found))

    started = time.monotonic()
    texts = [
        [x.text for x in items(name, "train", SETS[code][0])] for code in languages for name in SETS[code][1:]
    ]
    vectors = PostVectors(frozen_encoder(Plan("", resolve(encoder, spans=False)), typical_texts(*texts)))
    _row("language", "method", "target labels", "target", "English")
    for code in languages:
        task, english, foreign = SETS[code]
        tests = [] if dev else [items(name, "test", task) for name in (foreign, english)]
        unseen = {fingerprint(item.text) for test in tests for item in test}
        source, pool = (
            [item for item in items(name, "train", task) if fingerprint(item.text) not in unseen][:most]
            for name, most in ((english, source_posts), (foreign, POOL))
        )
        probe = Probe(vectors, task)
        probe.learn(source)
        restore = checkpoint(probe)
        to_target(probe, Posts(source, pool[:32]))
        click.echo(
            f"{code}: {len(source):,} source posts and 32 labels took {time.monotonic() - started:.0f} s.",
            err=True,
        )
        restore()
        _row(code, "no target posts", 0, *(f"{_macro_f1(probe, test):.3f}" for test in tests or [pool]))
        for count in (32,) if dev else (0, 32, 128):
            for name, (method, self_training) in METHODS.items():
                scores = []
                for seed in SEEDS if count or self_training else ():
                    drawn = random.Random(seed).sample(pool, len(pool))
                    unlabelled = [item.text for item in drawn[count:]] if self_training else []
                    to_target(probe, Posts(source, drawn[:count], unlabelled), method, seed)
                    scores.append([_macro_f1(probe, test) for test in tests or [drawn[count:]]])
                    restore()
                if scores:
                    _row(code, name, count, *map(_spread, np.transpose(scores)))
        started = time.monotonic()


@main.command()
@click.argument("data", type=FOLDER)
@click.argument("translated", type=FOLDER)
@encoder_option
@source_option
@click.option("--out", type=click.Path(path_type=Path), help="Keep the last bundle here.")
def spans(
    data: Path, translated: Path, encoder: str | None, source_posts: int | None, out: Path | None
) -> None:
    """Word F1 in int8. TRANSLATED has a train.jsonl and a test.jsonl, with the ids of stressor_spans."""
    folder = data / "labelled" / "stressor_spans"
    source = read_items(folder / "past_train.jsonl", "spans")[0]
    source = random.Random(0).sample(source, source_posts or len(source))
    pool, test = read_items(translated / "train.jsonl", "spans")[0], read(translated / "test.jsonl")
    ids = {post.id for post in test}
    originals = [post for post in read(folder / "past_test.jsonl") if post.id in ids]
    started = time.monotonic()
    encoder = resolve(encoder, spans=True)
    learner = from_source(Plan("spans", encoder), Posts(source, pool))
    click.echo(f"Learning {len(source):,} source posts took {time.monotonic() - started:.0f} s.", err=True)
    restore = checkpoint(learner)
    _row("method", "target labels", "target", "English originals")
    runs: list[tuple[str, Method, Posts]] = [
        ("no target posts", "meta", Posts(source)),
        ("self-training", "meta", Posts(source, (), [item.text for item in pool])),
        ("fine-tuning", "fine-tune", Posts(source, pool[:32])),
        ("meta-learning", "meta", Posts(source, pool[:32])),
    ]
    for name, method, given in runs:
        restore()
        to_target(learner, given, method)
        bundle = learner.bundle(Card(name="spans-sw", parent=encoder, languages=("sw", "en")))
        tagger = Tagger(bundle, precision="int8")
        _row(name, len(given.target), *(_word_f1(tagger, posts) for posts in (test, originals)))
    if out:
        bundle.save(out)


def _macro_f1(learner: Learner, items: Sequence[Item]) -> float:
    true = np.array([item.kind for item in items])
    found = np.array([item.kind for item, _ in learner.guess([item.text for item in items])])
    both = [
        2 * np.sum((true == k) & (found == k)) / (np.sum(true == k) + np.sum(found == k)) for k in set(true)
    ]
    return float(np.mean(both))


def _word_f1(tagger: Tagger, posts: Sequence[Labelled]) -> str:
    return f"{evaluation.evaluate(tagger, posts, 'scoring')['word_f1']:.3f}"


def _spread(values: np.ndarray) -> str:
    return f"{values.mean():.3f} ± {values.std():.3f}"


def _row(*cells: object) -> None:
    click.echo("| " + " | ".join(map(str, cells)) + " |")


if __name__ == "__main__":
    main()

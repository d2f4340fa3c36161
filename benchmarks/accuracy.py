"""The models' accuracy beyond `stresswatch evaluate`. Each command takes the research data folder."""

import json
import random
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from msgspec.structs import replace

from modelserver.readings import Reading
from trainer import corpus, metrics
from trainer.labelled import Labelled, fingerprint

FOLDER = click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
INVENTED = ("zorblat", "quenvirus", "flimmick", "drovnik", "marplex", "teshwa")


@click.group(help=__doc__)
def main() -> None: ...


@main.command()
@FOLDER
@click.option("--model", default="fast", show_default=True)
def spans(folder: Path, model: str) -> None:
    """On past_test: the cost of int8, sampling error, calibration, and stressors under invented names."""
    from modelserver.tagger import Tagger
    from stresswatch.models import open_bundle

    with TemporaryDirectory() as data:
        bundle = open_bundle(model, Path(data))
    tagger = Tagger(bundle, precision="int8")
    posts = corpus.labelled_set(folder, "stressor_spans/past_test")
    texts = [post.text for post in posts]
    readings = tagger.tag(texts)
    draws = np.random.default_rng(0).integers(len(posts), size=(100, len(posts)))
    resampled = [metrics.score([posts[i] for i in d], [readings[i] for i in d])["word_f1"] for d in draws]
    exact = Tagger(bundle, precision="float32").tag(texts)
    report("word F1, int8", metrics.score(posts, readings)["word_f1"])
    report("word F1, float32", metrics.score(posts, exact)["word_f1"])
    report("standard error of word F1", np.std(resampled))
    report("calibration error, 5 bins", calibration_error(posts, readings))

    draw = random.Random(0)
    single = [
        (p.text, s.start, s.end) for p in posts for s in p.spans or () if p.text[s.start : s.end].isalpha()
    ]
    calm = [post.text for post in posts if not post.spans]
    harmless = [(text, *match.span(1)) for text in calm if (match := re.search(r" the (\w+)", text))]
    for title, places in ("one-word stressors", single), ("words after 'the' in calm posts", harmless):
        renamed = [text[:start] + draw.choice(INVENTED) + text[end:] for text, start, end in places]
        for variant, versions in ("as written", [text for text, *_ in places]), ("renamed", renamed):
            tagged = [
                any(span.start <= start < span.end for span in reading.spans)
                for reading, (_, start, _) in zip(tagger.tag(versions), places, strict=True)
            ]
            report(f"share tagged of {len(places)} {title}, {variant}", np.mean(tagged))


@main.command()
@FOLDER
@click.option("--encoder", default="FacebookAI/roberta-base", show_default=True)
@click.option("--device", default="cpu", show_default=True)
def severity(folder: Path, encoder: str, device: str) -> None:
    """Cross-validate DepSeverity in five folds of whole Reddit posts, fine-tuning an encoder for each.

    The shipped models have learnt four fifths of these texts, so they cannot be scored this way.
    """
    from trainer import fit, recipe, tuning

    posts, groups = [], []
    for split in ("train", "test"):
        lines = (folder / f"labelled/dreaddit/{split}.jsonl").read_bytes().splitlines()
        sources = {f"depseverity-{row['id']}": row for row in map(json.loads, lines)}
        for post in corpus.labelled_set(folder, f"depseverity/{split}"):
            posts.append(replace(post, stress=bool(sources[str(post.id)]["label"])))
            groups.append(sources[str(post.id)]["post_id"])
    tenths = np.random.default_rng(0).permutation(len(posts))[np.unique(groups, return_inverse=True)[1]] % 10
    model = recipe.Model(encoder, fit.Schedule(3, 3e-5, 3000))
    scores = []
    for fold in range(5):
        test = [post for post, tenth in zip(posts, tenths, strict=True) if tenth // 2 == fold]
        banned = {fingerprint(post.text) for post in test}
        rest = [(p, t) for p, t in zip(posts, tenths, strict=True) if fingerprint(p.text) not in banned]
        dev = [post for post, tenth in rest if tenth == (2 * fold + 2) % 10]
        train = [post for post, tenth in rest if tenth != (2 * fold + 2) % 10]
        network = recipe.train_teacher(corpus.Corpus(train, dev, [], []), model, fold, device)
        tuning.tune(network, train, dev)
        scores.append(metrics.score(test, tuning.read(network, [post.text for post in test])))
    for name in ("severity_balanced_accuracy", "depression_balanced_accuracy"):
        report(f"{name}, mean", np.mean([score[name] for score in scores]))
        report(f"{name}, deviation", np.std([score[name] for score in scores]))


def calibration_error(posts: Sequence[Labelled], readings: Sequence[Reading]) -> float:
    """The mean gap between spans' scores and the share of them that touch a label."""
    found = sorted(
        (span.score, any(span.start < true.end and true.start < span.end for true in post.spans or ()))
        for post, reading in zip(posts, readings, strict=True)
        for span in reading.spans
    )
    return float(np.mean([abs(np.subtract(*part.mean(0))) for part in np.array_split(np.array(found), 5)]))


def report(title: str, value: float | np.floating) -> None:
    click.echo(f"{title:<72}{value:.3f}")


if __name__ == "__main__":
    main()

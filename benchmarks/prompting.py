"""Scores the prompts: `python benchmarks/prompting.py DATA --model NAME [--endpoint URL] [--posts N]`.

Each task has its own random sample of test posts, which every setting and arrangement reads. The sample is
split among the draws of examples. An unusable answer counts as wrong.
"""

import argparse
import math
import random
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from modelserver.readings import Reading, Span
from trainer import labelled, metrics
from trainer.prompting.answers import ask
from trainer.prompting.prompts import LONGEST_EXAMPLE, Backend, Prompt, Shot, draw, span_shot
from trainer.prompting.wording import ANSWERS, SPANS, read_wording
from trainer.transfer.tasks import TASKS, Example, read_examples
from warehouse.labels import Mark

SETTINGS = {"zero-shot": (0, False), "examples": (4, False), "instructions": (4, True)}
ARRANGEMENTS = {"swahili": ("sw", "sw"), "cross-lingual": ("en", "sw"), "english": ("en", "en")}
"""The language of the prompt, and that of the examples and posts."""
HEADER = "task", "setting", "arrangement", "posts", "accuracy", "95% interval", "balanced", "commonest answer"


def read_posts(data: Path, task: str, split: str) -> dict[str, list[Example]]:
    """The same posts in each language. Suicidal ideation has no Swahili set."""
    if task == "suicidal_ideation":
        posts = read_examples(data / "sdcnl" / f"{split}.jsonl", task)
        return {"en": [post for post in posts if len(post.text) <= LONGEST_EXAMPLE // 2]}
    swahili = read_examples(data / "dreaddit_swahili" / f"{split}.jsonl", task)
    originals = {post.id: post.text for post in read_examples(data / "dreaddit" / f"{split}.jsonl", "stress")}
    swahili = [post for post in swahili if post.label is not None]
    return {"sw": swahili, "en": [post._replace(text=originals[post.id]) for post in swahili]}


def report(names: Sequence[str], pairs: Sequence[tuple[str, str]], *, pooled: bool = False) -> None:
    """A row, from pairs of the true class and the answer. The interval is Wilson's."""
    true, found = map(np.array, zip(*pairs, strict=True))
    count, share, z = len(pairs), (true == found).mean(), 1.96
    reach = z * math.sqrt(count * share * (1 - share) + z * z / 4)
    low, high = ((count * share + z * z / 2 + side * reach) / (count + z * z) for side in (-1, 1))
    cells = [*names, str(count), f"{share:.3f}", f"{low:.2f}-{high:.2f}"]
    if not pooled:
        answer, times = Counter(found).most_common(1)[0]
        cells += [f"{metrics.balanced_accuracy(true, found):.3f}", f"{answer} {times / count:.0%}"]
    print(" | ".join(cells), flush=True)


def classify(backend: Backend, task: str, options: argparse.Namespace) -> dict[tuple[str, str], list]:
    train, test = (read_posts(options.data / "labelled", task, split) for split in ("train", "test"))
    sample = random.Random(task).sample(range(len(test["en"])), min(options.posts, len(test["en"])))
    classes = TASKS[task]
    true = [classes[test["en"][at].label] for at in sample]
    majority = classes[Counter(post.label for post in train["en"]).most_common(1)[0][0]]
    rows = {("majority class", "any"): [(label, majority) for label in true]}
    report((task, "majority class", "any"), rows["majority class", "any"])
    for setting in options.settings:
        shots, instructed = SETTINGS[setting]
        for arrangement in options.arrangements:
            prompts, language = ARRANGEMENTS[arrangement]
            if language not in test:
                continue
            wording = read_wording(prompts, task)
            pool = [
                Shot(post.text, wording.words[classes[post.label]], post.label) for post in train[language]
            ]
            found = []
            for place, at in enumerate(sample):
                prompt = Prompt(wording, draw(pool, shots, place * options.draws // len(sample)), instructed)
                found.append(ask(backend, prompt, test[language][at].text).label or "unusable")
            rows[setting, arrangement] = list(zip(true, found, strict=True))
            report((task, setting, arrangement), rows[setting, arrangement])
            if unusable := found.count("unusable"):
                print(f"  of which unusable: {unusable}")
    return rows


def suggest(backend: Backend, options: argparse.Namespace) -> None:
    """English spans, with instructions and four examples. An unusable answer marks nothing."""
    folder = options.data / "labelled" / "stressor_spans"
    wording = read_wording("en", SPANS)
    train, test = (labelled.read(folder / f"past_{split}.jsonl") for split in ("train", "test"))
    pool = [span_shot(wording, post.text, [Mark(s.start, s.end) for s in post.spans]) for post in train]
    prompt = Prompt(wording, draw(pool, 4, 0), instructed=True)
    posts = random.Random(SPANS).sample(test, min(options.posts, len(test)))
    answers = [ask(backend, prompt, post.text) for post in posts]
    readings = [Reading(tuple(Span(*mark[:2], "", "", 1) for mark in one.spans or ())) for one in answers]
    unusable = dict(Counter(answer.unusable for answer in answers if answer.unusable))
    print(
        f"spans: word F1 {metrics.score(posts, readings)['word_f1']:.3f} on {len(posts)} posts, {unusable=}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--endpoint", help="Sends the posts there. Check the data's terms first.")
    parser.add_argument("--posts", type=int, default=319, help="For each task.")
    parser.add_argument("--draws", type=int, default=5, help="Of examples.")
    for name, choices in (("tasks", ANSWERS), ("settings", SETTINGS), ("arrangements", ARRANGEMENTS)):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=list(choices))
    options = parser.parse_args()
    backend: Backend
    if options.endpoint:
        from trainer.prompting.endpoint import Endpoint

        backend = Endpoint(options.endpoint, options.model)
    else:
        from trainer.prompting.local import LocalModel

        backend = LocalModel(options.model)
    started = time.perf_counter()
    print(" | ".join(HEADER))
    tasks = {task: classify(backend, task, options) for task in options.tasks if task != SPANS}
    translated = [rows for task, rows in tasks.items() if task != "suicidal_ideation"]
    for cell in translated[0] if len(translated) > 1 else ():
        report(("translated tasks", *cell), [pair for rows in translated for pair in rows[cell]], pooled=True)
    if SPANS in options.tasks:
        suggest(backend, options)
    print(f"{time.perf_counter() - started:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()

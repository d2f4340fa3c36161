"""Scores and times the naming of stressors: `python benchmarks/naming.py DATA [--split past_dev]`."""

import argparse
import json
import random
import time
from collections import Counter, defaultdict
from pathlib import Path

from streams.naming import BUILT_IN, Namer, Stressor


def read_spans(data: Path, split: str) -> list[dict[str, str]]:
    with (data / "labelled" / "stressor_spans" / f"{split}.jsonl").open(encoding="utf-8") as lines:
        return [span for line in lines for span in json.loads(line)["spans"]]


def report(title: str, outcomes: list[bool]) -> None:
    if outcomes:
        print(f"{title}: {sum(outcomes) / len(outcomes):.1%} of {len(outcomes)}")


def founded(stressor: Stressor | None) -> bool:
    return stressor is not None and not stressor.built_in


def score(namer: Namer, spans: list[dict[str, str]], training: list[dict[str, str]]) -> None:
    pairs = list(zip(spans, namer.name([span["text"] for span in spans]), strict=True))
    report("same name", [named is not None and named.name == span["name"] for span, named in pairs])
    report(
        "same category, where the name is built in",
        [named.category == span["category"] for span, named in pairs if named and named.built_in],
    )
    for title, built_in in (("a built-in", True), ("another", False)):
        outcomes = [founded(named) for span, named in pairs if (span["name"] in BUILT_IN) == built_in]
        report(f"founded, where the label is {title} name", outcomes)

    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for span in training:
        labels[span["text"].lower()][span["name"]] += 1
    report(
        "the label is the wording's commonest in past_train, where it occurs there",
        [
            seen.most_common(1)[0][0] == span["name"]
            for span in spans
            if (seen := labels.get(span["text"].lower()))
        ],
    )


def perturb(namer: Namer, spans: list[dict[str, str]], rng: random.Random) -> None:
    """How typos of known words and invented words fare."""
    words = sorted(
        {span["text"].lower() for span in spans if span["text"].isalpha() and len(span["text"]) > 5}
    )
    typos = []
    for word in words:
        at = rng.randrange(1, len(word) - 1)
        slip = rng.choice([word[at + 1], word[at + 1] + word[at], word[at] * 2 + word[at + 1]])
        typos.append(word[:at] + slip + word[at + 2 :])
    report(
        "typos named as their word",
        [a == b for a, b in zip(namer.name(words), namer.name(typos), strict=True)],
    )

    letters = ("bdfgklmnprstvz", "aeiou", "lmnrs", "bdgkptv", "aeiou", "bklmnptx")
    invented = ["".join(map(rng.choice, letters)) for _ in range(2000)]
    report("invented six-letter words founded", [founded(named) for named in namer.name(invented)])


def measure_speed(wordings: list[str]) -> None:
    start = time.process_time()
    namer = Namer()
    print(f"load: {time.process_time() - start:.3f} s")
    for title in ("never seen", "seen before"):
        start = time.process_time()
        for at in range(0, len(wordings), 256):
            namer.name(wordings[at : at + 256])
        print(f"{title}: {len(wordings) / (time.process_time() - start):,.0f} wordings a CPU-second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="past_dev", choices=["past_dev", "past_test", "2020", "later"])
    options = parser.parse_args()
    spans, training = read_spans(options.data, options.split), read_spans(options.data, "past_train")
    namer = Namer()
    score(namer, spans, training)
    perturb(namer, spans, random.Random(0))
    measure_speed(sorted({span["text"] for span in training}))


if __name__ == "__main__":
    main()

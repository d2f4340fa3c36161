"""Scores and times the naming of stressors: `python benchmarks/naming.py DATA [--split past_dev]`."""

import argparse
import json
import random
import time
from itertools import groupby
from pathlib import Path
from typing import Any

from streams.naming import BUILT_IN, Namer, Stressor

# Things that a community might start to complain of, and that no built-in entry names.
NEW_THINGS = """
parking permit, water shortage, bus strike, meal plan, dress code, fire alarm, security camera, building
inspection, library fine, street lights, air quality, tap water, road works, train timetable, ticket
machine, bike lane, noise limit, entry fee, sea level, river level, forest smoke, dust storm, heat warning,
beach erosion, tree removal, lead paint, mystery smell, rat problem, wasp nest, stray dogs, door code, lift
repairs, elevator noise, seating plan, voting machine, census form, identity card, fingerprint scanner, face
recognition, drone flights, robot workers, data centre, wind farm, cell tower, power lines, gas pipeline,
chemical plant, toxic waste, plastic bags, bottle deposit, sugar tax, toll road, speed camera, bridge toll,
border wall, trade deal, coal mine, military base, football match, music festival, tourist crowds, laundry
tokens, locker search, uniform rules, phone ban, campus police, housing lottery, grading software, cafeteria
menu, chicken recall, egg prices, milk powder, baby formula, spring flood, mud slide, solar flare, comet,
wolves, sharks, bears, mosquitoes, ticks, locusts, sinkhole, smog, asbestos, measles, ebola, zika, cholera,
tariffs, brexit, impeachment, drones, robots, sirens, scaffolding, uniforms, lottery, balloons, fence,
elevator, bridge, smoke, sewage, potholes
"""


def read_spans(data: Path, split: str) -> list[dict[str, Any]]:
    """The labelled spans, each with the text of its `post`."""
    with (data / "labelled" / "stressor_spans" / f"{split}.jsonl").open(encoding="utf-8") as lines:
        return [span | {"post": post["text"]} for post in map(json.loads, lines) for span in post["spans"]]


def report(title: str, outcomes: list[bool]) -> None:
    if outcomes:
        print(f"{title}: {sum(outcomes) / len(outcomes):.1%} of {len(outcomes)}")


def founded(stressor: Stressor | None) -> bool:
    return stressor is not None and not stressor.built_in


def score(namer: Namer, spans: list[dict[str, Any]]) -> None:
    pairs = [(span, namer.name_spans(span["post"], [(span["start"], span["end"])])[0]) for span in spans]
    alone = zip(spans, namer.name([span["text"] for span in spans]), strict=True)
    for title, given in (("same name", pairs), ("same name, from the wording alone", alone)):
        report(title, [named is not None and named.name == span["name"] for span, named in given])
    report(
        "same category, where the name is built in",
        [named.category == span["category"] for span, named in pairs if named and named.built_in],
    )
    for title, built_in in (("a built-in", True), ("another", False)):
        outcomes = [founded(named) for span, named in pairs if (span["name"] in BUILT_IN) == built_in]
        report(f"founded, where the label is {title} name", outcomes)


def perturb(namer: Namer, spans: list[dict[str, Any]], rng: random.Random) -> None:
    """How typos of known words, invented words and new things fare."""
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
    report("new things founded", [founded(named) for named in namer.name(NEW_THINGS.split(","))])


def measure_speed(spans: list[dict[str, Any]]) -> None:
    wordings = sorted({span["text"] for span in spans})
    start = time.process_time()
    namer = Namer()
    print(f"load: {time.process_time() - start:.3f} s")
    for title in ("never seen", "seen before"):
        start = time.process_time()
        for at in range(0, len(wordings), 256):
            namer.name(wordings[at : at + 256])
        print(f"{title}: {len(wordings) / (time.process_time() - start):,.0f} wordings a CPU-second")
    posts = [
        (text, [(s["start"], s["end"]) for s in own]) for text, own in groupby(spans, lambda s: s["post"])
    ]
    start = time.process_time()
    for text, places in posts:
        namer.name_spans(text, places)
    print(f"in their posts: {len(posts) / (time.process_time() - start):,.0f} posts a CPU-second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="past_dev", choices=["past_dev", "past_test", "2020", "later"])
    options = parser.parse_args()
    spans, training = read_spans(options.data, options.split), read_spans(options.data, "past_train")
    namer = Namer()
    score(namer, spans)
    perturb(namer, spans, random.Random(0))
    measure_speed(training)


if __name__ == "__main__":
    main()

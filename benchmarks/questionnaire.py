"""The questionnaire pipeline: `python benchmarks/questionnaire.py DATA [--classifier tabpfn]`.

It runs on simulated cohorts, and is cross-validated on the depression label of tweets_mh.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from stresswatch.study import encode
from trainer.labelled import zstd
from trainer.questionnaire import estimation, metrics
from trainer.questionnaire.classifiers import Ordinal, tabpfn
from trainer.questionnaire.form import Form
from trainer.questionnaire.simulation import simulate
from trainer.topics.encoder import shortened
from trainer.topics.fitting import Recipe
from trainer.topics.opening import DEFAULT_ENCODER, open_encoder

KNOWN, NEW = 28, 50  # eRisk 2023's training set had 28 people.


def simulated(classifier: estimation.Classifier, seeds: range) -> None:
    form = Form.load("ede-q")
    chances = [np.random.default_rng(seed) for seed in seeds]
    cohorts = [simulate(KNOWN + NEW, chance) for chance in chances]
    everybody = encode([t for one in cohorts for t in one.writings.values()], open_encoder(DEFAULT_ENCODER))
    errors = defaultdict(list)
    for number, (cohort, chance) in enumerate(zip(cohorts, chances, strict=True)):
        people = everybody[number * (KNOWN + NEW) :][: KNOWN + NEW]
        shares = estimation.distributions(estimation.topics_of(people[:KNOWN], Recipe()), people)
        given, true = np.split(cohort.answers, [KNOWN])
        runs = {
            name: estimation.estimate(classifier, shares[:KNOWN], answers, shares[KNOWN:])
            for name, answers in (("estimates", given), ("shuffled", chance.permutation(given)))
        }
        for name, estimates in (runs | metrics.baselines(form, given, NEW)).items():
            errors[name].append(metrics.errors(form, true, estimates))
    names = list(errors["estimates"][0])
    print(f"Mean of {len(seeds)} simulated cohorts:", *names)
    for run, found in errors.items():
        print(run, *(f"{np.mean([one[name] for one in found]):.2f}" for name in names))
    for run in ("estimates", "shuffled"):
        for name in ("MAE", "GED"):
            best = np.min([[one[name] for one in errors[base]] for base in ("all 0", "all 6", "average")], 0)
            wins = np.sum([one[name] for one in errors[run]] < best)
            print(f"{run} beats all three baselines on {name} in {wins} of {len(seeds)}", flush=True)


def tweets(classifier: estimation.Classifier, data: Path) -> None:
    timelines = defaultdict(list)
    with zstd.open(data / "streams" / "tweets_mh" / "posts.jsonl.zst", "rt", encoding="utf-8") as lines:
        for tweet in map(json.loads, lines):
            timelines[tweet["author"]].append(tweet)
    texts = [[tweet["text"] for tweet in timeline] for timeline in timelines.values()]
    labels = np.array([[timeline[0]["label"]] for timeline in timelines.values()])
    people = encode(texts, shortened(open_encoder(DEFAULT_ENCODER), sum(map(len, texts))))
    runs = estimation.cross_validate(Form("depression", (1,), 1), classifier, people, labels, Recipe(), 5)
    months = [
        median(int(tweet["time"][:4] + tweet["time"][5:7]) for tweet in one) for one in timelines.values()
    ]
    runs["the leak: tweets from before December 2016"] = (np.array(months)[:, None] < 201612).astype(int)
    print(f"tweets_mh, {len(people)} people in 5 folds: accuracy, balanced accuracy")
    for name, estimates in runs.items():
        print(f"{name}: {np.mean(estimates == labels):.3f}, {balanced_accuracy_score(labels, estimates):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--classifier", choices=["ordinal", "tabpfn"], default="ordinal")
    parser.add_argument("--cohorts", type=int, default=20)
    options = parser.parse_args()
    classifier = Ordinal() if options.classifier == "ordinal" else tabpfn(None, 7, 0)
    simulated(classifier, range(options.cohorts))
    tweets(classifier, options.data)


if __name__ == "__main__":
    main()

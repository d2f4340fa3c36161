"""eRisk's metrics and baselines. Lower is better in all."""

import numpy as np

from trainer.questionnaire.form import Answers, Form


def errors(form: Form, true: Answers, estimated: Answers) -> dict[str, float]:
    """MAEmacro is worked out for each person, over the answer values which that person gave."""
    off = np.abs(true - estimated)
    macro = [
        np.mean([misses[given == value].mean() for value in np.unique(given)])
        for given, misses in zip(true, off, strict=True)
    ]
    found = {"MZOE": (off > 0).mean(), "MAE": off.mean(), "MAEmacro": np.mean(macro)}
    true_scores, scores = form.scores(true), form.scores(estimated)
    for name, scale in form.scales.items():
        found[scale.metric or name] = np.sqrt(np.mean(np.square(true_scores[name] - scores[name])))
    return {name: float(value) for name, value in found.items()}


def baselines(form: Form, known: Answers, people: int) -> dict[str, Answers]:
    """The lowest answer throughout, the highest, and each item's rounded mean among the `known` answers."""
    shape = (people, len(form.items))
    return {
        f"all {form.lowest}": np.full(shape, form.lowest),
        f"all {form.highest}": np.full(shape, form.highest),
        "average": np.full(shape, np.floor(known.mean(axis=0) + 0.5), np.int64),
    }

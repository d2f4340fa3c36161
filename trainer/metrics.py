"""Scores of readings against labels. Nothing here needs torch."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from modelserver.readings import SEVERITIES, WELLNESS, Reading, Span
from trainer.labelled import Labelled, Mention

Pairs = Sequence[tuple[Labelled, Reading]]

_WORD = re.compile(r"\w+")


def score(posts: Sequence[Labelled], readings: Sequence[Reading]) -> dict[str, float]:
    """Every score that the posts have labels for. A post with no reading counts as a negative answer."""
    pairs = list(zip(posts, readings, strict=True))
    scores: dict[str, float] = {}
    for label, scorer in (
        ("spans", _spans),
        ("categories", _post_category),
        ("stress", _stress),
        ("wellness", _wellness),
        ("severity", _severity),
        ("suicidal_ideation", _suicidal_ideation),
    ):
        if labelled := [pair for pair in pairs if getattr(pair[0], label) is not None]:
            scores |= scorer(labelled)
    return {name: float(value) for name, value in scores.items()}


def _spans(pairs: Pairs) -> dict[str, float]:
    # For each kind of match: right among the found, found, found among the true, true.
    word, overlap, exact = np.zeros((3, 4))
    categories = []
    for post, reading in pairs:
        true, found = post.spans or (), reading.spans
        word += _agreement(_words(post.text, found), _words(post.text, true))
        exact += _agreement({(s.start, s.end) for s in found}, {(s.start, s.end) for s in true})
        right = sum(any(_shared(span, label) > 0 for label in true) for span in found)
        caught = sum(any(_shared(span, label) > 0 for span in found) for label in true)
        overlap += right, len(found), caught, len(true)
        for span in found if true else ():
            label = max(true, key=lambda label: _shared(span, label))
            if _shared(span, label) > 0 and label.category is not None:
                categories.append(span.category == label.category)
    precision, recall, f1 = _f1(*word)
    scores = {"word_f1": f1, "word_precision": precision, "word_recall": recall}
    scores |= {"overlap_f1": _f1(*overlap)[2], "exact_f1": _f1(*exact)[2]}
    return scores | ({"category_accuracy": sum(categories) / len(categories)} if categories else {})


def _post_category(pairs: Pairs) -> dict[str, float]:
    """Whether a post's surest span is of the post's category, among the posts that have a span."""
    right = [
        max(reading.spans, key=lambda span: span.score).category in (post.categories or ())
        for post, reading in pairs
        if reading.spans
    ]
    return {"post_category_accuracy": sum(right) / max(1, len(right)), "found_share": len(right) / len(pairs)}


def _stress(pairs: Pairs) -> dict[str, float]:
    true = np.array([post.stress for post, _ in pairs])
    found = np.array([(reading.stress or 0) > 0.5 for _, reading in pairs])
    return {"stress_f1": _binary(true, found)[2], "stress_balanced_accuracy": balanced_accuracy(true, found)}


def _wellness(pairs: Pairs) -> dict[str, float]:
    true = np.array([[name in (post.wellness or ()) for name in WELLNESS] for post, _ in pairs])
    found = np.array([[name in reading.wellness for name in WELLNESS] for _, reading in pairs])
    each = np.array([_binary(*columns) for columns in zip(true.T, found.T, strict=True)])
    weighted = true.sum(0) @ each / max(1, true.sum())
    scores = {"wellness_f1": weighted[2], "wellness_precision": weighted[0], "wellness_recall": weighted[1]}
    scores["wellness_accuracy"] = (true == found).all(1).mean()
    scores["wellness_mcc"] = _binary(true.ravel(), found.ravel())[3]
    for name, row in zip(WELLNESS, each, strict=True):
        scores |= {f"{name}_{x}": v for x, v in zip(("precision", "recall", "f1", "mcc"), row, strict=True)}
    return scores


def _severity(pairs: Pairs) -> dict[str, float]:
    true = np.array([post.severity for post, _ in pairs])
    found = np.array([(r.clinical and r.clinical.severity) or SEVERITIES[0] for _, r in pairs])
    depressed = np.array([r.clinical is not None and (r.clinical.depression or 0) > 0.5 for _, r in pairs])
    return {
        "severity_balanced_accuracy": balanced_accuracy(true, found),
        "depression_balanced_accuracy": balanced_accuracy(true != SEVERITIES[0], depressed),
    }


def _suicidal_ideation(pairs: Pairs) -> dict[str, float]:
    true = np.array([post.suicidal_ideation for post, _ in pairs])
    found = np.array([r.clinical is not None and (r.clinical.suicidal_ideation or 0) > 0.5 for _, r in pairs])
    return {"suicidal_ideation_balanced_accuracy": balanced_accuracy(true, found)}


def balanced_accuracy(true: np.ndarray, found: np.ndarray) -> float:
    """The mean recall of the classes in `true`."""
    return float(np.mean([(found[true == label] == label).mean() for label in np.unique(true)]))


def _words(text: str, spans: Iterable[Span | Mention]) -> set[tuple[int, int]]:
    words = [match.span() for match in _WORD.finditer(text)]
    return {(start, end) for span in spans for start, end in words if start < span.end and span.start < end}


def _agreement(found: set[tuple[int, int]], true: set[tuple[int, int]]) -> tuple[int, int, int, int]:
    return len(found & true), len(found), len(found & true), len(true)


def _shared(span: Span, label: Mention) -> int:
    return min(span.end, label.end) - max(span.start, label.start)


def _f1(right: float, found: float, caught: float, true: float) -> tuple[float, float, float]:
    precision, recall = right / max(1, found), caught / max(1, true)
    return precision, recall, 2 * precision * recall / (precision + recall or 1)


def _binary(true: np.ndarray, found: np.ndarray) -> tuple[float, float, float, float]:
    """Precision, recall, F1 and Matthews' correlation, which is Pearson's of two yes-or-no series."""
    right = (true & found).sum()
    correlation = np.corrcoef(true, found)[0, 1] if true.std() and found.std() else 0.0
    return *_f1(right, found.sum(), right, true.sum()), correlation

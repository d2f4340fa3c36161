"""Whether a candidate may replace the serving model. Both are scored in int8. Nothing here needs torch."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from operator import eq
from typing import NamedTuple

import numpy as np

from modelserver.bundle import Bundle, Card
from modelserver.readings import WELLNESS, Reading
from modelserver.tagger import Tagger
from trainer import metrics
from trainer.labelled import Labelled, Mention
from trainer.loop import synthetic
from trainer.loop.variations import opening
from warehouse.models import Check, Verdict

_LEAST_GAIN = 0.02
_LEAST_F1 = 0.3  # Labels that a model cannot learn to this are noise.
_MOST_LOSS = 0.02
_MOST_LOSS_ON_FEW = 0.05
_FEWEST_POSTS = 10  # For a check on the user's earlier labels, or on their other posts, to mean anything.
_MOST_POSTS = 300
_LEAST_SPAN_AGREEMENT = 0.75
_LEAST_HEAD_AGREEMENT = 0.9
_LEAST_NAMING = 0.5
_LEAST_CONFIRMED = 1 / 3
_FEWEST_SPANS = 5

_FAILURES = {
    "labelled words": "most of the labelled spans are words that name nothing",
    "confirmed spans": "the labels leave out nearly every stressor that the serving model finds in them",
    "new labels": "it is not clearly better on the held-out new labels",
    "old stressors": "it has forgotten old stressors",
    "earlier labels": "it is worse on the earlier labels",
    "other posts": "it changes the spans of posts that have nothing to do with the labels",
    "other heads": "it changes the other heads' answers",
}


class Evidence(NamedTuple):
    """What a gate goes by. The candidate has learnt `taught`, and none of the rest."""

    taught: Sequence[Labelled] = ()
    new: Sequence[Labelled] = ()
    earlier: Sequence[Labelled] = ()
    unlabelled: Sequence[str] = ()


def judge(
    serving: Bundle, candidate: Bundle, evidence: Evidence, now: datetime, threads: int | None
) -> Verdict:
    checks = compare(serving, candidate, evidence, threads)
    failures = [failure(check) for check in checks if not check.passed]
    if failures:
        reason = f"Refused: {'; '.join(failures)}."
    elif (gain := next((check for check in checks if check.name == "new labels"), None)) is None:
        reason = "The old stressors held. There were no new labels to score it on."
    else:
        reason = (
            f"Word F1 on {gain.posts} held-out new labels rose from {gain.before:.3f} to {gain.after:.3f}, "
            "and the old stressors held."
        )
    return Verdict(candidate.model_id, serving.model_id, now, not failures, reason, checks)


def failure(check: Check) -> str:
    if check.name == "new labels" and check.least > 1:
        return f"the serving model has nothing to learn from the held-out new labels ({check.before:.3f})"
    return f"{_FAILURES[check.name]} ({check.after:.3f}, where {check.least:.3f} is needed)"


def card_key(name: str) -> str:
    """Where a card's scores hold a check's result."""
    return f"gate.{name.replace(' ', '_')}"


def compare(serving: Bundle, candidate: Bundle, evidence: Evidence, threads: int | None) -> list[Check]:
    """Every check that there is evidence for. Scores are word F1, except for the shares that agree."""
    taggers = [Tagger(bundle, threads, precision="int8") for bundle in (serving, candidate)]

    def read(texts: Sequence[str]) -> list[list[Reading]]:
        return [tagger.tag(texts) for tagger in taggers]

    def scores(posts: Sequence[Labelled], readings: list[list[Reading]] | None = None) -> list[float]:
        return [_word_f1(posts, some) for some in readings or read([post.text for post in posts])]

    given = [*evidence.taught, *evidence.new]
    checks = list(_label_checks(given[-_MOST_POSTS:], taggers[0]) if given else _recorded(candidate.card))
    if new := evidence.new[-_MOST_POSTS:]:
        before, after = scores(new)
        checks.append(Check("new labels", len(new), before, after, max(before + _LEAST_GAIN, _LEAST_F1)))

    old = synthetic.old_stressors()
    readings = read([post.text for post in old])
    before, after = scores(old, readings)
    checks.append(Check("old stressors", len(old), before, after, before - _MOST_LOSS))
    if len(earlier := evidence.earlier[-_MOST_POSTS:]) >= _FEWEST_POSTS:
        before, after = scores(earlier)
        checks.append(Check("earlier labels", len(earlier), before, after, before - _MOST_LOSS_ON_FEW))

    labelled = set[str]().union(*_span_words(given)) - synthetic.plain_words()
    texts = [text for text in map(opening, evidence.unlabelled) if labelled.isdisjoint(synthetic.words(text))]
    was, now = read(texts := texts[:_MOST_POSTS])
    if sum(bool(reading.spans) for reading in was) >= _FEWEST_POSTS:
        as_labels = [
            Labelled(text, spans=tuple(Mention(span.start, span.end) for span in reading.spans))
            for text, reading in zip(texts, was, strict=True)
        ]
        checks.append(Check("other posts", len(texts), 1, _word_f1(as_labels, now), _LEAST_SPAN_AGREEMENT))
    agreement = head_agreement(readings[0] + was, readings[1] + now)
    checks.append(Check("other heads", len(old) + len(texts), 1, agreement, _LEAST_HEAD_AGREEMENT))
    return checks


def head_agreement(first: Sequence[Reading], second: Sequence[Reading]) -> float:
    """The share of answers that are the same, for the head that changed most."""
    pairs = list(zip(first, second, strict=True))
    categories = [
        span.category == other.category
        for one, two in pairs
        for span in one.spans
        for other in two.spans
        if (span.start, span.end) == (other.start, other.end)
    ]
    same = np.array([list(map(eq, _answers(one), _answers(two))) for one, two in pairs])
    return float(min(*same.mean(axis=0), np.mean(categories or [True])))


def _label_checks(posts: Sequence[Labelled], serving: Tagger) -> Iterator[Check]:
    """Labels that are wrong in a regular way can be learnt, and so would pass for an improvement."""
    if spans := _span_words(posts):
        naming = sum(not span <= synthetic.plain_words() for span in spans) / len(spans)
        yield Check("labelled words", len(posts), naming, naming, _LEAST_NAMING)
    confirmed = [
        any(found.start < span.end and span.start < found.end for span in post.spans or ())
        for post, reading in zip(posts, serving.tag([post.text for post in posts]), strict=True)
        for found in reading.spans
    ]
    if len(confirmed) >= _FEWEST_SPANS:
        share = sum(confirmed) / len(confirmed)
        yield Check("confirmed spans", len(posts), share, share, _LEAST_CONFIRMED)


def _recorded(card: Card) -> Iterator[Check]:
    """The checks on a model's labels, as `adapt` made them when it had the labels."""
    for name, least in ("labelled words", _LEAST_NAMING), ("confirmed spans", _LEAST_CONFIRMED):
        if (score := card.scores.get(card_key(name))) is not None:
            yield Check(name, 0, score, score, round(least, 4))


def _span_words(posts: Sequence[Labelled]) -> list[set[str]]:
    return [set(synthetic.words(post.text[x.start : x.end])) for post in posts for x in post.spans or ()]


def _answers(reading: Reading) -> list[object]:
    clinical = reading.clinical
    answers: list[object] = [(reading.stress or 0) > 0.5, *(name in reading.wellness for name in WELLNESS)]
    if clinical is None:
        return [*answers, False, "", False]
    depression, ideation = (
        (chance or 0) > 0.5 for chance in (clinical.depression, clinical.suicidal_ideation)
    )
    return [*answers, depression, clinical.severity, ideation]


def _word_f1(posts: Sequence[Labelled], readings: Sequence[Reading]) -> float:
    return metrics.score(posts, readings)["word_f1"]

"""The paper's pipeline: topics of the known people's posts, a distribution a person, a classifier an item."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from modelserver.bundle import Floats
from modelserver.errors import ModelError
from modelserver.tokens import Ints
from trainer.questionnaire.form import Answers, Form
from trainer.questionnaire.metrics import baselines
from trainer.topics.fitting import Recipe, fit
from trainer.topics.model import TopicModel
from trainer.topics.words import Document

_FEWEST_PEOPLE = 8


class Classifier(Protocol):
    def fit(self, shares: Floats, answers: Ints, /) -> object: ...

    def predict(self, shares: Floats, /) -> Ints: ...


class Person(NamedTuple):
    """At least one post, and a vector for each."""

    documents: Sequence[Document]
    vectors: Floats


def require_enough(people: int) -> None:
    if people < _FEWEST_PEOPLE:
        raise ModelError(
            f"That leaves {people} people to learn from, and it takes {_FEWEST_PEOPLE}. Add more."
        )


def topics_of(people: Sequence[Person], recipe: Recipe) -> TopicModel:
    documents = [document for person in people for document in person.documents]
    return fit(documents, np.concatenate([person.vectors for person in people]), recipe)


def distributions(topics: TopicModel, people: Sequence[Person]) -> Floats:
    """For each person, the mean of their posts' topic probabilities."""
    return np.stack([topics.probabilities(person.vectors).mean(axis=0) for person in people])


def estimate(classifier: Classifier, known: Floats, answers: Answers, new: Floats) -> Answers:
    """From the distributions and answers of known people to the answers of new ones."""
    estimates = np.tile(answers[0], (len(new), 1))
    for item in np.flatnonzero(np.ptp(answers, axis=0)):  # An answer that everybody gave stands.
        classifier.fit(known, answers[:, item])
        estimates[:, item] = classifier.predict(new)
    return estimates


def cross_validate(
    form: Form, classifier: Classifier, people: Sequence[Person], answers: Answers, recipe: Recipe, folds: int
) -> dict[str, Answers]:
    """Everybody's estimates and baselines, from topics and classifiers that never saw them."""
    folds = min(folds, len(people))
    require_enough(len(people) * (folds - 1) // folds)
    runs: dict[str, Answers] = {}
    order = np.random.default_rng(recipe.seed).permutation(len(people))
    for new in np.array_split(order, folds):
        known = np.setdiff1d(order, new)
        shares = distributions(topics_of([people[place] for place in known], recipe), people)
        fold = {"estimates": estimate(classifier, shares[known], answers[known], shares[new])}
        for name, estimates in (fold | baselines(form, answers[known], len(new))).items():
            runs.setdefault(name, np.empty_like(answers))[new] = estimates
    return runs

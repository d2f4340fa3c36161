"""Wiring for questionnaire estimates: a study's people and answers, from its own files."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import accumulate, chain
from pathlib import Path

import numpy as np

from modelserver.bundle import Bundle
from streams.errors import InputError
from streams.sources import ReadOptions
from stresswatch.topics import MOST_POSTS, document, read_posts
from trainer.questionnaire import erisk
from trainer.questionnaire.estimation import Person
from trainer.questionnaire.form import Answers, Form
from trainer.topics.encoder import Encoder

_NAMED = 5  # Ids in one message.


def read_people(path: Path, options: ReadOptions) -> dict[str, list[str]]:
    """Each person's texts, from eRisk's XML files or from posts with authors."""
    people: dict[str, list[str]] = defaultdict(list)
    if files := erisk.xml_files(path):
        people = erisk.read_writings(files, MOST_POSTS)
    else:
        for post in read_posts([path], options):
            if not post.author:
                raise InputError(f"A post in {path} has no author. Name the column: --column author=NAME.")
            people[post.author] += [post.text] if post.text else []
    if not people:
        raise InputError(f"{path} holds nobody's posts. Give eRisk XML files, or posts with authors.")
    if silent := [person for person, texts in people.items() if not texts]:
        raise InputError(
            f"{path} has no text by {_some(silent)}, so nothing can be estimated. Leave them out."
        )
    return dict(people)


def read_answered(
    path: Path, answers: Path, form: Form, options: ReadOptions
) -> tuple[dict[str, list[str]], Answers]:
    given = erisk.read_answers(answers, form)
    people = read_people(path, options)
    require_same(people, path, given, answers)
    return people, erisk.in_order(given, people)


def require_same(people: Collection[str], path: Path, others: Collection[str], other_path: Path) -> None:
    """Nobody is left out silently: that would bias a study's figures."""
    for having, lacking, missing in (
        (path, other_path, {*people} - {*others}),
        (other_path, path, {*others} - {*people}),
    ):
        if missing:
            raise InputError(f"{having} has {_some(missing)}, whom {lacking} lacks. Make the two agree.")


def encode(people: Sequence[Sequence[str]], encoder: Bundle) -> list[Person]:
    documents = [[document(text, author) for text in texts] for author, texts in enumerate(people)]
    vectors = Encoder(encoder).embed([one.text for one in chain.from_iterable(documents)])
    return list(map(Person, documents, np.split(vectors, list(accumulate(map(len, people))))))


def _some(people: Collection[str]) -> str:
    more = f" and {len(people) - _NAMED} more" if len(people) > _NAMED else ""
    return ", ".join(map(repr, sorted(people)[:_NAMED])) + more

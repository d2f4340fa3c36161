"""Invented people with EDE-Q answers and posts. They show that the pipeline works, and nothing about people.

Each has a hidden level of each of the four concerns. It sets their answers, and how often they write of it.
"""

import tomllib
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from trainer.questionnaire import erisk
from trainer.questionnaire.form import Answers, Form

_SENTENCES = Path(__file__).with_name("simulated_posts.toml")
_POSTS = (15, 60)
_OWN_LEVEL = 0.7  # How far a concern strays from a person's general level, whose deviation is 1,
_OPENNESS = 0.6  # how much people differ in what they let show,
_ANSWER_NOISE = 0.8  # and how far one answer strays from its concern.


class Cohort(NamedTuple):
    writings: dict[str, list[str]]
    answers: Answers

    def write(self, folder: Path, answers: Path) -> None:
        """In eRisk's formats."""
        folder.mkdir(parents=True)
        for person, texts in self.writings.items():
            times = (datetime(2025, 1, 1) + timedelta(days=day) for day in range(len(texts)))
            erisk.write_writings(folder / f"{person}.xml", person, zip(times, texts, strict=True))
        answers.write_text(erisk.answer_lines(list(self.writings), self.answers), "utf-8")


def simulate(people: int, chance: np.random.Generator, prefix: str = "simulated") -> Cohort:
    form, parts = Form.load("ede-q"), tomllib.loads(_SENTENCES.read_text("utf-8"))
    concerns = list(parts["concerns"])
    subjects = [*parts["concerns"].values(), *parts["pastimes"].values()]
    levels = chance.normal(size=(people, 1)) + _OWN_LEVEL * chance.normal(size=(people, len(concerns)))
    loads = np.array([[item in form.scales[concern].items for item in form.items] for concern in concerns])
    felt = levels @ (loads / loads.sum(axis=0)) + _ANSWER_NOISE * chance.normal(
        size=(people, len(form.items))
    )
    writings = {}
    for number, level in enumerate(levels, 1):
        shown = 0.2 * expit(1.5 * level - 0.5 + _OPENNESS * chance.normal())
        shares = [*shown, *(1 - shown.sum()) * chance.dirichlet(np.ones(len(parts["pastimes"])))]
        writings[f"{prefix}{number}"] = [
            " ".join([chance.choice(subjects[subject]), chance.choice(parts["closings"])]).strip()
            for subject in chance.choice(len(subjects), chance.integers(*_POSTS), p=shares)
        ]
    # The steep curve piles answers up at 0 and 6, as the paper found them.
    return Cohort(writings, np.rint(form.highest * expit(1.6 * felt)).astype(np.int64))

"""Gives every wording of a stressor one name and one id.

A name depends only on the wording and the frozen phrase vectors, so it is the same after a restart, in a
replay in any order, and under any tagger.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xxhash

from modelserver.lexicon import split
from modelserver.phrases import MAX_WORDS, Floats, PhraseVectors
from streams.english import STOP_WORDS
from streams.words import scrub

_ROWS = {
    "work": "job, workload, boss, coworkers, job loss, job search, job interview, new job, work "
    "deadline, work hours, low pay, customers, work mistake, career choice, quitting job, "
    "burnout, meetings, remote work, business",
    "school": "school, exams, grades, homework, thesis, college applications, college rejection, "
    "teacher, advisor, presentation, choosing major, dropping out, graduation, online "
    "classes, group project, research",
    "money": "money, rent, bills, debt, student loans, tuition, medical bills, eviction, homelessness,"
    " affording food, taxes, insurance, cost of living, benefits",
    "health": "illness, pain, sleep, fatigue, weight, appearance, eating, medication, therapy, doctor "
    "visit, surgery, injury, pregnancy, cancer, fear of illness, alcohol, drugs, getting "
    "treatment",
    "affection": "breakup, partner, partner conflict, cheating, ex, dating, being single, rejection, "
    "divorce, partner abuse, long distance, sex, wedding",
    "family": "family, parents, family conflict, children, sibling, in-laws, family illness, "
    "bereavement, family abuse, caregiving, custody, pet",
    "social": "loneliness, friends, friend conflict, bullying, socialising, being judged, roommate, "
    "neighbours, harassment, sexual assault, discrimination, social media, phone calls, "
    "coming out",
    "daily life": "moving, housing, driving, car trouble, commute, travel, chores, errands, holidays, lack "
    "of time, technology, going outside, weather",
    "other": "future, legal trouble, past trauma, crime, politics, news, war, immigration, religion, "
    "ageing, death, decisions",
}
_CATEGORIES = {name: category for category, row in _ROWS.items() for name in row.split(", ")}
BUILT_IN = tuple(_CATEGORIES)

# Besides the stop words, these never tell one stressor from another. A state of mind is not its own cause.
_VAGUE = """
am an as at be by do he id if im in is it me my no of on or so to up us we actual awful bloody constant
crazy goddamn horrible issue issues little mess possible problem problems second situations terrible third
adhd bipolar bpd depressive disorder episode episodes hypomania hypomanic intrusive mania manic mixed mood
ocd psychosis swings thoughts
"""
_TELLING = ("exhausted", "back", "past", "nobody")  # Stop words that can be a stressor by themselves.

# Words for what befell a thing. They name a stressor only with that thing: "water shortage", "bus strike".
_HAPPENINGS = """
ban blockade breach cancellation cancelled canceled change closed closing closure collapse contamination
cost crackdown crash crisis cut damage delay disruption failure fee freeze hike increase law leak merger
news outage policy price rationing recall reform restriction result rise rule scandal scare season shortage
shutdown spill strike walkout warning
"""

# A rare word with one of these endings and no plural is taken to describe the stressor, not to be it.
_DESCRIBING = ("able", "ed", "ful", "ible", "ing", "ish", "ive", "less", "ly", "ous")

# The probability that a wording's three likeliest built-in names must share for it to join the first. The
# bar is higher for two naming words side by side, since that is how new things are named, and higher again
# where a word was passed over or something befell the subject.
_MIN_FIT = 0.3
_MIN_PAIR_FIT = 0.7
_MIN_SURE_FIT = 0.8

MAX_LENGTH = 200
"""A longer wording is a passage, not a name."""
_CACHE_SIZE = 50_000


@dataclass(frozen=True, slots=True)
class Stressor:
    """An entry of the catalogue. One that a wording founded has no category."""

    id: int
    name: str
    category: str
    built_in: bool

    @classmethod
    def called(cls, name: str) -> "Stressor":
        """The entry whose key is exactly this name."""
        category = _CATEGORIES.get(name, "")
        return cls(xxhash.xxh3_64_intdigest(name.encode()) >> 1, name, category, bool(category))


class _Role(Enum):
    FILLER = auto()
    HAPPENING = auto()
    FAMILIAR = auto()
    RARE = auto()
    UNKNOWN = auto()


class _Word(NamedTuple):
    spelling: str
    key: str
    row: int
    role: _Role
    describing: bool = False


class Namer:
    """Names wordings. It remembers recent answers for speed, and no answer depends on what it remembers."""

    def __init__(self, vectors: PhraseVectors | None = None) -> None:
        self._vectors = vectors or PhraseVectors()
        self._lexicon = self._vectors.lexicon
        self._built_in = [Stressor.called(name) for name in self._vectors.names]
        self._exact = {tuple(split(stressor.name)): stressor for stressor in self._built_in}
        self._filler = STOP_WORDS.difference(_TELLING).union(_VAGUE.split())
        self._happenings = frozenset(_HAPPENINGS.split())
        self._word = lru_cache(_CACHE_SIZE)(self._read_word)
        self._recent: dict[str, Stressor | None] = {}

    def name(self, wordings: Sequence[str]) -> list[Stressor | None]:
        """Each wording's stressor, or None where it holds nothing nameable."""
        recent = self._recent
        fresh = self._name([wording for wording in dict.fromkeys(wordings) if wording not in recent])
        named = [fresh[wording] if wording in fresh else recent[wording] for wording in wordings]
        if len(recent) + len(fresh) > _CACHE_SIZE:
            self._recent = {}
        else:
            recent.update(item for item in fresh.items() if len(item[0]) <= MAX_LENGTH)
        return named

    def vectors(self, phrases: Sequence[str]) -> Floats:
        """One unit vector a row. The dot product of two says how alike the phrases are."""
        return self._vectors.embed(
            [[word.spelling for word in self._words(phrase)] or [""] for phrase in phrases]
        )

    def _name(self, wordings: list[str]) -> dict[str, Stressor | None]:
        read = {wording: self._words(wording) for wording in wordings}
        trials = {wording: trial for wording, words in read.items() if (trial := _trial(words))}
        fits = self._vectors.classify([rows for rows, _ in trials.values()])
        # Doubt between close names, such as two kinds of abuse, is no sign of a new stressor.
        strengths = np.sort(fits[:, :-1], axis=1)[:, -3:].sum(axis=1)
        judged = zip(trials.items(), fits.argmax(axis=1).tolist(), strengths.tolist(), strict=True)
        fitting = {
            wording: self._built_in[best]
            for (wording, (_, needed)), best, fit in judged
            if best < len(self._built_in) and fit >= needed
        }
        return {
            wording: self._exact.get(tuple(word.spelling for word in words))
            or fitting.get(wording)
            or _found(words)
            for wording, words in read.items()
        }

    def _words(self, wording: str) -> list[_Word]:
        if len(wording) > MAX_LENGTH:
            return []
        return [self._word(word) for word in split(scrub(wording))[:MAX_WORDS]]

    def _read_word(self, word: str) -> _Word:
        lexicon = self._lexicon
        spelling = lexicon.spell(word)
        base = lexicon.base(spelling)
        row = lexicon.rows.get(spelling, -1)
        if spelling in self._filler or len(spelling) == 1:
            return _Word(spelling, spelling, row, _Role.FILLER)
        describing = spelling.endswith(_DESCRIBING) and spelling + "s" not in lexicon.rows
        if row < 0:
            return _Word(spelling, base, row, _Role.UNKNOWN, describing)
        singular = base if spelling.endswith("s") else spelling
        if self._happenings & {spelling, singular}:
            return _Word(
                spelling, spelling if spelling in self._happenings else singular, row, _Role.HAPPENING
            )
        if row >= lexicon.familiar:
            return _Word(spelling, base, row, _Role.RARE, describing)
        return _Word(spelling, singular, row, _Role.FAMILIAR)


def _trial(words: list[_Word]) -> tuple[list[int], float] | None:
    """The rows to classify and the fit they need, or None where the words cannot be a built-in entry."""
    roles = [word.role for word in words]
    rows = [word.row for word in words if word.row >= 0 and word.role is not _Role.RARE]
    if _Role.UNKNOWN in roles or not rows:
        return None
    naming = [at for at, role in enumerate(roles) if role is not _Role.FILLER]
    if rare := [word for word in words if word.role is _Role.RARE]:
        # In a two-word compound the rare noun is the news, however well the other word fits.
        incidental = len(naming) > 2 or all(word.describing for word in rare)
        passable = incidental and _Role.FAMILIAR in roles and _Role.HAPPENING not in roles
        return (rows, _MIN_SURE_FIT) if passable else None
    if not naming:
        return (rows, _MIN_SURE_FIT) if len(rows) > 1 else None
    if _Role.HAPPENING in roles:
        return rows, _MIN_SURE_FIT
    return rows, _MIN_PAIR_FIT if len(naming) == 2 and naming[1] == naming[0] + 1 else _MIN_FIT


def _found(words: list[_Word]) -> Stressor | None:
    """The entry keyed by the one word that stands out, or else by the two that say most."""

    def having(role: _Role) -> list[_Word]:
        return [word for word in words if word.role is role]

    for role in (_Role.UNKNOWN, _Role.RARE):
        if novel := having(role):
            return Stressor.called(min(novel, key=lambda word: word.describing).key)
    subjects, happenings = having(_Role.FAMILIAR), having(_Role.HAPPENING)
    rarest = sorted(subjects, key=lambda word: -word.row)[: 1 if happenings else 2]
    kept = [word for word in subjects if word in rarest] + happenings
    key = " ".join(list(dict.fromkeys(word.key for word in kept))[:2])
    return Stressor.called(key) if key else None

"""Gives every mention of a stressor one name and one id.

The wording alone decides whether it founds an entry, and which. Among the built-in entries the words around
it have a say. Nothing else does but the frozen phrase vectors, so a name is the same after a restart, in a
replay in any order, and under any tagger.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xxhash

from modelserver.lexicon import split
from modelserver.phrases import MAX_WORDS, Floats, PhraseVectors
from modelserver.scripts import UNSPACED
from streams.english import STOP_WORDS
from streams.words import scrub

EDITION = 4
"""Raise this with any change that moves wordings between entries. Counts are compared within one edition."""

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
"""
_MOODS = """
depressive disorder episode episodes hypomania hypomanic intrusive mania manic mixed mood psychosis swings
thoughts
"""
_EPISODE = re.compile(r"\b(?:panic|anxiety) attacks?\b", re.IGNORECASE)
_TELLING = ("exhausted", "back", "past", "nobody")  # Stop words that can be a stressor by themselves.

# Stop words alone can make a stressor ("don't like me"), but seldom with one of these.
_POINTING = ("all", "everything", "feel", "situation", "stuff", "thing", "things", "this", "way", "what")
_PERSONS = frozenset(("i", "me", "myself", "he", "him", "she", "her", "we", "us", "they", "them"))

# Words for what befell a thing. They name a stressor only with that thing: "water shortage", "bus strike".
_HAPPENINGS = """
ban blockade breach cancellation cancelled canceled change closed closing closure collapse contamination
cost crackdown crash crisis cut damage delay disruption failure fee freeze hike increase law leak merger
news outage policy price rationing recall reform restriction result rise rule scandal scare season shortage
shutdown spill strike walkout warning
"""

# A rare word with one of these endings and no plural is taken to describe the stressor, not to be it.
_DESCRIBING = ("able", "ed", "ful", "ible", "ing", "ish", "ive", "less", "ly", "ous")


class _Bar(NamedTuple):
    """What a wording needs to join a built-in entry: a `fit`, which is the probability of its three likeliest
    names together, or else less chance than `misfit` of fitting none."""

    fit: float
    misfit: float = 0


# The bar is higher for one naming word or two side by side, since that is how new things are named.
_CLAUSE = _Bar(0.2, 0.03)
_WORD = _Bar(0.5, 0.03)
_PAIR = _Bar(0.9, 0.03)
_UNTAUGHT_PAIR = _Bar(0.98, 0.005)
_SURE = _Bar(0.8)  # Where a word was passed over, or something befell the subject.
_LEADING = ("a", "an", "the", "my", "our", "this")
_SETTLED = 0.99  # A name this likely stands, whatever is said around it.
# What is added to the chooser's scores: a part of the wording's own, and a lead for the name that it spells.
_WORDING_WEIGHT = 0.15
_LEAST_FIT = 1e-4
_OWN_NAME_LEAD = 1.0

_UNSPACED = re.compile(f"[{UNSPACED}]")  # One such sign can be a word.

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
    noun: bool = False


class _Verdict(NamedTuple):
    """Where the words around a wording may decide, this has its lexicon rows and its leaning to each name."""

    stressor: Stressor | None
    rows: Sequence[int] = ()
    leaning: Floats | float = 0


class Namer:
    """Names wordings. It remembers recent answers for speed, and no answer depends on what it remembers."""

    def __init__(self, vectors: PhraseVectors | None = None) -> None:
        self._vectors = vectors or PhraseVectors()
        self._lexicon = self._vectors.lexicon
        self._built_in = [Stressor.called(name) for name in self._vectors.names]
        self._exact = {tuple(split(name)): at for at, name in enumerate(self._vectors.names)}
        self._filler = STOP_WORDS.difference(_TELLING).union(_VAGUE.split(), _MOODS.split())
        self._happenings = frozenset(_HAPPENINGS.split())
        self._word = lru_cache(_CACHE_SIZE)(self._read_word)
        self._recent: dict[str, _Verdict] = {}

    def name(self, wordings: Sequence[str]) -> list[Stressor | None]:
        """Each wording's stressor when it stands alone, or None where it holds nothing nameable."""
        return [verdict.stressor for verdict in self._verdicts(wordings)]

    def name_spans(self, text: str, spans: Sequence[tuple[int, int]]) -> list[Stressor | None]:
        """The stressor of each span of a text. A span's name does not depend on the other spans."""
        verdicts = self._verdicts([text[start:end] for start, end in spans])
        named = [verdict.stressor for verdict in verdicts]
        if doubtful := [at for at, verdict in enumerate(verdicts) if verdict.rows]:
            around = [self._lexicon.surroundings(text, *spans[at]) for at in doubtful]
            scores = self._vectors.choose([verdicts[at].rows for at in doubtful], around)
            for at, score in zip(doubtful, scores, strict=True):
                named[at] = self._built_in[(score + verdicts[at].leaning).argmax()]
        return named

    def vectors(self, phrases: Sequence[str]) -> Floats:
        """One unit vector a row. The dot product of two says how alike the phrases are."""
        return self._vectors.embed(
            [[word.spelling for word in self._words(phrase)] or [""] for phrase in phrases]
        )

    def _verdicts(self, wordings: Sequence[str]) -> list[_Verdict]:
        recent = self._recent
        fresh = self._judge([wording for wording in dict.fromkeys(wordings) if wording not in recent])
        verdicts = [fresh[wording] if wording in fresh else recent[wording] for wording in wordings]
        if len(recent) + len(fresh) > _CACHE_SIZE:
            self._recent = {}
        else:
            recent.update(item for item in fresh.items() if len(item[0]) <= MAX_LENGTH)
        return verdicts

    def _judge(self, wordings: list[str]) -> dict[str, _Verdict]:
        if not wordings:
            return {}
        read = {wording: self._words(wording) for wording in wordings}
        trials = {wording: trial for wording, words in read.items() if (trial := self._trial(words))}
        fits = self._vectors.classify([rows for rows, _ in trials.values()])
        # Doubt between close names, such as two kinds of abuse, is no sign of a new stressor.
        strengths = np.sort(fits[:, :-1], axis=1)[:, -3:].sum(axis=1).tolist()
        verdicts = {}
        for (wording, (_, bar)), fit, strength in zip(trials.items(), fits, strengths, strict=True):
            words = read[wording]
            exact = self._exact.get(tuple(word.spelling for word in words if word.spelling not in _LEADING))
            if exact is not None or strength >= bar.fit or fit[-1] < bar.misfit:
                verdicts[wording] = self._joined(words, fit[:-1], exact)
        return {wording: verdicts.get(wording) or _Verdict(_found(words)) for wording, words in read.items()}

    def _trial(self, words: list[_Word]) -> tuple[list[int], _Bar] | None:
        if not (trial := _usual_trial(words)) or not self._is_new_compound(words):
            return trial
        return None if any(word.role is _Role.HAPPENING for word in words) else (trial[0], _UNTAUGHT_PAIR)

    def _joined(self, words: list[_Word], fit: Floats, exact: int | None) -> _Verdict:
        best = int(fit.argmax()) if exact is None else exact
        if fit[best] >= _SETTLED:
            return _Verdict(self._built_in[best])
        leaning = _WORDING_WEIGHT * np.log(fit + _LEAST_FIT)
        if exact is not None:
            leaning[exact] += _OWN_NAME_LEAD
        return _Verdict(self._built_in[best], [word.row for word in words if word.row >= 0], leaning)

    def _is_new_compound(self, words: list[_Word]) -> bool:
        """Whether they are a pair that was never taught, of which the second is no stressor by itself.

        The classifier would go by the first, and take a parking permit for driving.
        """
        naming = [at for at, word in enumerate(words) if word.role is not _Role.FILLER]
        if len(naming) != 2 or naming[1] != naming[0] + 1 or _is_personal(words):
            return False
        first, head = words[naming[0] : naming[1] + 1]
        taught = self._vectors.was_taught
        has_noun = first.noun or head.noun or head.role is _Role.HAPPENING
        return has_noun and not (taught(head.key) or taught(first.key, head.key))

    def _words(self, wording: str) -> list[_Word]:
        if len(wording) > MAX_LENGTH:
            return []
        return [self._word(word) for word in split(_EPISODE.sub("episode", scrub(wording)))[:MAX_WORDS]]

    def _read_word(self, word: str) -> _Word:
        lexicon = self._lexicon
        spelling = lexicon.spell(word)
        base = lexicon.base(spelling)
        row = lexicon.rows.get(spelling, -1)
        if spelling in self._filler or (len(spelling) == 1 and not _UNSPACED.match(spelling)):
            return _Word(spelling, spelling, row, _Role.FILLER)
        describing = spelling.endswith(_DESCRIBING) and spelling + "s" not in lexicon.rows
        if row < 0:
            return _Word(spelling, base, row, _Role.UNKNOWN, describing)
        singular = lexicon.singular(spelling)
        if self._happenings & {spelling, singular}:
            return _Word(
                spelling, spelling if spelling in self._happenings else singular, row, _Role.HAPPENING
            )
        if row >= lexicon.familiar:
            return _Word(spelling, base, row, _Role.RARE, describing)
        return _Word(spelling, singular, row, _Role.FAMILIAR, noun=bool(self._vectors.nouns[row]))


def _usual_trial(words: list[_Word]) -> tuple[list[int], _Bar] | None:
    """The rows to classify and the bar they must pass, or None where the words cannot be a built-in entry."""
    roles = [word.role for word in words]
    rows = [word.row for word in words if word.row >= 0 and word.role is not _Role.RARE]
    if _Role.UNKNOWN in roles or not rows:
        return None
    naming = [at for at, role in enumerate(roles) if role is not _Role.FILLER]
    if rare := [word for word in words if word.role is _Role.RARE]:
        # In a two-word compound the rare noun is the news, however well the other word fits.
        incidental = len(naming) > 2 or all(word.describing for word in rare)
        passable = incidental and _Role.FAMILIAR in roles and _Role.HAPPENING not in roles
        return (rows, _SURE) if passable else None
    if not naming:
        if len(rows) < 2 or any(word.spelling in _MOODS.split() for word in words):
            return None
        is_vague = len(rows) == 2 or any(word.spelling in _POINTING for word in words)
        return rows, _SURE if is_vague else _CLAUSE
    if _Role.HAPPENING in roles:
        return rows, _SURE
    if _is_personal(words):
        return rows, _CLAUSE
    if len(naming) == 1:
        return rows, _WORD
    return rows, _PAIR if naming[-1] == naming[0] + 1 and words[naming[-1]].noun else _CLAUSE


def _is_personal(words: list[_Word]) -> bool:
    return any(word.spelling in _PERSONS for word in words)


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

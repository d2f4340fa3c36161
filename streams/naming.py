"""Gives every wording of a stressor one name and one id.

A name depends only on the wording and the frozen phrase vectors, so it is the same after a restart, in a
replay in any order, and under any tagger.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import xxhash

from modelserver.lexicon import split
from modelserver.phrases import MAX_WORDS, Floats, PhraseVectors

_ROWS = {
    "work": "job, workload, boss, coworkers, job loss, job search, job interview, new job, work deadline, "
    "work hours, low pay, customers, work mistake, career choice, quitting job, burnout, meetings, "
    "remote work, business",
    "school": "school, exams, grades, homework, thesis, college applications, college rejection, teacher, "
    "advisor, presentation, choosing major, dropping out, graduation, online classes, group project, research",
    "money": "money, rent, bills, debt, student loans, tuition, medical bills, eviction, homelessness, "
    "affording food, taxes, insurance, cost of living, benefits",
    "health": "illness, pain, sleep, fatigue, weight, appearance, eating, medication, therapy, doctor visit, "
    "surgery, injury, pregnancy, cancer, fear of illness, alcohol, drugs, getting treatment",
    "affection": "breakup, partner, partner conflict, cheating, ex, dating, being single, rejection, divorce, "
    "partner abuse, long distance, sex, wedding",
    "family": "family, parents, family conflict, children, sibling, in-laws, family illness, bereavement, "
    "family abuse, caregiving, custody, pet",
    "social": "loneliness, friends, friend conflict, bullying, socialising, being judged, roommate, "
    "neighbours, harassment, sexual assault, discrimination, social media, phone calls, coming out",
    "daily life": "moving, housing, driving, car trouble, commute, travel, chores, errands, holidays, "
    "lack of time, technology, going outside, weather",
    "other": "future, legal trouble, past trauma, crime, politics, news, war, immigration, religion, ageing, "
    "death, decisions",
}
_CATEGORIES = {name: category for category, row in _ROWS.items() for name in row.split(", ")}
BUILT_IN = tuple(_CATEGORIES)
CATEGORIES = tuple(_ROWS)

# Words that never tell one stressor from another: grammar, degree, vagueness, and the feeling itself.
_FILLER = """a about after again against all almost already also always am an and another any anymore anything are
arent around as at be because been before being both but by can cannot cant could couldnt did didnt do does doesnt
doing dont due during each either else even ever every everything for from get gets getting got had has hasnt have
havent having he her here hers herself him himself his how i id if im in into is isnt it its itself ive just like
many me mine more most much my no nor not nothing now of off on once only onto or other our ours out over own per
really same she should since so some something still such than that the their them themselves then there these
they theyre this those through to too under until up upon us very was wasnt we were what whatever when where which
while who why will with without wont would you your youre
actual awful bad big bloody constant constantly crazy current damn entire first fucking goddamn horrible huge last
latest little lot new next ongoing possible recent second stupid terrible third upcoming whole worst
issue issues life mess problem problems shit situation situations stuff thing things today tomorrow yesterday
afraid anxiety anxious depressed depression fear fears feel feeling feelings panic sad scared stress stressed
stressful worried worries worry worrying"""

# Words for what befell a thing. They name a stressor only with that thing: "water shortage", "bus strike".
_HAPPENINGS = """ban blockade breach cancellation change closure collapse contamination cost crackdown crash crisis cut
damage delay disruption failure fee freeze hike increase law leak merger news outage policy price rationing recall
reform restriction result rise rule scandal scare season shortage shutdown spill strike walkout warning"""

# A rare word with one of these endings is taken to describe the stressor, not to be it.
_DESCRIBING = ("able", "ed", "ful", "ible", "ing", "ish", "ive", "less", "ly", "ous")

MIN_FIT = 0.2
"""The least probability at which a wording joins a built-in entry."""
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


class _Word(NamedTuple):
    spelling: str
    base: str
    row: int | None
    rarity: int
    filler: bool
    happening: bool


class Namer:
    """Names wordings. It remembers recent answers for speed, and no answer depends on what it remembers."""

    def __init__(self, vectors: PhraseVectors | None = None) -> None:
        self._vectors = vectors or PhraseVectors()
        self._lexicon = self._vectors.lexicon
        self._built_in = [Stressor.called(name) for name in self._vectors.names]
        self._filler = frozenset(_FILLER.split())
        self._happenings = frozenset(_HAPPENINGS.split())
        self._word = lru_cache(_CACHE_SIZE)(self._read_word)
        self._is_event = lru_cache(_CACHE_SIZE)(self._fits_nothing)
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
        named: dict[str, Stressor | None] = {}
        familiar: dict[str, list[_Word]] = {}
        for wording in wordings:
            words = self._words(wording)
            if all(word.filler for word in words):
                named[wording] = None
            elif any(map(self._is_novel, words)):
                named[wording] = self._found(words)
            else:
                familiar[wording] = words
        fits = self._vectors.classify([[word.row or 0 for word in words] for words in familiar.values()])
        best, fit = fits.argmax(axis=1).tolist(), fits.max(axis=1).tolist()
        for at, (wording, words) in enumerate(familiar.items()):
            fitting = best[at] < len(self._built_in) and fit[at] >= MIN_FIT
            named[wording] = self._built_in[best[at]] if fitting else self._found(words)
        return named

    def _words(self, wording: str) -> list[_Word]:
        if len(wording) > MAX_LENGTH:
            return []
        return [self._word(word) for word in split(wording)[:MAX_WORDS]]

    def _read_word(self, word: str) -> _Word:
        spelling = self._lexicon.spell(word)
        base = self._lexicon.base(spelling)
        rows = self._lexicon.rows
        filler = spelling in self._filler or len(spelling) == 1
        return _Word(
            spelling, base, rows.get(spelling), rows.get(base, len(rows)), filler, base in self._happenings
        )

    def _is_novel(self, word: _Word) -> bool:
        return not word.filler and (word.row is None or word.rarity >= self._lexicon.familiar)

    def _fits_nothing(self, row: int) -> bool:
        return bool(self._vectors.classify([[row]])[0, -1] > 0.5)

    def _found(self, words: list[_Word]) -> Stressor:
        content = [word for word in words if not word.filler]
        subjects = [word for word in content if not word.happening] or content[:1]
        rarest = max(subjects, key=lambda word: word.rarity)
        if self._is_novel(rarest) or self._is_event(rarest.row):
            return Stressor.called(rarest.base)
        happenings = [word for word in content if word not in subjects][:1]
        kept = sorted(subjects, key=lambda word: -word.rarity)[: 2 - len(happenings)]
        key = [word.base for word in subjects if word in kept] + [word.base for word in happenings]
        return Stressor.called(" ".join(dict.fromkeys(key)))

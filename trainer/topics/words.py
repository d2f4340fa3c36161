"""The words that describe each topic, by class-based TF-IDF, and how good such descriptions are."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from math import log
from statistics import fmean
from typing import NamedTuple

_WORDS_A_TOPIC = 10
_DAMPING = 2 / 3  # BERTopic's 1 favours words that every topic has, and its 1/2 words that few posts have.
_LEAST_LIFT = 1.5  # How much more often a topic's posts must use a word than the other posts do.


class Document(NamedTuple):
    """A post's text, those of its words that may describe a topic, and who wrote it."""

    text: str
    words: tuple[str, ...]
    author: int


def shared_words(documents: Iterable[Document], floor: int) -> set[str]:
    """The words that at least `floor` authors use. Copies of a text are all its first author's."""
    texts: dict[str, Document] = {}
    for document in documents:
        texts.setdefault(document.text, document)
    uses = {(word, document.author) for document in texts.values() for word in document.words}
    return {word for word, authors in Counter(word for word, _ in uses).items() if authors >= floor}


def describe(topics: Sequence[Sequence[Document]], floor: int) -> list[list[str]]:
    """Each topic's best words, among those that `floor` of its own authors use, and others use less.

    A post counts a word once, however long it is.
    """
    counts = [Counter(word for document in topic for word in set(document.words)) for topic in topics]
    overall: Counter[str] = Counter()
    for count in counts:
        overall.update(count)
    posts, usual_size = sum(map(len, topics)), overall.total() / len(topics)
    described = []
    for topic, count in zip(topics, counts, strict=True):
        weights = {
            word: count[word] ** _DAMPING * log(1 + usual_size / overall[word])
            for word in shared_words(topic, floor)
            if count[word] * (posts - len(topic)) >= _LEAST_LIFT * (overall[word] - count[word]) * len(topic)
        }
        described.append(_without_plurals(sorted(weights, key=lambda word: (-weights[word], word))))
    return described


def coherence(topics: Iterable[Sequence[str]], posts: Sequence[Collection[str]]) -> float:
    """The mean NPMI of a topic's pairs of words: -1 if they never share a post, and 1 if they always do."""
    places = defaultdict(set)
    for place, words in enumerate(posts):
        for word in words:
            places[word].add(place)

    def npmi(first: str, second: str) -> float:
        both = len(places[first] & places[second]) / len(posts)
        if both in (0, 1):
            return 2 * both - 1
        return log(both * len(posts) ** 2 / (len(places[first]) * len(places[second]))) / -log(both)

    return fmean(fmean(npmi(*pair) for pair in combinations(words, 2)) for words in topics if len(words) > 1)


def diversity(topics: Iterable[Sequence[str]]) -> float:
    """The share of all the topics' words that are distinct."""
    words = [word for topic in topics for word in topic]
    return len(set(words)) / len(words)


def _without_plurals(ranked: Iterable[str]) -> list[str]:
    """The first words, less those that only add or drop an s."""
    chosen: dict[str, str] = {}
    for word in ranked:
        chosen.setdefault(word.removesuffix("s"), word)
    return list(chosen.values())[:_WORDS_A_TOPIC]

"""What the phrase vectors learn from: labelled wordings, a lexicon and unlabelled posts."""

import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer

from modelserver.lexicon import Lexicon, slips, split
from trainer import corpus
from trainer.labelled import zstd
from trainer.phrase_wordings import read_written

CUT_OFF = "2020"
STREAMS = ("reddit_mh_posts", "reddit_eatingdisorders", "tweets_mh")
FAMILIAR_AUTHORS = 8
"""A word is familiar once this many people have used it. Rarer words are left free to found a stressor."""
LISTED_AUTHORS = 3
NOUN_SHARE = 0.05

Phrase = tuple[str, ...]


class Example(NamedTuple):
    """A span of a text, with the index of its name."""

    text: str
    start: int
    end: int
    name: int

    @property
    def phrase(self) -> Phrase:
        return tuple(split(self.text[self.start : self.end]))


@dataclass(frozen=True)
class Lessons:
    """Written phrases and labelled spans. The index `len(names)` stands for none of the names."""

    names: list[str]
    written: list[tuple[Phrase, int]]
    spans: list[Example]
    events: frozenset[str]
    central: frozenset[str]
    """The texts that count for more: the first labelled set, and the few from outside the streams' forums."""

    @property
    def phrases(self) -> list[tuple[Phrase, int]]:
        return self.written + [(span.phrase, span.name) for span in self.spans]

    @property
    def examples(self) -> list[Example]:
        """The spans, and each written phrase as a post by itself."""
        written = [(" ".join(phrase), name) for phrase, name in self.written if phrase]
        return self.spans + [Example(text, 0, len(text), name) for text, name in written]


def read_lessons(data: Path, rng: random.Random) -> Lessons:
    """The labelled training spans from before the cut-off, and the wordings written for this purpose."""
    written = read_written(rng)
    index = {name: position for position, name in enumerate(written.names)}
    posts = [
        (post, name == corpus.SPANS_TRAIN[0] or str(post.id).startswith(("sad-", "dreaddit-")))
        for name in corpus.training_sets(data)
        for post in corpus.labelled_set(data, name)
        if (post.time or "") < CUT_OFF
    ]
    spans = [
        Example(post.text, span.start, span.end, index.get(span.name or "", len(index)))
        for post, _ in posts
        for span in post.spans or ()
    ]
    return Lessons(
        written.names,
        [(tuple(split(wording)), index.get(name, len(index))) for wording, name in written.pairs],
        [span for span in spans if span.phrase],
        frozenset(written.events),
        frozenset(post.text for post, central in posts if central),
    )


def read_posts(data: Path) -> Iterator[tuple[str, str]]:
    """The author and text of each stream post from before the cut-off, less those held out for scoring."""
    held_out = {
        str(post.id).partition("-")[2]
        for name in (corpus.SPANS_DEV, *corpus.SPANS_TEST)
        for post in corpus.labelled_set(data, name)
    }
    for stream in STREAMS:
        with zstd.open(data / "streams" / stream / "posts.jsonl.zst", "rt", encoding="utf-8") as lines:
            for post in map(json.loads, lines):
                if post["time"] < CUT_OFF and post["id"] not in held_out:
                    yield post["author"] or post["id"], post["text"]


def build_lexicon(posts: list[tuple[str, str]], lessons: Lessons, vocabularies: list[Tokenizer]) -> Lexicon:
    """The words that several people used, that were taught, or that a pretrained vocabulary holds whole."""
    used = defaultdict(set)
    for author, text in posts:
        used[author].update(split(text))
    authors = Counter(word for words in used.values() for word in words)

    general: dict[str, int] = {}
    for vocabulary in vocabularies:
        tokens = vocabulary.get_vocab()
        whole = re.compile("Ġ([A-Za-z]+)" if "Ġthe" in tokens else "([a-z]+)")
        for token, rank in tokens.items():
            if match := whole.fullmatch(token):
                word = match[1].lower()
                general[word] = min(rank, general.get(word, rank))

    def is_slip(word: str) -> bool:
        return word not in general and any(authors[slip] > 20 * (authors[word] + 1) for slip in slips(word))

    phrases = lessons.phrases
    taught = {word for phrase, name in phrases if name < len(lessons.names) for word in phrase}
    # A word that only one labelled post holds could be someone's name.
    repeated = Counter(word for phrase, _ in phrases for word in phrase)
    attested = {word for word in repeated if authors[word] + repeated[word] >= LISTED_AUTHORS}
    attested |= {word for word, count in authors.items() if count >= LISTED_AUTHORS}
    words = sorted(
        general.keys()
        | {word for phrase, _ in lessons.written for word in phrase}
        | {word for word in attested if word.isascii() and not is_slip(word)},
        key=lambda word: (-authors[word], general.get(word, 1 << 20), word),
    )
    base = Lexicon(words, sum(authors[word] >= FAMILIAR_AUTHORS for word in words)).base
    known = {base(word) for word in words if word in taught or authors[word] >= FAMILIAR_AUTHORS}
    known -= {base(word) for word in lessons.events}
    familiar = [word for word in words if base(word) in known]
    return Lexicon(familiar + [word for word in words if base(word) not in known], len(familiar))


def find_nouns(texts: Iterable[str]) -> set[str]:
    """The words that often stand alone between a determiner and the end of their phrase."""
    text = "\n".join(texts).lower()
    uses = Counter(re.findall("[a-z]+", text))
    framed = Counter(
        re.findall(
            r"\b(?:the|an?|my|some) ([a-z]+)(?:[.,!?]| (?:is|was|are|of|and|in|to|for|on|that|i)\b)", text
        )
    )
    return {word for word, count in framed.items() if count >= NOUN_SHARE * uses[word]}


def find_verbs(texts: Iterable[str]) -> set[str]:
    """Verbs and adjectives: the words that follow a subject or an auxiliary far more than a determiner."""
    text = "\n".join(texts).lower()
    as_noun, as_verb = (
        Counter(re.findall(rf"\b(?:{cues}) (?=([a-z]+))", text))
        for cues in ("the|an?|my|your|some|any|no", "i|he|she|they|we|you|to|am|is|was|be|been|so|not|just")
    )
    return {word for word, count in as_verb.items() if count > 3 * as_noun[word]}

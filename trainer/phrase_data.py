"""What the phrase vectors learn from: labelled wordings, a lexicon and unlabelled phrases."""

import json
import random
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from backports import zstd
from tokenizers import Tokenizer

from modelserver.errors import ModelError
from modelserver.lexicon import Lexicon, slips, split
from trainer import labelled

CUT_OFF = "2020"
STREAMS = ("reddit_mh_posts", "reddit_eatingdisorders", "tweets_mh")
FAMILIAR_AUTHORS = 8
"""A word is familiar once this many people have used it. Rarer words are left free to found a stressor."""
LISTED_AUTHORS = 3

Phrase = tuple[str, ...]


@dataclass(frozen=True)
class Lessons:
    """Phrases with the index of their name. The index `len(names)` stands for none of the names."""

    names: list[str]
    examples: list[tuple[Phrase, int]]
    written_words: frozenset[str]
    events: frozenset[str]


def read_split(data: Path, name: str) -> list[labelled.Labelled]:
    """The labelled posts of one file of the stressor spans."""
    path = data / "labelled" / "stressor_spans" / f"{name}.jsonl"
    if not path.is_file():
        raise ModelError(f"{path} is missing. Give the data folder, which holds labelled/ and streams/.")
    return labelled.read(path)


def read_lessons(data: Path, rng: random.Random) -> Lessons:
    """The labelled training spans, and the wordings written for this purpose."""
    written = tomllib.loads(Path(__file__).with_name("phrase_wordings.toml").read_text(encoding="utf-8"))
    names = list(written["names"])
    other = {key: _listed(value) for key, value in written["other"].items()}
    pairs = [(wording, name) for name in names for wording in [name, name, *_listed(written["names"][name])]]
    pairs += [(wording, "") for wording in (other["wordings"] + other["events"]) * 2]
    for subject in other["subjects"]:
        pairs += [(f"{subject} {disruption}", "") for disruption in rng.sample(other["disruptions"], 5)]
    vocabulary = frozenset(word for wording, _ in pairs for word in split(wording))
    for post in read_split(data, "past_train"):
        pairs += [(post.text[span.start : span.end], span.name or "") for span in post.spans or ()]
    index = {name: position for position, name in enumerate(names)}
    examples = [(tuple(split(wording)), index.get(name, len(names))) for wording, name in pairs]
    return Lessons(
        names, [example for example in examples if example[0]], vocabulary, frozenset(other["events"])
    )


def _listed(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",")]


def read_posts(data: Path) -> Iterator[tuple[str, str]]:
    """The author and text of each stream post from before the cut-off, less those held out for scoring."""
    held_out = {
        str(post.id).partition("-")[2]
        for name in ("past_dev", "past_test")
        for post in read_split(data, name)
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

    taught = {word for phrase, name in lessons.examples if name < len(lessons.names) for word in phrase}
    # A word that only one labelled post holds could be someone's name.
    repeated = Counter(word for phrase, _ in lessons.examples for word in phrase)
    attested = {word for word in repeated if authors[word] + repeated[word] >= LISTED_AUTHORS}
    attested |= {word for word, count in authors.items() if count >= LISTED_AUTHORS}
    words = sorted(
        general.keys()
        | lessons.written_words
        | {word for word in attested if word.isascii() and not is_slip(word)},
        key=lambda word: (-authors[word], general.get(word, 1 << 20), word),
    )
    base = Lexicon(words, sum(authors[word] >= FAMILIAR_AUTHORS for word in words)).base
    known = {base(word) for word in words if word in taught or authors[word] >= FAMILIAR_AUTHORS}
    known -= {base(word) for word in lessons.events}
    familiar = [word for word in words if base(word) in known]
    return Lexicon(familiar + [word for word in words if base(word) not in known], len(familiar))


def sample_phrases(
    posts: list[tuple[str, str]], lessons: Lessons, lexicon: Lexicon, count: int, rng: random.Random
) -> list[Phrase]:
    """Runs of words from the posts that begin and end as labelled wordings do, for the teacher to label."""
    in_text: Counter[str] = Counter()
    clauses = [split(clause) for _, text in posts for clause in re.split(r"[.,;:!?()\n]", text)]
    for clause in clauses:
        in_text.update(clause)

    def affinity(position: int) -> dict[str, float]:
        """For each word, roughly the chance that one of its uses stands at that end of a span."""
        ends = Counter(phrase[position] for phrase, _ in lessons.examples)
        return {word: (ends[word] + 0.1) / (in_text[word] + 50) for word in lexicon.words[: lexicon.familiar]}

    first, last = affinity(0), affinity(-1)
    scores: dict[Phrase, float] = defaultdict(float)
    for clause in clauses:
        for start, word in enumerate(clause):
            for end in range(start + 1, min(start + 4, len(clause))):
                score = first.get(word, 0) * last.get(clause[end], 0) / (end - start)
                if score > 2e-6:
                    scores[tuple(clause[start : end + 1])] += score
    usable = (phrase for phrase in scores if all(word in lexicon.rows for word in phrase))
    return sorted(usable, key=lambda phrase: -scores[phrase] * rng.random())[:count]

"""Wiring for topics: from posts, in a file or the store, to the themes that may be shown."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from threading import Lock

import msgspec
import xxhash

from modelserver.bundle import Bundle
from modelserver.tokens import Ints
from streams.english import STOP_WORDS
from streams.errors import InputError
from streams.sources import ReadOptions
from streams.words import normal_wording, scrub
from stresswatch.extras import needing
from stresswatch.post_files import PostFiles
from trainer.topics.encoder import Encoder, shortened
from trainer.topics.fitting import Recipe, distinct, fit
from trainer.topics.model import TopicModel
from trainer.topics.opening import DEFAULT_ENCODER, open_encoder
from trainer.topics.words import Document, shared_words
from warehouse.records import Post
from warehouse.themes import STEP_NAMES, Interval, Theme, Themes, Written
from warehouse.trends import interval_start

MOST_POSTS = 200_000
_LONGEST_TEXT = 10_000  # The characters of a post that its words are taken from.
_WORD = re.compile(r"[^\d_']{3,30}")
_FEW_INTERVALS, _MOST_INTERVALS = 14, 25_000
_POSTS_AN_INTERVAL = 40
# These are never the cause of stress, so the detector skips them. They can be a topic.
_SUBJECTS = "anxiety depression panic fear stress suicidal crying hopeless worthless"
_DULL = STOP_WORDS - set(_SUBJECTS.split())


def read_posts(files: Sequence[str | Path], options: ReadOptions, *, need_time: bool = False) -> list[Post]:
    source = PostFiles(files, options, need_time=need_time)
    posts = source.undeleted(islice(source.posts(), MOST_POSTS + 1))
    if source.read > MOST_POSTS:
        raise InputError(f"This takes at most {MOST_POSTS:,} posts. Split the file, or sample it.")
    return posts


def document(text: str, author: int) -> Document:
    """A post without its handles, addresses and links."""
    text = " ".join(scrub(text[:_LONGEST_TEXT]).replace("|", " ").split())
    words = (word.removesuffix("'s") for word in normal_wording(text).split())
    kept = (w for w in words if _WORD.fullmatch(w) and w not in _DULL)
    return Document(text, tuple(dict.fromkeys(kept)), author)


def fit_topics(
    documents: Sequence[Document], encoder: Bundle, recipe: Recipe, threads: int | None
) -> tuple[TopicModel, Ints]:
    """A new model, and each post's topic in it."""
    vectors = Encoder(encoder, threads).embed([one.text for one in documents])
    model = fit(documents, vectors, recipe)
    return model, model.assign(vectors)


def suitable_step(posts: Sequence[Written]) -> int:
    """The shortest interval at which the floor would not withhold most of a course."""
    times = [post.time.timestamp() for post in posts if post.time]
    intervals = max(_FEW_INTERVALS, len(posts) / _POSTS_AN_INTERVAL)
    span = max(times) - min(times)
    return next((step for step in STEP_NAMES if span <= intervals * step), max(STEP_NAMES))


def summarise(
    model: TopicModel,
    ids: Ints,
    posts: Sequence[Written],
    documents: Sequence[Document],
    step: int,
    floor: int,
) -> Themes:
    """With a `step`, each theme has its course. With a `floor`, nothing stands on fewer of these authors."""
    members = defaultdict(list)
    for place, topic in enumerate(ids):
        members[topic].append(place)
    starts = [interval_start(int(post.time.timestamp()), step) if step and post.time else 0 for post in posts]
    intervals = range(min(starts), max(starts) + step, step) if step else range(0)
    if len(intervals) > _MOST_INTERVALS:
        raise InputError(f"These posts span {len(intervals):,} intervals. Give a longer --step.")
    themes = []
    for topic, words in enumerate(model.words):
        if floor:
            shared = shared_words([documents[place] for place in members[topic]], floor)
            words = [word for word in words if word in shared]
        authors = defaultdict(list)
        for place in members[topic]:
            authors[starts[place]].append(posts[place].author)
        course = [Interval(datetime.fromtimestamp(at, UTC), _shown(authors[at], floor)) for at in intervals]
        if words:
            themes.append(Theme(topic, words, len(members[topic]), course))
    return Themes(themes, len(posts), step)


class ThemeFinder:
    """For the console. It works on one set of posts at a time, and remembers its last few answers."""

    _REMEMBERED = 16

    def __init__(self, floor: int, threads: int | None) -> None:
        self._recipe, self._threads = Recipe(floor=floor), threads
        self._busy = Lock()
        self._found: dict[int, Themes] = {}

    def __call__(self, posts: Sequence[Written]) -> Themes:
        key = xxhash.xxh3_128_intdigest(msgspec.json.encode(posts))  # A forgotten post changes it.
        with self._busy, needing("topics"):
            if key not in self._found:
                documents = [document(post.text, post.author) for post in posts]
                count = len(distinct(documents))
                encoder = shortened(open_encoder(DEFAULT_ENCODER), count)
                model, ids = fit_topics(documents, encoder, self._recipe, self._threads)
                themes = summarise(model, ids, posts, documents, suitable_step(posts), self._recipe.floor)
                self._found = dict([*self._found.items(), (key, themes)][-self._REMEMBERED :])
            return self._found[key]


def _shown(authors: Sequence[int], floor: int) -> int | None:
    return len(authors) if not authors or len(set(authors)) >= floor else None

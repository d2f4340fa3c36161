"""The paper's 3 social attributes: how far a post's counts lie from those of its author's earlier posts."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol, Self

import numpy as np

from modelserver.bundle import Floats

NAMES = ("comments", "reposts", "likes")
EARLIER_POSTS = 50
_PRIOR_POSTS = 2  # The training set's norm weighs as much as this many of the author's posts.
_LEAST_VARIANCE = 0.01

Counts = tuple[int | None, int | None, int | None]
"""In the order of NAMES."""


class Counted(Protocol):
    """What this module needs of a post."""

    @property
    def id(self) -> str: ...
    @property
    def platform(self) -> str: ...
    @property
    def time(self) -> datetime | None: ...
    @property
    def author(self) -> str: ...
    @property
    def comments(self) -> int | None: ...
    @property
    def reposts(self) -> int | None: ...
    @property
    def likes(self) -> int | None: ...


def counts(post: Counted) -> Counts:
    return post.comments, post.reposts, post.likes


def has_past(post: Counted) -> bool:
    """Whether the post has counts, and a place among its author's other posts."""
    return bool(post.author and post.time) and any(count is not None for count in counts(post))


class Norm(NamedTuple):
    """The mean and variance of each count's logarithm in a training set. NaN for a count that it lacks."""

    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, posts: Sequence[Counts]) -> Self:
        values = np.ma.masked_invalid(_logarithms(posts))
        mean, variance = values.mean(axis=0), np.ma.maximum(values.var(axis=0), _LEAST_VARIANCE)
        return cls(mean.filled(np.nan).astype(np.float32), variance.filled(np.nan).astype(np.float32))


def attributes(own: Counts, earlier: Sequence[Counts], norm: Norm) -> Floats | None:
    """Each count's standard score, or 0 where it is missing. None if all three are.

    An author's mean and variance start at the `norm`, and move to their own as their posts add up.
    """
    past = _logarithms(earlier)
    weight = np.isfinite(past).sum(axis=0) + _PRIOR_POSTS
    mean = (np.nansum(past, axis=0) + _PRIOR_POSTS * norm.mean) / weight
    variance = (np.nansum((past - mean) ** 2, axis=0) + _PRIOR_POSTS * norm.variance) / weight
    scores = (_logarithms([own])[0] - mean) / np.sqrt(variance)
    return None if np.isnan(scores).all() else np.nan_to_num(scores).astype(np.float32)


def signed_log(values: np.ndarray) -> np.ndarray:
    """Tames a long tail on either side. Reddit's scores can be negative."""
    return np.sign(values) * np.log1p(np.abs(values))


def _logarithms(posts: Sequence[Counts]) -> np.ndarray:
    return signed_log(np.array(posts, float).reshape(-1, len(NAMES)))


class History:
    """Authors' counts in order of time, in whatever order the posts are added and however often."""

    def __init__(self, posts: Iterable[Counted] = ()) -> None:
        self._places: defaultdict[Hashable, list[tuple[datetime | None, str]]] = defaultdict(list)
        self._counts: defaultdict[Hashable, list[Counts]] = defaultdict(list)
        for post in posts:
            self.add(post)

    def add(self, post: Counted) -> None:
        if has_past(post):
            author, index = self._find(post)
            place = (post.time, post.id)
            same = slice(index, index + (self._places[author][index : index + 1] == [place]))
            self._places[author][same] = [place]
            self._counts[author][same] = [counts(post)]

    def earlier(self, post: Counted) -> list[Counts]:
        if not has_past(post):
            return []
        author, index = self._find(post)
        return self._counts[author][max(0, index - EARLIER_POSTS) : index]

    def _find(self, post: Counted) -> tuple[Hashable, int]:
        author = (post.author.casefold(), post.platform)
        return author, bisect_left(self._places[author], (post.time, post.id))

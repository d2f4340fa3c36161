"""Counts in memory, arranged so that any sum over a range of buckets is two look-ups."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

# The columns of a table of counts.
TERM, COMMUNITY, BUCKET, SHORT, MID, LONG, CUED = range(7)
EVERYWHERE = 0
"""The place that stands for all communities together. The communities follow it, from 1."""
LANGUAGES = 0xFFFFFFFF
"""The bits of a reader's id that depend only on the models for other languages."""


class Totals:
    """The authors of each place in each bucket from `origin` to `end`, and what read them.

    Two buckets' stressors are comparable if their `readers` are equal, and their phrases if `languages` are.
    """

    def __init__(self, rows: Sequence[tuple[int, int, int, int]], origin: int, end: int) -> None:
        """Each row is (community id, bucket, authors, reader id)."""
        community, bucket, authors, reader = np.array(rows, np.int64).reshape(-1, 4).T
        self.origin = origin
        self.communities = np.unique(community)
        self.authors = np.zeros((len(self.communities) + 1, end - origin))
        np.add.at(self.authors, (self.place(community), bucket - origin), authors)
        self.authors[EVERYWHERE] = self.authors[1:].sum(axis=0)
        self.readers, self.languages = np.zeros((2, end - origin), np.int64)
        for mixture, ids in ((self.readers, reader), (self.languages, reader & LANGUAGES)):
            np.bitwise_xor.at(mixture, *np.unique(np.stack([bucket - origin, ids]), axis=1))
        self._running = np.pad(self.authors.cumsum(axis=1), ((0, 0), (1, 0)))

    def place(self, community: Ints) -> Ints:
        return np.searchsorted(self.communities, community) + 1

    def sum(self, place: Ints | int, start: Ints | int, end: Ints | int) -> Floats:
        return self._running[place, end - self.origin] - self._running[place, start - self.origin]


class Series:
    """One series for each term in each place. A series' buckets have consecutive keys."""

    def __init__(self, counts: Ints, totals: Totals) -> None:
        self._origin = totals.origin
        self._places, buckets = totals.authors.shape
        self._span = buckets + 1
        self.terms, term = np.unique(counts[:, TERM], return_inverse=True)
        everywhere = term * (self._places * self._span) + counts[:, BUCKET] - self._origin
        keys = np.concatenate([everywhere, everywhere + totals.place(counts[:, COMMUNITY]) * self._span])
        order = np.argsort(keys, kind="stable")
        self._keys = keys[order]
        self._counts = counts[:, SHORT:].astype(np.int32)[order % max(len(counts), 1)]
        self._running = np.zeros((len(keys) + 1, self._counts.shape[1]), np.int64, order="F")
        self._running[1:] = self._counts
        self._running.cumsum(axis=0, out=self._running)

    def points(self, start: int, end: int) -> Ints:
        """The key just past each bucket, from `start` to `end`, in which a series has an author."""
        bucket = self.bucket(self._keys)
        wanted = (bucket >= start) & (bucket < end)
        if self._places == 2:  # A lone community is no different from everywhere.
            wanted &= self.place(self._keys) == EVERYWHERE
        keys = self._keys[wanted]
        return keys[np.diff(keys, prepend=-1) > 0] + 1

    def term(self, keys: Ints) -> Ints:
        return self.terms[keys // (self._places * self._span)]

    def place(self, keys: Ints) -> Ints:
        return keys // self._span % self._places

    def bucket(self, keys: Ints) -> Ints:
        return keys % self._span + self._origin

    def sums(self, starts: Ints, ends: Ints) -> Ints:
        """The sums of SHORT, MID, LONG and CUED between keys."""
        return (
            self._running[np.searchsorted(self._keys, ends)]
            - self._running[np.searchsorted(self._keys, starts)]
        )

    def dense(self, term: int, voices: int) -> Floats:
        """One of a term's counts, laid out like `Totals.authors`."""
        size = self._places * self._span
        index = int(np.searchsorted(self.terms, term))
        known = index < len(self.terms) and self.terms[index] == term
        low, high = np.searchsorted(self._keys, [index * size, (index + known) * size])
        counts = np.bincount(self._keys[low:high] - index * size, self._counts[low:high, voices], size)
        return counts.reshape(self._places, self._span)[:, :-1].astype(np.float64)

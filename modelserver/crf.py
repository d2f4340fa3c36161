"""CRF decoding in numpy, for many posts at once and with no padding."""

from dataclasses import dataclass

import numpy as np

from modelserver.bioes import LEGAL, LEGAL_END, LEGAL_START, tagged_ranges
from modelserver.tokens import Ints


@dataclass(frozen=True, slots=True)
class Decoded:
    """The spans of the best paths. Words are numbered through all the posts, laid end to end."""

    ranges: Ints
    """First and last word of each span, shape (spans, 2)."""
    probabilities: np.ndarray
    """For each span, the share of all paths' probability that tags exactly these words as a span."""


class Crf:
    def __init__(self, start: np.ndarray, transitions: np.ndarray, end: np.ndarray) -> None:
        """Take the scores of starting with a tag, of moving from a row's tag to a column's, and of ending."""
        self._start = np.where(LEGAL_START, start.astype(float), -np.inf)
        self._moves = np.where(LEGAL, transitions.astype(float), -np.inf)
        self._end = np.where(LEGAL_END, end.astype(float), -np.inf)

    def decode(self, emissions: np.ndarray, lengths: Ints) -> Decoded:
        """Decode posts of `lengths` words, at least one each, whose emissions lie end to end."""
        firsts = np.cumsum(lengths) - lengths
        scores = emissions.astype(float)
        scores[firsts] += self._start
        scores[firsts + lengths - 1] += self._end

        # Reorder so that step t is one slice: the t-th word of every post that has one, longest post first.
        # The posts still running at a step are then the first rows of the step before.
        position = np.arange(len(scores)) - np.repeat(firsts, lengths)
        order = np.lexsort((-np.repeat(lengths, lengths), position))
        restore = np.empty_like(order)
        restore[order] = np.arange(len(order))
        edges = [0, *np.cumsum(np.bincount(position)).tolist()]
        steps = [
            (slice(before, before + end - start), slice(start, end))
            for before, start, end in zip(edges, edges[1:], edges[2:], strict=False)
        ]

        tags = self._best_tags(scores[order], steps)[restore]
        weights = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -200))
        forward, backward, totals = (a[restore] for a in self._forward_backward(weights[order], steps))

        ranges = tagged_ranges(tags)
        first, last = ranges.T
        # The log of what each word adds to the best path's probability, given the word before it.
        moves = np.where(position > 0, self._moves[np.roll(tags, 1), tags], 0)
        gained = np.cumsum(moves + np.log(weights[np.arange(len(tags)), tags] / totals))
        inner = np.exp(gained[last] - gained[first])
        return Decoded(ranges, forward[first, tags[first]] * inner * backward[last, tags[last]])

    def _best_tags(self, best: np.ndarray, steps: list[tuple[slice, slice]]) -> Ints:
        """Viterbi. `best` comes as the scores, and is turned into those of the best path to each tag."""
        for before, now in steps:
            best[now] += (best[before, :, None] + self._moves).max(axis=1)
        tags = best.argmax(axis=1)  # Right for each post's last word; the others follow from it.
        into = self._moves.T
        for before, now in reversed(steps):
            tags[before] = (best[before] + into[tags[now]]).argmax(axis=1)
        return tags

    def _forward_backward(
        self, weights: np.ndarray, steps: list[tuple[slice, slice]]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Both passes, divided at each word by the forward total so that long posts cannot overflow."""
        moves = np.exp(self._moves)
        totals = weights.sum(axis=1, keepdims=True)
        forward = weights / totals
        for before, now in steps:
            reached = (forward[before] @ moves) * weights[now]
            totals[now] = reached.sum(axis=1, keepdims=True)
            forward[now] = reached / totals[now]
        backward = np.ones_like(weights)
        scaled = weights / totals
        for before, now in reversed(steps):
            backward[before] = (backward[now] * scaled[now]) @ moves.T
        return forward, backward, totals[:, 0]

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelserver.bioes import LEGAL, LEGAL_END, LEGAL_START, tagged_ranges
from modelserver.crf import Crf


def enumerated(emissions, start, moves, end):
    """The best path's spans and their probabilities, from every legal path."""
    paths = np.array(list(product(range(5), repeat=len(emissions))))
    paths = paths[
        LEGAL_START[paths[:, 0]] & LEGAL[paths[:, :-1], paths[:, 1:]].all(1) & LEGAL_END[paths[:, -1]]
    ]
    scores = start[paths[:, 0]] + moves[paths[:, :-1], paths[:, 1:]].sum(1) + end[paths[:, -1]]
    weights = np.exp(scores + emissions[np.arange(len(emissions)), paths].sum(1))
    best = paths[weights.argmax()]
    return [
        (first, last, weights[(paths == best)[:, first : last + 1].all(1)].sum() / weights.sum())
        for first, last in tagged_ranges(best)
    ]


@given(lengths=st.lists(st.integers(1, 5), min_size=1, max_size=5), seed=st.integers(0, 999))
def test_spans_and_probabilities_equal_brute_force(lengths, seed):
    random = np.random.default_rng(seed)
    scores = random.normal(size=5), random.normal(size=(5, 5)), random.normal(size=5)
    posts = [random.normal(0, 2, (length, 5)) for length in lengths]
    decoded = Crf(*scores).decode(np.concatenate(posts), np.array(lengths))
    expected = [
        (first + offset, last + offset, probability)
        for post, offset in zip(posts, np.cumsum([0, *lengths]), strict=False)
        for first, last, probability in enumerated(post, *scores)
    ]
    assert decoded.ranges.tolist() == [[first, last] for first, last, _ in expected]
    assert decoded.probabilities.tolist() == pytest.approx([probability for *_, probability in expected])


def test_emissions_that_insist_on_an_illegal_path_give_a_legal_one():
    only_inside = np.tile([0, 0, 5000, 0, 0], (3, 1))
    decoded = Crf(np.zeros(5), np.zeros((5, 5)), np.zeros(5)).decode(only_inside, np.array([3]))
    assert decoded.ranges.tolist() == [[0, 2]]
    assert decoded.probabilities.tolist() == pytest.approx([1])

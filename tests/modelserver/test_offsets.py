"""Words, windows and tags keep exact offsets, with every kind of tokenizer."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelserver import bioes
from modelserver.tokens import Splitter


def found(tagger, text):
    (reading,) = tagger.tag([text])
    assert all(text[span.start : span.end] == span.text for span in reading.spans)
    return [(span.start, span.text) for span in reading.spans]


@pytest.mark.parametrize(
    "before",
    [
        "",
        " ",
        "\n",
        "so\n\n",
        "😭",
        "👩‍👩‍👧 ",
        "<mask> ",
        "<mask>",
        "</s><s> ",
        "İ ﬁ e\u0301 ",
        "\0 ",
        "\ud83d ",
        "(",
    ],
    ids=ascii,
)
def test_a_span_slices_its_exact_words(keyword_tagger, before):
    assert found(keyword_tagger, f"{before}rent, again") == [(len(before), "rent")]


def test_an_emoji_does_not_hide_the_word_that_it_touches(keyword_tagger):
    assert found(keyword_tagger, "rent😭😭 rent👍🏽") == [(0, "rent"), (7, "rent")]


def test_a_span_is_whole_words(keyword_tagger):
    assert found(keyword_tagger, "rentrent and rent") == [(0, "rentrent"), (13, "rent")]


def test_stressors_across_every_window_edge_and_at_the_end_are_found_once_and_whole(keyword_tagger):
    for place in range(90, 220):  # More than a window's worth of places.
        text = "so " * place + "credit card debt" + " so" * (2000 if place % 20 == 0 else 200) + " rent"
        assert found(keyword_tagger, text) == [(3 * place, "credit card debt"), (len(text) - 4, "rent")]


def test_the_longest_post_is_read_to_its_end_in_linear_memory(keyword_tagger):
    sentence = "I can't pay my rent this month. "
    peaks = []
    for repeats in (312, 3125):
        tracemalloc.start()
        (reading,) = keyword_tagger.tag([sentence * repeats])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert [span.start for span in reading.spans] == list(range(15, repeats * 32, 32))
        assert all(0.9 < span.score <= 1 for span in reading.spans)
    assert peaks[1] < 12 * peaks[0]


@pytest.mark.parametrize("sign", ["a", "!", "😭", " ", "\u0301", "a\u0301", "1 "], ids=ascii)
def test_a_long_run_of_one_sign_is_read(keyword_tagger, sign):
    text = sign * 20_000 + " rent"
    assert found(keyword_tagger, text) == [(len(text) - 4, "rent")]


@pytest.fixture(scope="module")
def tokenizer(fast_bundle):
    return fast_bundle.splitter().tokenizer


@given(words=st.integers(1, 300), window=st.integers(8, 40), overlap=st.integers(0, 5))
def test_windows_keep_every_token_once_and_with_context(tokenizer, words, window, overlap):
    text = " ".join(map(str, range(words)))
    (post,) = Splitter(tokenizer, window, overlap).encode([text])
    kept = np.concatenate([each.ids[each.keep] for each in post.windows])
    assert kept.tolist() == tokenizer.encode(text, add_special_tokens=False).ids
    assert max(len(each.ids) for each in post.windows) <= window
    assert all(each.keep.start - 1 == overlap // 2 for each in post.windows[1:])


@given(lengths=st.lists(st.integers(1, 60), min_size=1), overlap=st.integers(0, 5))
def test_windows_end_with_sentences_where_those_are_short(tokenizer, lengths, overlap):
    text = " ".join("rent " * (length - 1) + "due." for length in lengths)
    (post,) = Splitter(tokenizer, 32, overlap).encode([text])
    kept = np.concatenate([each.ids[each.keep] for each in post.windows])
    assert kept.tolist() == tokenizer.encode(text, add_special_tokens=False).ids
    assert max(len(each.ids) for each in post.windows) <= 32
    if max(lengths) < 20:
        assert {each.ids[-2] for each in post.windows} == {tokenizer.token_to_id(".")}
        assert sum(len(each.ids) - 2 for each in post.windows) == len(kept)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 3))))
def test_spans_survive_tags_even_side_by_side(gaps_and_lengths):
    spans, count = [], 0
    for gap, length in gaps_and_lengths:
        count += gap + length
        spans.append((4 * (count - length), 4 * count - 1))
    words = np.array([(4 * word, 4 * word + 3) for word in range(count + 1)])
    tags = bioes.to_tags(words, spans)
    assert bioes.to_spans(words, tags) == spans
    assert bioes.LEGAL_START[tags[0]] and bioes.LEGAL[tags[:-1], tags[1:]].all() and bioes.LEGAL_END[tags[-1]]


def test_labels_grow_to_words_join_where_they_overlap_and_vanish_in_spaces():
    words = np.array([(0, 3), (4, 7), (8, 11), (12, 15)])
    assert bioes.to_spans(words, bioes.to_tags(words, [(1, 5), (6, 9), (11, 12)])) == [(0, 11)]

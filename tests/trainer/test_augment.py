from hypothesis import given
from hypothesis import strategies as st

from trainer.augment import Augmenter
from trainer.labelled import Labelled, Mention

POST = Labelled(
    "😭 I hate my boss, and I got laid off from the bakery.",
    spans=(Mention(12, 16, "work"), Mention(28, 36, "work")),
    stress=True,
)


@given(st.integers(0, 10_000))
def test_labels_follow_swapped_words(seed):
    varied = Augmenter([POST], seed).vary(POST)

    first, second = varied.spans
    text = varied.text.lower()
    assert (text[: first.start], text[first.end : second.start]) == ("😭 i hate my ", ", and i got ")
    assert text[second.start : second.end] == "laid off"
    assert varied.stress is None


def test_unknown_words_are_stressors_in_some_posts_and_harmless_in_others():
    augmenter = Augmenter([POST], 0)
    posts = [augmenter.vary(POST) for _ in range(50)]
    assert sum("boss" not in post.text.lower() for post in posts) > 5
    assert sum("bakery" not in post.text.lower() for post in posts) > 5


@given(st.integers(0, 10_000))
def test_a_synthetic_span_is_one_whole_word(seed):
    post = Augmenter([POST], seed).synthetic()
    padded = f" {post.text} "
    assert all(
        post.text[span.start : span.end].isalpha()
        and not (padded[span.start] + padded[span.end + 1]).isalpha()
        for span in post.spans
    )

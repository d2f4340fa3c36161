"""Whatever the order, the pieces or the repeats, the views are those of one run."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from tests.support import NOW, START, ListTagger, calm, complaints, feed, in_order, post, views
from warehouse.store import Store

TAGGER = ListTagger("zorblat")
_chooser = random.Random(1)
STREAM = [
    replace(
        one,
        author=f"regular-{_chooser.randrange(400)}",
        time=one.time + timedelta(hours=_chooser.random() * 24),
    )
    for one in in_order(
        calm(70, 12),
        calm(70, 6, seed=1, community="town"),
        complaints("the zorblat", range(55, 65), 2),
        complaints("being laid off", [35, 36], 12),
    )
]
STREAM.sort(key=lambda one: one.time)
THIRD = len(STREAM) // 3


@pytest.fixture(scope="module")
def once(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("once")) as store:
        feed(store, STREAM, TAGGER)
        found = views(store)
    assert len(found["posts"]) == len(STREAM)
    assert len(found["alerts"]) == 2
    return found


RUNS = {
    "twice": [STREAM, STREAM],
    "overlapping pieces": [STREAM[: 2 * THIRD], STREAM[THIRD : -THIRD // 2], STREAM[2 * THIRD :]],
    "later piece first": [STREAM[THIRD:], STREAM[: 2 * THIRD]],
    "newest first": [STREAM[::-1]],
    "shuffled with repeats": [random.Random(2).sample(STREAM * 2, 2 * len(STREAM))],
    "community by community": [[one for one in STREAM if one.community == c] for c in ("campus", "town")],
}


@pytest.mark.parametrize("runs", RUNS)
def test_the_views_are_those_of_one_run(once, store, runs):
    for number, records in enumerate(RUNS[runs]):
        feed(store, records, TAGGER, batch=170 + 60 * number, ticks=True)
    assert views(store) == once


def test_rows_that_no_merge_has_replaced_count_once(once, store):
    """Trap: an aggregate counts replayed rows that the source table would later drop."""
    for table in ("post_readings", "post_texts", "post_keys"):
        store.execute(f"SYSTEM STOP MERGES {table}")
    feed(store, STREAM, ListTagger("zorblat", model_id="earlier"), batch=500)
    feed(store, STREAM, TAGGER, batch=333)
    assert store.column("SELECT count() FROM post_readings")[0] >= 2 * len(STREAM)
    assert views(store) == once


def test_a_replay_after_the_text_has_expired_changes_nothing(once, store):
    feed(store, STREAM, TAGGER)
    tally = feed(store, STREAM, TAGGER, now=NOW + timedelta(days=31))
    assert tally.unchanged == len(STREAM)
    assert store.column("SELECT count() FROM post_texts") == [0]
    assert views(store) == once


def test_a_stored_post_is_not_tagged_again(store):
    tagger = ListTagger()
    feed(store, STREAM[:50], tagger)
    feed(store, STREAM[:80], tagger)
    assert tagger.calls == 80


def test_an_edit_replaces_the_post_even_at_another_time(store):
    first = post(0, "I dread paying rent")
    feed(store, [first])
    tally = feed(store, [replace(first, text="I dread my boss", time=START + timedelta(days=3))])
    assert (tally.stored, tally.replaced) == (0, 1)
    assert store.rows("SELECT toString(day), posts FROM stressors_daily") == [("2021-01-07", 1)]
    assert store.column("SELECT sum(authors) FROM total_counts") == [1]
    assert store.column("SELECT count() FROM posts") == [1]


def test_equal_ids_on_two_platforms_are_two_posts(store):
    one = post(0, "I dread paying rent")
    feed(store, [replace(one, platform="reddit"), replace(one, platform="mastodon")])
    assert store.column("SELECT count() FROM posts") == [2]


def test_a_post_with_no_author_is_its_own_author(store):
    feed(store, complaints("rent", [0], 4, author="") + complaints("rent", [0], 4, author="same", seed=1))
    assert store.rows("SELECT posts, authors FROM stressors_daily WHERE stressor = 'rent'") == [(8, 5)]


def test_one_batch_may_span_fifteen_years(store):
    """Trap: an insert may touch only a hundred partitions."""
    months = [datetime(2005 + n // 12, n % 12 + 1, 1, tzinfo=UTC) for n in range(180)]
    feed(
        store,
        [
            replace(post(0, f"I dread paying rent, month {chr(0x4E00 + n)}"), time=t)
            for n, t in enumerate(months)
        ],
    )
    assert store.column("SELECT time FROM posts ORDER BY time") == months

"""The counts behind the panels, against the same counts made by hand."""

import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from msgspec.structs import replace

from modelserver.readings import Reading
from streams.editing import split_off
from tests.support import NOW, START, ListTagger, feed, post
from warehouse import erasure, trends
from warehouse.catalogue import Catalogue
from warehouse.counts import DAY
from warehouse.posts import key

NAMES = {"rent": "rent", "my debt": "debt", "finals": "exams", "the midterm": "exams"}


def invented(count, seed):
    chooser = random.Random(seed)
    return [
        post(
            chooser.uniform(0, 10),
            "Worried about " + " and ".join(chooser.choices([*NAMES], k=chooser.randint(0, 3))),
            f"author-{chooser.randrange(12)}",
            chooser.choice(["campus", "town", ""]),
            is_repost=chooser.random() < 0.1,
        )
        for _ in range(count)
    ]


def by_hand(posts, names):
    cells = defaultdict(list)
    for one in (one for one in posts if not one.is_repost):
        named = {name for wording, name in names.items() if wording in one.text}
        for step in trends.STEPS:
            start = START + (one.time - START) // timedelta(seconds=step) * timedelta(seconds=step)
            for community in (one.community, "*"):
                for what in ("posts", *named):
                    cells[step, start, community, what].append(one.author)
    return {cell: (len(authors), len(set(authors))) for cell, authors in cells.items()}


def counted(store):
    trends.refresh(store, 3)
    rows = store.rows(
        "SELECT step, time, community, stressor, posts, authors FROM stressor_trends UNION ALL"
        " SELECT step, time, community, measure, posts, authors FROM trends"
        " WHERE measure = 'posts' AND category = '*'"
    )
    assert len({row[:4] for row in rows}) == len(rows)
    return {row[:4]: row[4:] for row in rows}


def test_counts_follow_replays_edits_forgetting_merges_and_splits(store, monkeypatch):
    monkeypatch.setattr(trends, "POSTS_AT_ONCE", 700)
    store.execute("SYSTEM STOP MERGES trend_counts")
    posts = invented(120, seed=0)
    feed(store, posts[:70], batch=40)
    assert counted(store) == by_hand(posts[:70], NAMES)

    moved = zip(posts[:15], invented(15, seed=1), strict=True)
    posts[:15] = [replace(old, text=new.text, time=new.time, community=new.community) for old, new in moved]
    feed(store, posts[::-1])
    assert counted(store) == by_hand(posts, NAMES)

    erasure.forget_author(store, "author-3", NOW.date())
    erasure.forget_posts(store, [key(one) for one in posts[-5:]], NOW.date())
    erasure.purge(store)
    posts = [one for one in posts[:-5] if one.author != "author-3"]
    assert counted(store) == by_hand(posts, NAMES)

    catalogue = Catalogue(store)
    catalogue.merge(catalogue.find("debt"), catalogue.find("rent"))
    assert counted(store) == by_hand(posts, NAMES | {"my debt": "rent"})

    split_off(Catalogue(store), [], "debt")
    split_off(Catalogue(store), ["the midterm"], "midterms")
    assert counted(store) == by_hand(posts, NAMES | {"the midterm": "midterms"})


def test_counts_outlive_the_authors_and_never_overstate_them(store):
    posts = [post(0, "Worried about rent", author) for author in "aabc"]
    posts += [post(0, "Worried about my debt", author) for author in "def"]
    feed(store, posts)
    before = counted(store)
    erasure.expire(store, NOW.date() + timedelta(days=31))

    catalogue = Catalogue(store)
    catalogue.merge(catalogue.find("rent"), catalogue.find("exams"))
    assert counted(store)[DAY, START, "*", "exams"] == (4, 3)
    split_off(Catalogue(store), [], "rent")
    assert counted(store) == before

    erasure.forget_posts(store, [key(posts[3])], NOW.date() + timedelta(days=31))
    after = counted(store)
    assert after[DAY, START, "*", "rent"] == (3, 2)
    assert after[DAY, START, "*", "debt"] == (3, 3)


def test_a_stressor_that_enters_the_catalogue_brings_its_history(store):
    posts = [post(day, "Worried about zorblat") for day in (0, 1, 20)]
    feed(store, posts[:2])
    assert counted(store) == by_hand(posts[:2], {})
    feed(store, posts[2:])
    assert counted(store) == by_hand(posts, {"zorblat": "zorblat"})
    erasure.forget_posts(store, [key(posts[0])], NOW.date())
    assert counted(store) == by_hand(posts[1:], {"zorblat": "zorblat"})


def test_a_wording_under_the_floor_is_not_stored(store):
    posts = [post(day, "Worried about finals") for day in range(3)]
    feed(store, posts + [post(day, "Worried about the midterm", "one") for day in range(5)])
    trends.refresh(store, 3)
    assert set(store.column("SELECT wording FROM trend_counts")) == {"", "finals"}


def test_a_refresh_with_nothing_to_count_does_not_take_the_lock(store):
    feed(store, [post(0, "Worried about rent")])
    with ThreadPoolExecutor(1) as pool, store.writing():
        assert pool.submit(trends.refresh, store, 3).result(30) is None


def test_a_sparing_refresh_rests_and_then_catches_up(store, monkeypatch):
    monkeypatch.setattr(trends, "SPARING_SHARE", 1e-9)
    posts = [post(0, "Worried about rent") for _ in range(4)]
    feed(store, posts)
    for one in posts[:2]:
        erasure.forget_posts(store, [key(one)], NOW.date())
        trends.refresh(store, 3, sparing=True)
        assert set(store.column("SELECT posts FROM stressor_trends")) == {3}
    assert counted(store) == by_hand(posts[2:], NAMES)


def test_spans_without_a_stress_reading_are_not_a_share_of_the_scored_posts(store):
    class SpansOnly(ListTagger):
        def tag(self, texts):
            return [Reading(reading.spans) for reading in super().tag(texts)]

    feed(store, [post(0, "Worried about rent")])
    feed(store, [post(0, "Worried about finals")], SpansOnly())
    sql = f"SELECT measure, posts FROM trends WHERE step = {DAY} AND community = '*' AND category = '*'"
    counts = dict(store.rows(sql))
    assert (counts["posts"], counts["scored"], counts["tagged"]) == (2, 1, 1)

from datetime import timedelta

import pytest

from tests.support import NOW, calm, complaints, feed, in_order, post, raised
from warehouse import erasure
from warehouse.records import Deletion, Reject
from warehouse.store import Store

# Nothing in it repeats, so compression leaves it as it is and a search of the files can find it.
SECRET = "qZ7vK2xW9jB4mP8sT1"


def on_disk(folder, text):
    return any(text.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def run(folder, records, then=None, **options):
    with Store(folder) as store:
        tally = feed(store, records, **options)
        if then:
            then(store)
            erasure.purge(store)
        return tally


def test_a_forgotten_author_is_gone_from_the_disk_and_stays_gone(tmp_path):
    theirs = post(1, f"{SECRET} I dread paying rent", author="Marlowe")
    broken = Reject("posts.jsonl", 9, "no time", f'{{"author": "Marlowe", "text": "{SECRET}"}}')
    records = [*calm(3), theirs, broken]
    run(tmp_path, records, clinical=True)
    assert on_disk(tmp_path, SECRET)
    run(tmp_path, [], lambda store: erasure.forget_author(store, "marlowe", NOW.date()))
    assert not on_disk(tmp_path, SECRET)

    tally = run(tmp_path, [*records, post(2, f"{SECRET} again", author="Marlowe")], clinical=True)
    assert tally.forgotten == 2
    assert not on_disk(tmp_path, SECRET)
    with Store(tmp_path) as store:
        for table in ("posts", "post_texts FINAL", "post_clinical FINAL"):
            assert store.column(f"SELECT count() FROM {table}") == [60]
        assert store.rows("SELECT line, reason FROM rejects") == [(9, "no time")]


@pytest.mark.parametrize("deletion_first", [False, True])
def test_a_deleted_post_stays_deleted(tmp_path, deletion_first):
    gone = post(1, f"{SECRET} I dread paying rent")
    runs = [[gone], [Deletion(gone.id)]]
    for records in [*(runs[::-1] if deletion_first else runs), [gone]]:
        run(tmp_path, records)
    assert not on_disk(tmp_path, SECRET)
    with Store(tmp_path) as store:
        for table in ("posts", "mentions", "stressors_daily", "phrase_counts"):
            assert store.column(f"SELECT count() FROM {table}") == [0]


def test_a_post_forgotten_before_it_is_read_is_refused_on_any_platform(store):
    gone = post(0, "I dread paying rent", platform="reddit")
    erasure.forget_posts(store, [(gone.id, erasure.platform_of(store, gone.id))], NOW.date())
    assert feed(store, [gone]).forgotten == 1


def test_text_leaves_the_disk_thirty_days_after_it_was_read(tmp_path):
    run(
        tmp_path, [post(0, f"{SECRET} I dread paying rent"), Reject("-", 1, "no time", SECRET)], clinical=True
    )
    run(tmp_path, [], now=NOW + timedelta(days=29))
    assert on_disk(tmp_path, SECRET)
    run(tmp_path, [], now=NOW + timedelta(days=30))
    assert not on_disk(tmp_path, SECRET)
    with Store(tmp_path) as store:
        assert store.rows("SELECT stressor, posts, authors FROM stressors_daily") == [("rent", 1, 1)]
        assert store.column("SELECT count() FROM post_clinical") == [0]


def test_detection_keeps_its_memory_when_the_text_has_expired(store):
    feed(store, in_order(calm(60), complaints("the quenfy", range(60), 3)))
    later = in_order(
        calm(range(60, 66), seed=1),
        complaints("the quenfy", range(60, 66), 3, seed=1),
        complaints("the zorblat", range(62, 65), 3),
    )
    feed(store, [], now=NOW + timedelta(days=40))
    feed(store, later, now=NOW + timedelta(days=40))
    assert [alert[:2] for alert in raised(store)] == [("new", "zorblat")]


def test_authors_are_stored_only_as_hashes_under_the_stores_own_key(tmp_path):
    hashes = []
    for folder in (tmp_path / "a", tmp_path / "b"):
        run(folder, [post(0, "I dread paying rent", author=SECRET)])
        assert not on_disk(folder, SECRET)
        with Store(folder) as store:
            hashes += store.column("SELECT author FROM post_texts")
        assert (folder / "store" / "author.key").stat().st_mode & 0o077 == 0
    assert hashes[0] != hashes[1]


def test_clinical_readings_are_off_by_default_and_shown_only_for_eleven_authors(store):
    feed(store, calm(1, 30))
    assert store.column("SELECT count() FROM post_clinical") == [0]
    feed(store, calm([1], 11, community="large") + calm([1], 10, community="small"), clinical=True)
    assert store.rows("SELECT community, authors, depression, mild FROM clinical_weekly") == [
        ("large", 11, 1, 1)
    ]


def test_a_platform_is_found_in_any_case_and_past_a_tombstone_that_matched_nothing(store):
    kept = post(0, "I dread paying rent", platform="reddit")
    feed(store, [kept])
    assert erasure.forget_posts(store, [(kept.id, "redit")], NOW.date()) == 0
    assert erasure.platform_of(store, kept.id) == erasure.platform_of(store, kept.id, "Reddit") == "reddit"

from datetime import UTC, datetime, timedelta

import pytest

from warehouse import alerts, erasure, labels, posts, training
from warehouse.errors import StoreError
from warehouse.labels import Label, Mark, Queued
from warehouse.records import Alert, Post, Tagged

NOW = datetime.now(UTC).replace(microsecond=0)
TODAY = NOW.date()
SPAN = (Mark(4, 9, "", "other"),)


def text(number):
    return f"The flood scares me 😟 ({number})"


def write(store, *written):
    posts.write(store, [Tagged(post, "model") for post in written], "reader", TODAY)


@pytest.fixture
def queued(store):
    """Twenty posts in the queue of the alert "a", the last of them first."""
    stored = [Post(str(n), text(n), NOW - timedelta(hours=n), "site", author=f"user{n}") for n in range(20)]
    write(store, *stored)
    fields = {"phrases": [], "community": "", "authors": 20, "expected": 0.1, "stressor_id": 1, "live": False}
    fields |= {"time": NOW, "first_seen": NOW, "category": "other", "window_hours": 24}
    alerts.save(store, [Alert(id="a", kind="new", stressor="flood", **fields)], [])
    entries = [Label(post.text, SPAN, post.id, post.platform, post.time, "a") for post in reversed(stored)]
    labels.enqueue(store, [Queued(label, TODAY + posts.RETENTION) for label in entries], 0)
    return entries


def test_the_queue_gives_posts_in_order_until_they_are_labelled_skipped_or_edited(store, queued):
    assert labels.waiting(store) == queued
    labels.save(store, queued[:1], "console", NOW)
    labels.skip(store, queued[1].id)
    write(store, Post(queued[2].post, "Edited", queued[2].time, "site"))
    assert labels.waiting(store, "a") == queued[3:]
    assert store.rows("SELECT queued, labelled, skipped FROM label_queue") == [(20, 1, 1)]
    alerts.decide(store, "a", "dismissed")
    assert labels.waiting(store) == []


def test_a_bare_text_finds_its_post_and_alert(store, queued):
    labels.save(store, [Label(entry.text, SPAN) for entry in queued], "import", NOW)
    found = [(x.post, x.platform, x.time, x.alert) for x in labels.list_labels(store)]
    assert found == [(x.post, "site", x.time, "a") for x in queued]


def test_saving_again_changes_nothing_and_a_correction_stays_on_its_side_of_the_split(store, queued):
    assert labels.save(store, queued[:6], "import", NOW) == (6, 0, 0, 0)
    first = labels.list_labels(store)
    assert [label.held_out for label in first] == [False, False, True] * 2
    assert labels.save(store, queued[:6], "import", NOW) == (0, 6, 0, 0)
    assert labels.list_labels(store) == first
    labels.save(store, [Label(queued[2].text, ())], "console", NOW)
    corrected = labels.list_labels(store)[-1]
    assert (corrected.id, corrected.spans, corrected.held_out) == (queued[2].id, (), True)


def test_enough_labels_ask_for_training_once(store, queued):
    labels.save(store, queued[: labels.ENOUGH - 1], "console", NOW)
    assert training.pending(store) == []
    for label in queued[labels.ENOUGH - 1 : labels.ENOUGH + 1]:
        labels.save(store, [label], "console", NOW)
    assert [(request.reason, request.alert) for request in training.pending(store)] == [("alert", "a")]


@pytest.mark.parametrize("spans", [[(4, 99)], [(-1, 3)], [(5, 5)], [(3, 4)], [(0, 9), (4, 16)]])
def test_one_bad_span_saves_nothing(store, spans):
    bad = Label(text(1), tuple(Mark(*span) for span in spans))
    with pytest.raises(StoreError, match="span"):
        labels.save(store, [Label(text(0), SPAN), bad], "console", NOW)
    assert labels.list_labels(store) == []


def test_forgetting_reaches_labels_whose_posts_have_expired(store, queued):
    labels.save(store, [*queued[:3], Label("From a file", (), "77")], "console", NOW)
    later = TODAY + posts.RETENTION
    erasure.expire(store, later)
    assert labels.waiting(store) == []
    erasure.forget_author(store, "USER19", later)
    erasure.forget_posts(store, [("18", "site"), ("17", "elsewhere"), ("77", "site")], later)
    labels.purge(store)
    assert store.column("SELECT post FROM labelled_posts") == ["17"]


def test_a_forgotten_post_leaves_the_queue_and_cannot_be_labelled(store, queued):
    erasure.forget_author(store, "user19", TODAY)
    assert labels.waiting(store) == queued[1:]
    labels.purge(store)
    assert "19" not in store.column("SELECT post FROM queued_posts")
    assert labels.save(store, [queued[0], Label("More", (), author="user19")], "import", NOW) == (0, 0, 2, 0)


def test_removing_labels(store, queued):
    labels.save(store, queued[:2], "console", NOW)
    with pytest.raises(StoreError, match="No label has"):
        labels.remove(store, [queued[0].id, "nothing"])
    labels.remove(store, [queued[1].id])
    assert store.column("SELECT id FROM labels") == [queued[0].id]


def test_a_later_label_keeps_what_it_leaves_out_and_can_join_an_alert(store, queued):
    own, named = "The flood, and the rent", (Mark(4, 9, "flood", "other"),)
    labels.save(store, [Label(own, named)], "import", NOW)

    assert labels.save(store, [Label(own, (Mark(4, 9),))], "import", NOW) == (0, 1, 0, 0)
    assert labels.save(store, [Label(own, (Mark(4, 9),), alert="a")], "import", NOW) == (1, 0, 0, 0)
    assert labels.save(store, [Label(own, (Mark(19, 23), Mark(4, 9)))], "import", NOW) == (1, 0, 0, 1)

    assert [(x.spans, x.alert) for x in labels.list_labels(store)] == [((*named, Mark(19, 23)), "a")]

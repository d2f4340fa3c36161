from datetime import timedelta

import pytest

from streams.editing import split_off
from streams.errors import InputError
from tests.support import NOW, ListTagger, calm, complaints, feed, in_order, raised
from warehouse.catalogue import Catalogue
from warehouse.errors import StoreError
from warehouse.records import Entry

TAGGER = ListTagger("zorblat", "quenfy")
LATER = NOW + timedelta(days=40)


def authors(store):
    return dict(store.rows("SELECT stressor, sum(authors) FROM stressors_daily GROUP BY stressor"))


def test_a_founded_stressor_is_named_only_once_enough_authors_share_it(store):
    feed(store, complaints("the zorblat", [0], 3) + complaints("the quenfy", [0], 2), TAGGER)
    assert authors(store) == {"zorblat": 3, "(rare)": 2}


def test_history_follows_a_rename_a_merge_and_its_undoing(store):
    feed(store, complaints("the zorblat", [0], 3) + complaints("the quenfy", [1], 4), TAGGER)
    catalogue = Catalogue(store)
    zorblat = catalogue.find("zorblat")
    catalogue.rename(zorblat, "The <Z> thing ")
    catalogue.merge(catalogue.find("quenfy"), catalogue.find(str(zorblat.id)))
    feed(store, complaints("the quenfy", [2], 1), TAGGER)
    assert authors(store) == {"The <Z> thing": 8}
    assert store.column("SELECT DISTINCT stressor_id FROM mentions") == [zorblat.id]
    split_off(Catalogue(store), [], "quenfy")
    assert authors(store) == {"The <Z> thing": 3, "quenfy": 5}


@pytest.mark.parametrize("now", [NOW, LATER], ids=["with the text", "after expiry"])
def test_history_follows_a_split_and_so_do_later_posts(store, now):
    feed(store, complaints("finals", [0], 3) + complaints("the midterm", [0], 4))
    feed(store, [], now=now)
    assert authors(store) == {"exams": 7}
    entry = split_off(Catalogue(store), ["The Midterm"], "midterms")
    assert entry.category == "school"
    feed(store, complaints("the midterm", [1], 2), now=now)
    assert authors(store) == {"exams": 3, "midterms": 6}
    assert store.column("SELECT count() FROM mentions WHERE stressor = 'midterms'") == [
        6 if now == NOW else 2
    ]


def test_no_edit_looks_like_a_rise(store):
    feed(store, calm(60, 40))
    catalogue = Catalogue(store)
    catalogue.merge(catalogue.find("exams"), catalogue.find("debt"))
    split_off(catalogue, ["my mom"], "mothers")
    feed(store, calm(range(60, 80), 40, seed=1))
    assert raised(store) == []


def test_ids_survive_another_order_and_another_model(store):
    """Trap: a topic's number changes with each fit."""
    stream = in_order(calm(50), complaints("the zorblat", range(50), 2))
    feed(store, stream, TAGGER)
    ids = store.rows("SELECT id, name FROM catalogue ORDER BY id")
    feed(store, stream[::-1] + calm([50]), ListTagger("zorblat", model_id="refitted"))
    assert store.rows("SELECT id, name FROM catalogue ORDER BY id") == ids
    assert raised(store) == []


def test_mistakes_are_named(store):
    feed(store, calm(1))
    catalogue = Catalogue(store)
    with pytest.raises(StoreError, match="No stressor is called 'rnet'"):
        catalogue.find("rnet")
    with pytest.raises(StoreError, match="merge them"):
        catalogue.rename(catalogue.find("rent"), "Debt")
    with pytest.raises(InputError, match="No stored span is worded 'the moon'"):
        split_off(catalogue, ["the moon"], "moon")


def test_a_name_that_was_stored_with_a_space_is_found_as_it_was_written(store):
    Catalogue(store).add([entry := Entry(7, "zorblat ", "other")])
    assert Catalogue(store).find("zorblat ") == entry

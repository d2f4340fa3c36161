"""The Faust agents on in-process channels."""

import time

import pytest
from msgspec.structs import replace

from streams import agents, local, stages
from streams.errors import InputError
from streams.sources import Cursor
from tests.support import ListTagger, calm, stages_for
from warehouse.records import Reject


def stored(store):
    return store.column("SELECT count() FROM posts")[0]


def test_every_record_of_every_source_is_stored(store):
    bad = Reject("posts.jsonl", 3, "not JSON", "{")
    assert local.run([[*calm(30), bad], [*calm(5, seed=1), Cursor("feed", "17")]], stages_for(store))
    assert stored(store) == 700
    assert store.rows("SELECT * FROM rejects") == [("posts.jsonl", 3, "not JSON")]
    assert stages.saved_cursors(store) == {"feed": "17"}


def test_a_failing_tagger_ends_the_run_and_the_next_run_loses_nothing(store):
    class Failing(ListTagger):
        def tag(self, texts):
            if self.calls:
                raise MemoryError
            return super().tag(texts)

    posts = calm(60)
    with pytest.raises(MemoryError):
        local.run([posts], stages_for(store, Failing()))
    assert stored(store) < len(posts)
    local.run([posts], stages_for(store))
    assert stored(store) == len(posts)


def test_what_a_source_gave_before_it_failed_is_stored(store):
    def damaged():
        yield from calm(2)
        raise InputError("cut short")

    with pytest.raises(InputError, match="cut short"):
        local.run([damaged()], stages_for(store))
    assert stored(store) == 40


def test_endless_bad_records_stop_the_run(store, monkeypatch):
    monkeypatch.setattr(stages, "MOST_REJECTS_IN_A_ROW", 500)
    with pytest.raises(InputError, match="500 records in a row"):
        local.run([(Reject("-", line, "not JSON", "{") for line in range(10**9))], stages_for(store))


def test_the_last_version_of_a_post_wins_on_every_run(store):
    posts = calm(20)
    versions = [
        replace(posts[-1], text="I dread my boss"),
        *posts[:-1],
        replace(posts[-1], text="I dread rent"),
    ]
    for _ in range(2):
        local.run([versions], stages_for(store))
        assert store.column("SELECT stressor FROM mentions WHERE id = {id:String}", id=posts[-1].id) == [
            "rent"
        ]


def test_a_trickle_is_gathered_into_few_inserts(store):
    """Trap: frequent small inserts reach the limit on parts."""

    def trickle():
        for one in calm(5):
            time.sleep(0.01)
            yield one

    started = time.monotonic()
    local.run([trickle()], stages_for(store))
    most = (time.monotonic() - started) / agents.GATHER + 1
    assert stored(store) == 100
    assert store.column("SELECT uniqExact(written) FROM post_keys")[0] <= most

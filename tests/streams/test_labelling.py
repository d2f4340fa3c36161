from datetime import timedelta

import pytest
from msgspec.structs import replace

from modelserver.readings import Reading
from streams import labelling, rereading, synthetic
from streams.naming import Namer
from tests.support import NOW, ListTagger, calm, complaints, feed, in_order, post
from warehouse import erasure, labels
from warehouse.alerts import list_alerts


def worry(wording, chooser):
    return f"I'm so worried about {wording}. {synthetic.ordinary(chooser)}"


OUTBREAK = complaints("the grimwick", range(40, 43), 8, write=worry)
HARMLESS = complaints("the grimwick", [41], 3, write=synthetic.harmless)


def suggested(label):
    return [label.text[mark.start : mark.end] for mark in label.spans]


@pytest.fixture
def alert(store):
    feed(store, in_order(calm(44), OUTBREAK, HARMLESS), clinical=True)
    (raised,) = list_alerts(store)
    return raised


def test_a_new_alert_queues_what_the_model_missed_with_its_wording_suggested(store, alert):
    labelling.fill_queue(store, alert)
    queue = labels.waiting(store, alert.id)
    assert "grimwick" in suggested(queue[0])
    assert {label.text for label in queue} == {post.text for post in OUTBREAK + HARMLESS}
    harmless = [label for label in queue if label.post in {post.id for post in HARMLESS}]
    assert [suggested(label) for label in harmless] == [[]] * 3

    labelling.fill_queue(store, alert)
    assert labels.waiting(store) == queue
    feed(store, complaints("the grimwick", [44], 20, seed=1, write=worry))
    labelling.fill_queue(store, alert)
    assert labels.waiting(store)[: len(queue)] == queue
    assert len(labels.waiting(store)) == labelling.QUEUE

    erasure.expire(store, NOW.date() + timedelta(days=30))
    assert store.rows("SELECT * FROM queued_posts") == []


def test_forgetting_an_author_removes_their_label_and_queue_entry(store, alert):
    labelling.fill_queue(store, alert)
    (label,) = (label for label in labels.waiting(store) if label.post == OUTBREAK[0].id)
    labels.save(store, [label], "console", NOW)
    erasure.forget_author(store, OUTBREAK[0].author, NOW.date())
    erasure.purge(store)
    assert store.rows("SELECT * FROM labelled_posts") == []
    assert label.post not in store.column("SELECT post FROM queued_posts")


def test_reading_again_changes_only_the_readings_of_recent_posts(store, alert):
    def kept():
        return [
            store.rows(f"SELECT {columns} FROM {table} FINAL ORDER BY id")
            for table, columns in (
                ("post_texts", "id, time, community, author, text, expires"),
                ("post_clinical", "id, author"),
            )
        ]

    class Interrupted(ListTagger):
        def tag(self, texts):
            if not self.calls:
                feed(store, [replace(OUTBREAK[-1], text="Edited")], self.before, clinical=True)
                self.expected = kept()
            return super().tag(texts)

    tagger = Interrupted("grimwick", model_id="adapted")
    tagger.before = ListTagger()
    while rereading.reread(store, tagger, ["listed"], Namer(), NOW):
        pass
    assert kept() == tagger.expected
    spans = "SELECT model, dateDiff('day', min(time), max(time)) FROM posts GROUP BY model ORDER BY model"
    assert store.rows(spans) == [("adapted", rereading.RECENT_DAYS), ("listed", 14)]
    sql = "SELECT count() FROM post_texts FINAL WHERE has(wordings, 'grimwick')"
    assert store.column(sql) == [len(OUTBREAK + HARMLESS) - 1]


def test_a_mixed_stream_is_read_again_only_with_its_language_models(store):
    feed(store, calm(1), ListTagger(model_id="listed+swahili+chinese"))
    for model, count in (("adapted", 0), ("adapted+swahili", 0), ("adapted+chinese+swahili", 20)):
        assert rereading.reread(store, ListTagger(model_id=model), ["listed"], Namer(), NOW) == count


@pytest.mark.parametrize(("wording", "text"), [("房租", "因为房租睡不着"), ("ভাড়া", "আমার ভাড়া বাকি")])
def test_a_wording_is_suggested_in_any_script(store, alert, wording, text):
    class Stressed(ListTagger):
        def tag(self, texts):
            return [Reading(stress=0.9) for _ in texts]

    feed(store, [post(42, text)], Stressed())
    labelling.fill_queue(store, replace(alert, phrases=[wording]))
    assert [suggested(label) for label in labels.waiting(store) if label.text == text] == [[wording]]

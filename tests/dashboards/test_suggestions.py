import httpx

from streams import labelling
from tests.support import calm, complaints, feed, in_order
from warehouse import labels
from warehouse.alerts import list_alerts
from warehouse.labels import Mark


def test_the_console_says_whose_suggestion_it_shows_and_stores_what_the_person_saves(
    store, serving, tmp_path
):
    feed(store, in_order(calm(25), complaints("zorblat", range(20, 24), 6)))
    labelling.fill_queue(store, list_alerts(store)[0])
    labels.suggest(store, labels.waiting(store)[0].id, [Mark(0, 1)], "some-model")
    with serving("serve", "--data", tmp_path / "data", "--no-trainer") as address:
        first, second, *_ = httpx.get(f"{address}/api/labels/waiting").json()
        assert (first["suggested_by"], first["spans"]) == ("some-model", [{"start": 0, "end": 1}])
        assert second["suggested_by"] == ""
        httpx.put(f"{address}/api/labels/{first['id']}", json={"spans": []}).raise_for_status()
    assert [(one.spans, one.source) for one in labels.list_labels(store)] == [((), "console, model-assisted")]

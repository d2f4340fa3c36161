import re
from typing import get_args, get_type_hints

import pytest
from prometheus_client import generate_latest

from modelserver.readings import Reading, Span
from streams import local
from tests.support import NOW, calm, feed, post, stages_for
from warehouse import metrics, training
from warehouse.records import Reject


class FirstWordTagger:
    model_id = "first"

    def __init__(self, category="other"):
        self.category = category

    def tag(self, texts):
        return [Reading((Span(0, text.index(" "), text.split()[0], self.category, 0.9),)) for text in texts]


def page(stages):
    return generate_latest(stages.meter.registry).decode()


def test_the_number_of_series_is_fixed(store):
    """Trap: open-ended label values."""
    tagger = FirstWordTagger()
    stages, sizes = stages_for(store, tagger), []
    for numbers in (range(1), range(1, 10_001)):
        words = ("".join(chr(ord("b") + int(digit)) for digit in str(number)) for number in numbers)
        batch = stages.admit([post(0, f"zq{word} worries me", community=word) for word in words])
        stages.store(batch, stages.tag(batch))
        sizes.append(len(page(stages).splitlines()))
        tagger.model_id = "second"
    assert store.column("SELECT uniqExact(author, wordings) FROM post_texts") == [10_001]
    assert sizes[0] == sizes[1]
    assert {metric.name for metric in metrics.METRICS} <= set(re.findall(r"# TYPE (\w+)", page(stages)))


def test_a_run_leaves_its_statistics_in_the_store(store):
    local.run([[*calm(3), Reject("-", 1, "not JSON", "{")]], stages_for(store))
    sql = "SELECT sum(posts), sum(rejects), max(tag_seconds) > 0, max(lag_seconds) > 0 FROM pipeline_stats"
    assert store.rows(sql) == [(60, 1, True, True)]


def test_drift_and_the_trainers_state_come_from_the_store(store):
    meter = stages_for(store).meter
    meter.survey()
    assert meter.registry.get_sample_value(metrics.DRIFT.name) == 0
    feed(store, [post(day, "rent again") for day in (0, 1, 20)], FirstWordTagger("work"))
    feed(store, [post(20, "exams again")], FirstWordTagger("other"))
    meter.survey()
    assert meter.registry.get_sample_value(metrics.DRIFT.name) == pytest.approx(0.5)

    assert metrics.TRAINING_REQUESTS.values == get_args(get_type_hints(training.Request)["state"])
    training.update(store, training.Request("a", "demand", "", NOW, "failed", finished=NOW))
    training.update(store, training.Request("b", "demand", "", NOW))
    meter.survey()
    assert meter.registry.get_sample_value(metrics.OPEN_ALERTS.name) == 0
    assert meter.registry.get_sample_value(metrics.TRAINING_FAILED.name) == 1
    assert meter.registry.get_sample_value(metrics.TRAINING_REQUESTS.name, {"state": "waiting"}) == 1

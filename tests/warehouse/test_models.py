from datetime import UTC, datetime

import pytest

from warehouse import models, training
from warehouse.errors import StoreError
from warehouse.models import Check, Verdict, Version

NOW = datetime(2026, 5, 1, tzinfo=UTC)


def test_rollbacks_undo_promotions_in_turn_and_lines_do_not_mix(store):
    root, first, second = (Version("fast", *ids, "fast", NOW) for ids in (("r", ""), ("a", "r"), ("b", "a")))
    for version in (root, first, second, Version("accurate", "x", "", "accurate", NOW)):
        models.add(store, version)
    assert models.serving(store, "fast") == root
    for version in (first, second, second):
        models.promote(store, version, NOW)
    assert store.column("SELECT id FROM models WHERE serving ORDER BY id") == ["b", "x"]
    assert [models.roll_back(store, "fast", NOW) for _ in range(2)] == [first, root]
    assert models.serving(store, "fast") == root
    with pytest.raises(StoreError, match="no promotion to undo"):
        models.roll_back(store, "fast", NOW)


def test_a_verdict_is_read_back_and_shown_check_by_check(store):
    checks = [Check("new labels", 5, 0.25, 0.75, 0.5), Check("old stressors", 90, 0.75, 0.5, 0.7)]
    verdict = Verdict("a", "r", NOW, False, "It forgot.", checks)
    models.save_verdict(store, verdict)
    assert models.verdicts(store) == {"a": verdict}
    assert store.column("SELECT check FROM gate_results WHERE after < least") == ["old stressors"]


def test_asking_twice_before_training_starts_is_one_request(store):
    assert training.ask_now(store, NOW) == training.ask_now(store, NOW)
    assert store.column("SELECT state FROM training_requests") == ["waiting"]

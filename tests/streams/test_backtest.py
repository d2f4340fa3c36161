import random

import numpy as np
import pytest
from scipy import stats

from streams.backtest import peers, plantings, report
from streams.backtest.trial import HORIZON, Trial
from streams.detection.rises import Sensitivity
from streams.errors import InputError
from tests.support import ListTagger, calm, feed, views

TOTALS = np.full(60, 50.0)


def spike(before, today):
    return np.array([[*np.resize(before, 59), today]], float)


def test_the_word_alert_is_fishers_test_and_drops_new_terms():
    fisher = stats.fisher_exact([[6, 44], [28, 1372]], alternative="greater").pvalue
    assert peers.word_alert(spike([1], 6), TOTALS, 3, keep_new=False)[0, -1] == pytest.approx(
        -np.log10(fisher)
    )
    assert peers.word_alert(spike([0], 6), TOTALS, 3, keep_new=False)[0, -1] == peers.NEVER
    assert peers.word_alert(spike([0], 6), TOTALS, 3, keep_new=True)[0, -1] > 3


def test_ears_c2_compares_with_days_three_to_nine_back():
    counts = np.array([[*[0] * 50, 1, 2, 3, 4, 5, 6, 7, 99, 99, 10]], float)
    assert peers.ears_c2(counts, TOTALS, 3)[0, -1] == pytest.approx((10 - 4) / np.std(range(7), ddof=1))


@pytest.mark.parametrize("peer", peers.PEERS, ids=lambda peer: peer.name)
def test_no_peer_looks_ahead_and_each_sees_a_spike(peer):
    counts = np.random.default_rng(0).poisson(0.5, (20, 60)).astype(float)
    counts[0] = spike([1] if peer.name == "word alert" else [0], 25)
    scores = peer.score(counts, TOTALS, 3)
    assert np.array_equal(peer.score(counts[:, :45], TOTALS[:45], 3), scores[:, :45])
    assert scores[0, -1] == scores[:, 35:].max() > max(peer.stock or 0, 3)
    assert peer.score(counts, TOTALS, 100)[0, -1] == peers.NEVER


def test_a_backtest_finds_what_it_planted_and_changes_nothing(store, tmp_path):
    feed(store, calm(150))
    before = views(store)
    trial = Trial(store, ListTagger("zorblat"), Sensitivity())
    start = trial.starts[10]
    planned = [
        plantings.Planting("new word", "sudden", ("zorblat",), start, (0, 2, 2, 2, 2, 2, 2, 2, 2, 2)),
        plantings.Planting("new word", "slow", ("zorblat",), start, (0, HORIZON - 1)),
        plantings.Planting(plantings.HARMLESS, "sudden", ("quenfy",), start, (0,) * 10),
    ]
    results = trial.run(planned, random.Random(0))
    ours, by_name = results[0], {result.detector: result for result in results}
    assert ours.delays == [2, None, None]
    assert by_name["word alert, long memory"].delays == [2, None, 0]
    assert all(result.false_alerts_per_year <= ours.false_alerts_per_year for result in results)
    assert report.figures(ours, planned, ours)["missed"] == 1
    report.plot(results, planned, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert views(store) == before


def test_a_plan_covers_every_kind_shape_and_size():
    planned = list(plantings.plan(24, [100], plantings.SIZES, plantings.SHAPES, random.Random(0)))
    assert len({(p.kind, p.shape, len(p.days)) for p in planned[:24]}) == 24
    assert all(p.days[0] == 0 and p.days[-1] < HORIZON for p in planned)


def test_a_short_store_is_refused(store):
    feed(store, calm(10))
    with pytest.raises(InputError, match="105 days"):
        Trial(store, ListTagger(), Sensitivity())

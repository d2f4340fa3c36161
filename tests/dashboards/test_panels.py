from dataclasses import asdict
from datetime import date, timedelta

import pytest

from dashboards.errors import DashboardError
from dashboards.panels import OVERVIEW, PANELS, overview
from dashboards.results import run_panel
from dashboards.selection import CHOICES, Filters, select
from modelserver import readings
from tests.support import START, calm, complaints, feed, post
from warehouse import trends
from warehouse.alerts import list_alerts
from warehouse.catalogue import Catalogue


def load(store, posts):
    feed(store, posts)
    trends.refresh(store, 3)


def rows(store, panel_id, floor=3, stressor=None, **filters):
    dashboard, panel = PANELS[panel_id]
    chosen = Filters(stressor=Catalogue(store).find(stressor).id if stressor else 0, **filters)
    return run_panel(store, panel, select(store, dashboard, chosen, floor)).rows


def pairs(found, name):
    return [(row[name], row["posts"]) for row in found]


def test_each_panel_declares_its_columns_and_runs_on_an_empty_store(store):
    for dashboard, panel in PANELS.values():
        selection = select(store, dashboard, Filters(), 3)
        assert store.column(f"DESCRIBE ({panel.sql})", **asdict(selection)) == [*panel.columns], panel.id
        assert len(selection.rows(store, panel.sql)) == (panel.kind == "tiles"), panel.id
    assert overview.WELLNESS == readings.WELLNESS


def test_what_too_few_authors_say_is_neither_counted_nor_named(store):
    posts = [post(day, "Worried about rent") for day in range(10) for _ in range(2 if day == 4 else 4)]
    # Two people, however much and however long they write, in a community of their own.
    posts += [
        post(day, "Worried about rent and my surgery and zorblat", author, "hamlet")
        for day in range(0, 200, 5)
        for author in "aaabbb"
    ]
    load(store, posts)

    for step in ("day", "week"):
        everything = [rows(store, panel, stressor="rent", step=step) for panel in PANELS]
        assert "rent" in str(everything)
        assert not any(name in str(everything) for name in ("surgery", "zorblat", "hamlet"))
    assert store.column(CHOICES["community"], floor=3) == ["campus"]
    assert set(rows(store, "summary", community="hamlet")[0].values()) == {0, None}
    assert set(rows(store, "stressor-summary", stressor="surgery")[0].values()) == {None}
    trend = rows(store, "trend", stressor="rent", community="campus", step="day")
    assert [row["posts"] for row in trend] == [4, 4, 4, 4, None, 4, 4, 4, 4, 4]
    assert rows(store, "top-stressors", floor=11, step="day") == []


def test_the_band_does_not_give_away_a_withheld_count(store):
    posts = []
    for community, withheld in (("campus", 1), ("town", 2)):
        for day in range(12):
            texts = ["Worried about rent"] * (withheld if day == 2 else 3) + ["A nice walk"] * 5
            posts += [post(day, text, community=community) for text in texts[: withheld if day == 9 else 6]]
    load(store, posts)

    one, two = (rows(store, "trend", stressor="rent", community=name) for name in ("campus", "town"))
    assert [row["posts"] for row in one].count(None) == 2
    assert one[-1]["expected"]
    assert one == two


def test_panels_agree_with_the_posts_under_each_filter(store):
    posts = complaints("rent", range(20), 5) + complaints("finals", range(16), 8, community="town")
    posts += complaints("my boss and my debt", range(16, 20), 6, community="town")
    posts += [post(day, "A nice walk") for day in range(20) for _ in range(3)]
    load(store, posts)

    summary = {"open_alerts": 0, "posts": 160, "stressed": 100 / 160, "with_a_stressor": 100 / 160}
    assert rows(store, "summary", community="campus") == [summary]
    top = [("exams", 128), ("rent", 100), ("boss", 24), ("debt", 24)]
    assert pairs(rows(store, "top-stressors"), "stressor") == top
    assert pairs(rows(store, "top-stressors", category="money", last="2d"), "stressor") == [
        ("debt", 12),
        ("rent", 10),
    ]
    first_days = {"start": START.date(), "end": START.date() + timedelta(days=4)}
    assert pairs(rows(store, "communities", **first_days), "community") == [("campus", 40), ("town", 40)]
    assert rows(store, "communities", community="town")[0]["top_stressors"] == "exams, boss, debt"
    assert rows(store, "communities", step="hour") == rows(store, "communities")
    movers = [(row["stressor"], row["trend"], row["posts"]) for row in rows(store, "movers")]
    assert movers == [("boss", "rising", 24), ("debt", "rising", 24), ("exams", "falling", 0)]
    assert pairs(rows(store, "comes-with", stressor="boss"), "stressor") == [("debt", 24)]
    assert pairs(rows(store, "wordings", stressor="exams"), "wording") == [("finals", 128)]
    assert rows(store, "stressor-summary", stressor="boss")[0]["first_seen"] == START + timedelta(days=16)
    steady, risen = (rows(store, "trend", stressor=name)[-1] for name in ("rent", "boss"))
    assert steady["low"] <= steady["posts"] <= steady["high"]
    assert risen["posts"] > risen["high"]


def test_an_alerts_evidence_has_its_authors_in_the_window_that_raised_it(store):
    load(store, calm(60) + complaints("zorblat", range(50, 60)))
    (alert,) = list_alerts(store)
    assert alert.window_hours > 24
    evidence = rows(store, "evidence", stressor="zorblat", window=alert.window_hours // 24)
    (raised,) = (row for row in evidence if row["time"] + timedelta(days=1) == alert.time)
    assert raised["authors"] == alert.authors > raised["high"]


def test_it_opens_on_the_time_that_has_data(store):
    load(store, [post(day, "Worried about rent") for day in (-3000, 0, 500.5, 600.5, 30000)])

    def period(**filters):
        selection = select(store, OVERVIEW, Filters(**filters), 3)
        return *map(str, selection.days), selection.step_name

    assert period() == ("2021-08-23", "2022-08-28", "week")
    assert period(last="all", step="hour") == ("2012-10-15", "2022-08-28", "week")
    assert period(last="24h") == ("2022-08-26", "2022-08-27", "hour")
    assert period(start=date(2021, 1, 1), end=date(2021, 1, 31)) == ("2021-01-01", "2021-01-31", "day")
    assert period(start=date(2030, 1, 1)) == ("2030-01-01", "2030-01-01", "hour")
    with pytest.raises(DashboardError, match="ends before"):
        period(start=date(2021, 2, 1), end=date(2021, 1, 1))

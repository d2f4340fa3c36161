"""What raises an alert, and what must not."""

import dataclasses
import random
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from streams import reading, synthetic
from streams.naming import Namer, Stressor
from tests.support import NOW, START, ListTagger, calm, complaints, feed, in_order, post, raised
from warehouse.alerts import decide, list_alerts
from warehouse.catalogue import Catalogue


def cued(wording, chooser):
    sentence = chooser.choice(["I keep worrying about {}", "{} is stressing me out", "So scared of {}"])
    return f"{sentence.format(wording)}. {synthetic.harmless('jazz', chooser)}"


def test_a_calm_stream_raises_nothing(store):
    feed(store, calm(200))
    assert raised(store) == []


@pytest.mark.parametrize("known", [(), ("zorblat",)], ids=["by its phrase", "by its spans"])
def test_one_more_author_a_day_is_flagged_by_the_eighth(store, known):
    feed(
        store, in_order(calm(130), complaints("the zorblat", range(120, 129), write=cued)), ListTagger(*known)
    )
    [(kind, stressor, day)] = raised(store)
    assert (kind, stressor) == ("new", "zorblat")
    assert 122 <= day <= 127
    [alert] = list_alerts(store)
    assert alert.authors == day - 119
    assert alert.expected < 0.1
    assert alert.first_seen == START + timedelta(days=120)
    assert (alert.community, alert.phrases, alert.state, alert.live) == ("campus", ["zorblat"], "open", False)


def test_a_new_pair_of_common_words_is_new(store):
    pastimes = [complaints(w, range(70), write=synthetic.harmless) for w in ("the water", "a shortage")]
    feed(store, in_order(calm(71), *pastimes, complaints("the water shortage", range(66, 70), 4, write=cued)))
    assert [alert[:2] for alert in raised(store)] == [("new", "water shortage")]


def test_a_known_stressor_well_above_its_level_is_a_surge_that_then_resolves(store):
    feed(store, in_order(calm(120), complaints("being laid off", [60, 61], 12)))
    assert raised(store) == [("surge", "job loss", 60)]
    assert list_alerts(store)[0].state == "resolved"


def test_a_surge_shows_among_the_same_few_authors(store):
    regulars = [replace(one, author=f"regular-{n % 30}") for n, one in enumerate(calm(61, 30))]
    surge = [replace(one, author=f"regular-{n}") for n, one in enumerate(complaints("rent", [59], 28))]
    feed(store, in_order(regulars, surge))
    assert raised(store) == [("surge", "rent", 59)]


def test_a_rise_in_a_small_community_is_not_lost_in_a_large_one(store):
    large, small = calm(61, 150, community="large"), calm(61, 8, seed=1, community="small")
    feed(store, in_order(large, small, complaints("my boss", range(57, 60), 8, community="small")))
    [alert] = list_alerts(store)
    assert (alert.kind, alert.stressor, alert.community) == ("surge", "boss", "small")


def test_what_came_a_year_ago_is_seasonal(store):
    feed(
        store,
        in_order(calm(440, 8), complaints("the tax return", [60, 61, 426, 427], 7)),
        ListTagger("tax return"),
    )
    assert [(kind, day // 100) for kind, _, day in raised(store)] == [("new", 0), ("seasonal", 4)]


def test_one_event_is_one_alert_that_gathers_its_wordings_and_communities(store):
    first = complaints("the zorblat", range(60, 64), 3)
    later = complaints("zorblatvirus", range(66, 70), 3, community="town")
    both = complaints("quenfy and the zorblat", range(72, 76), 3, community="town")
    background = (calm(80), calm(80, seed=1, community="town"))
    feed(store, in_order(*background, first, later, both), ListTagger("zorblat", "zorblatvirus", "quenfy"))
    [alert] = list_alerts(store)
    assert alert.phrases == ["zorblat"]
    assert alert.wordings == ["zorblat", "zorblatvirus", "quenfy"]
    assert alert.communities == ["campus", "town"]


def test_a_long_event_that_everyone_mentions_does_not_swallow_the_next(store):
    lasting = [
        complaints("the zorblat", [day], min(2 + (day - 60) // 4, 14), seed=day) for day in range(60, 140)
    ]
    following = complaints("the quenfy", [130], 6) + complaints("the quenfy and the zorblat", [130], 3)
    feed(store, in_order(calm(140), *lasting, following))
    assert [alert[:2] for alert in raised(store)] == [("new", "zorblat"), ("new", "quenfy")]


def test_two_events_at_once_are_two_alerts(store):
    feed(store, in_order(calm(70), complaints("the zorblat", [65], 8), complaints("the quenfy", [65], 8)))
    assert sorted(raised(store)) == [("new", "quenfy", 65), ("new", "zorblat", 65)]


LONG_TEXT = (
    "I am so stressed about the zorblat, which flooded the cellar, ruined the piano, scattered the chickens, "
    "toppled the fence, soaked the carpets and frightened the postman near the village bridge"
)
QUIET = {
    "a busy day": lambda: calm([50], 600, seed=5),
    "a bot": lambda: complaints("the zorblat", range(40, 60), 10, author="bot"),
    "two authors": lambda: [
        p for a in "ab" for p in complaints("the zorblat", range(50, 60), author=a, seed=a)
    ],
    "a copied text": lambda: [
        post(day, f"So stressed about the zorblat https://example.org/{day}{n} @user{n}")
        for day in range(45, 60)
        for n in range(20)
    ],
    "a text lightly changed": lambda: [post(50, f"{LONG_TEXT} {word}") for word in synthetic.ORDINARY],
    "reposts": lambda: complaints("the zorblat", [50], 30, is_repost=True),
    "a festival": lambda: complaints("the lantern festival", range(50, 55), 10, write=synthetic.harmless),
    "a game beside a complaint": lambda: [
        post(50, f"{one.text} Later I played Quenfy for a bit.") for one in calm(1, 12, seed=7)
    ],
    "a denial": lambda: [
        post(50, f"I'm not worried about the quenfy, {name}") for name in synthetic.ORDINARY
    ],
    "a handle": lambda: complaints("@quenfy", [50], 10) + complaints("quenfy@example.org", [51], 10),
    "a new community": lambda: complaints("the zorblat", range(30, 60), 8, community="newcomers"),
    "the warm-up": lambda: complaints("the zorblat", [9], 10),
}


@pytest.mark.parametrize("disturbance", QUIET)
def test_quiet_through(store, disturbance):
    feed(store, in_order(calm(61), QUIET[disturbance]()), ListTagger("zorblat"))
    assert raised(store) == []


def test_quiet_after_a_gap_in_the_feed(store):
    feed(store, in_order(calm(40), calm(range(140, 160), seed=1)))
    assert raised(store) == []


def test_quiet_when_a_community_falls_silent(store):
    tenants = complaints("rent", range(90), 10, community="tenants")
    feed(store, in_order(calm(60, 80), tenants))
    assert raised(store) == []


def test_quiet_about_what_happens_every_monday(store):
    feed(store, in_order(calm(120), complaints("my boss", range(0, 120, 7), 14)))
    assert raised(store) == []


def test_a_model_that_finds_more_is_not_a_surge(store):
    stream = in_order(calm(120), complaints("the commute", range(120), 6))
    cut = len(stream) // 2
    feed(store, stream[:cut])
    feed(store, stream[cut:], ListTagger("commute", model_id="adapted"))
    assert store.column("SELECT count() FROM mentions WHERE stressor = 'commute'")[0] > 300
    assert raised(store) == []


def test_a_new_edition_of_the_naming_raises_nothing(store, monkeypatch):
    moved = [complaints(wording, range(120), 6) for wording in ("the commute", "my boss")]
    stream, tagger = in_order(calm(120), *moved), ListTagger("commute")
    cut = len(stream) // 2
    with monkeypatch.context() as earlier:
        # A store from before the editions, in which every span was one stressor.
        tagged = reading.tagged
        earlier.setattr(reading, "tagged", lambda *a, **k: replace(tagged(*a, **k), models=tagger.model_id))
        earlier.setattr(Namer, "name_spans", lambda _, text, spans: [Stressor.called("job")] * len(spans))
        feed(store, stream[:cut], tagger)
    feed(store, stream[cut:], tagger)
    assert store.column("SELECT count() FROM mentions WHERE stressor = 'commute'")[0] > 300
    assert raised(store) == []

    feed(store, in_order(calm([120, 121], seed=1), complaints("being laid off", [120, 121], 14)), tagger)
    assert raised(store) == [("surge", "job loss", 120)]


class Monolingual(ListTagger):
    def tag(self, texts):
        return [
            dataclasses.replace(read, readable="kodi" not in text)
            for text, read in zip(texts, super().tag(texts), strict=True)
        ]


def test_a_language_that_becomes_readable_is_not_new(store):
    stream = in_order(calm(90), complaints("the kodi", range(90), 4, write=cued))
    cut = len(stream) // 2
    feed(store, stream[:cut], Monolingual())
    feed(store, stream[cut:], ListTagger(model_id="listed+swahili"))
    assert raised(store) == []


def test_phrases_keep_watch_while_a_new_model_warms_up(store):
    feed(store, calm(60), ListTagger(model_id="listed+swahili"))
    later = in_order(calm(range(60, 66), seed=1), complaints("the zorblat", range(62, 66), 4, write=cued))
    feed(store, later, ListTagger(model_id="adapted+swahili"))
    assert [alert[:2] for alert in raised(store)] == [("new", "zorblat")]


def test_an_hour_is_enough_on_a_dense_stream(store):
    chooser = random.Random(0)

    def within(hour, posts):
        return [replace(one, time=START + timedelta(hours=hour + chooser.random())) for one in posts]

    hours = [within(hour, calm(1, 25, seed=hour)) for hour in range(16 * 24)]
    burst = 15 * 24 + 9
    stream = in_order(*hours, within(burst, complaints("the zorblat", [0], 10)))
    cut = sum(one.time < START + timedelta(hours=burst - 2) for one in stream)
    feed(store, stream[:cut])
    feed(store, stream[cut:], batch=50, ticks=True)
    [alert] = list_alerts(store)
    assert (alert.kind, alert.stressor, alert.window_hours) == ("new", "zorblat", 1)
    assert alert.time == START + timedelta(hours=burst + 1)


def test_posts_dated_2099_or_2014_neither_move_the_clock_nor_get_lost(store):
    """Trap: a client sets a post's time to whatever it likes."""
    stream = in_order(calm(70), complaints("the zorblat", range(64, 68), 3))
    strays = [
        replace(one, time=datetime(year, 1, 1, tzinfo=UTC))
        for year, one in zip((2099, 2014), calm(2, 1), strict=True)
    ]
    tally = feed(store, stream[:600] + strays + stream[600:], batch=200, ticks=True)
    assert [alert[:2] for alert in raised(store)] == [("new", "zorblat")]
    assert list_alerts(store)[0].state == "open"
    assert (tally.stored, tally.future) == (len(stream) + 2, 1)


def test_the_unfinished_window_waits_for_the_next_run(store):
    feed(store, in_order(calm(61), complaints("the zorblat", [60], 10)))
    assert raised(store) == []
    feed(store, calm([61]))
    assert raised(store) == [("new", "zorblat", 60)]


def test_a_restart_raises_nothing_twice_and_keeps_a_decision(store):
    stream = in_order(calm(75), complaints("the zorblat", range(60, 75), 6))
    cut = sum(one.time < START + timedelta(days=63) for one in stream)
    feed(store, stream[:cut])
    [alert] = list_alerts(store)
    decide(store, alert.id, "acknowledged")
    feed(store, stream[cut:])
    feed(store, calm([20], seed=3))  # Backfill, which has the detector go over it all again.
    assert [(again.id, again.state) for again in list_alerts(store)] == [(alert.id, "acknowledged")]


def test_only_an_alert_raised_in_real_time_is_live(store):
    shift = NOW.replace(hour=0) - (START + timedelta(days=70))
    stream = in_order(calm(71), complaints("the zorblat", [40], 10), complaints("the quenfy", [69], 10))
    feed(store, [replace(one, time=one.time + shift) for one in stream])
    assert [(alert.stressor, alert.live) for alert in list_alerts(store)] == [
        ("zorblat", False),
        ("quenfy", True),
    ]


def test_no_alert_stands_on_fewer_authors_than_the_floor(store):
    stream = in_order(calm(90), complaints("the zorblat", range(70, 89), 1))
    feed(store, stream, ListTagger("zorblat"), floor=11)
    assert [alert.authors for alert in list_alerts(store)] == [11]


def test_a_muted_stressor_is_counted_and_raises_nothing(store):
    feed(store, calm(50))
    catalogue = Catalogue(store)
    catalogue.mute(catalogue.find("job loss"), muted=True)
    feed(store, in_order(calm(range(50, 55), seed=1), complaints("being laid off", [52], 25)))
    assert raised(store) == []
    assert store.column("SELECT max(authors) FROM stressors_daily WHERE stressor = 'job loss'")[0] >= 25

"""Themes of a store, on the command line and in the console."""

import json

import pytest
from fastapi.testclient import TestClient

from stresswatch.console import ConsoleActions, console_app
from stresswatch.settings import Settings
from tests.support import NOW, calm, feed, in_order, post
from warehouse import erasure, themes
from warehouse.alerts import list_alerts
from warehouse.store import Store


@pytest.fixture(scope="module")
def watched(tmp_path_factory, planted):
    """A store in which zorblat rises, first with the landlord and then with the dog, and its console."""
    days = {"landlord": (16, 17), "exam": (17, 18), "dog": (18, 19)}
    rise = [
        post(
            days[subject][place % 2],
            f"{text} I'm so stressed about zorblat, @helper https://help.test/secret",
        )
        for place, (subject, text) in enumerate(planted(16))
    ]
    lone = [
        post(15, f"My dog Snuffles {when} has zorblat", "lone") for when in ("now", "again", "still", "too")
    ]
    settings = Settings.model_construct(data=tmp_path_factory.mktemp("themes"), trainer=False)
    with Store(settings.data) as store:
        feed(store, in_order(calm(20, 5), rise, lone))
        app = console_app(settings, store, ConsoleActions(store, settings))
        yield store, settings.data, TestClient(app, "http://127.0.0.1:8765")


def zorblat(store):
    return next(alert for alert in list_alerts(store) if alert.stressor == "zorblat")


def test_a_stressors_themes_have_a_course_and_obey_the_floor(cli, watched):
    _, data, _ = watched
    found = cli("topics", "--stressor", "zorblat", "--data", data, "--json", "--step", "day")
    (dog,) = (theme for theme in found if "dog" in theme["words"])
    assert [interval["posts"] for interval in dog["course"]] == [None, 0, 0, 8, 8]
    assert dog["course"][0]["time"] == "2021-01-19T00:00:00Z"
    assert not any(word in json.dumps(found) for word in ("snuffles", "helper", "secret", "https"))
    assert "···██" in cli("topics", "--stressor", "zorblat", "--data", data, "--step", "day")
    cli("topics", "--stressor", "zorblat", "--data", data, "--floor", 30, refusal="30 authors")
    cli("topics", "--data", data, "--each-post", refusal="need FILES")
    cli("topics", "--data", data, "--alert", "none", refusal="No alert")


def test_a_saved_models_words_need_the_floor_in_the_store_too(cli, watched, tmp_path):
    _, data, _ = watched
    texts = [f"{text} {n}" for n in range(12) for text in ("My dog Snuffles is ill", "A volcano erupted")]
    (tmp_path / "posts.csv").write_text("\n".join(["text", *texts]))
    assert "snuffles" in cli("topics", tmp_path / "posts.csv", "--save", tmp_path / "model")
    found = cli("topics", "--stressor", "zorblat", "--data", data, "--using", tmp_path / "model", "--json")
    assert [theme["words"] for theme in found] == [["dog"]]


def test_the_console_shows_what_the_command_prints(cli, watched):
    store, data, client = watched
    alert = zorblat(store)
    found = client.get("/api/themes", params={"alert": alert.id}).json()
    assert found["themes"] == cli("topics", "--alert", alert.id, "--data", data, "--json")
    assert all("zorblat" in one.text for one in themes.alert_posts(store, alert).posts)
    assert f'href="/themes?alert={alert.id}"' in client.get(f"/alerts/{alert.id}").text
    page = client.get("/themes", params={"alert": alert.id}).text
    assert page.count("data-chart=") == len(found["themes"]) and "landlord" in page
    assert "stressed about" not in page
    wrong = ({"stressor": 1}, {"stressor": "x"}, {"stressor": alert.stressor_id, "alert": alert.id})
    assert [client.get("/themes", params=one).status_code for one in wrong] == [404, 422, 422]


def test_a_large_store_is_sampled_the_same_way_each_time(watched, monkeypatch):
    store, *_ = watched
    monkeypatch.setattr(themes, "MOST_POSTS", 30)
    sample = themes.all_posts(store)
    assert len(sample.posts) == 30 and sample.total > 140
    assert sample == themes.all_posts(store)


def test_forgotten_posts_leave_the_themes_at_once(watched):
    store, _, client = watched
    address = f"/api/themes?stressor={zorblat(store).stressor_id}"
    assert client.get(address).json()["posts"] == 52
    erasure.forget_author(store, "lone", NOW.date())
    assert client.get(address).json()["posts"] == 48

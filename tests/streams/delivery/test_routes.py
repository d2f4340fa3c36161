import re
import tomllib
from pathlib import Path

import pytest
from pydantic import ValidationError

from streams.delivery.routes import Route

SLACK = {"slack": {"url": "https://example.org/hidden"}}
MAIL = {"host": "mail.example.org", "sender": "a@example.org", "to": ["b@example.org"]}


def test_the_documented_routes_load_and_hide_their_secrets(monkeypatch):
    monkeypatch.setenv("SLACK_URL", "https://example.org/hidden\n")
    monkeypatch.setenv("WEBHOOK_SECRET", "whsec_" + "hidden00" * 4)
    monkeypatch.setenv("SMTP_PASSWORD", "hidden")
    page = (Path(__file__).parents[3] / "docs" / "notifications.md").read_text(encoding="utf-8")
    settings = tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    routes = [Route.model_validate(route) for route in settings["routes"]]
    assert [type(route.channel).__name__ for route in routes] == ["Slack", "Webhook", "Email", "Alertmanager"]
    assert routes[0].slack.url.get_secret_value() == "https://example.org/hidden"
    assert not any("hidden" in repr(route) + route.model_dump_json() for route in routes)


@pytest.mark.parametrize(
    ("route", "advice"),
    [
        ({}, "exactly one of"),
        (SLACK | {"email": MAIL}, "exactly one of"),
        (SLACK | {"kinds": ["urgent"]}, "'new', 'surge' or 'seasonal'"),
        (SLACK | {"categories": ["finance"]}, "the categories are work, school"),
        (SLACK | {"community": ["campus"]}, "Extra inputs"),
        ({"slack": {"url": "ftp://example.org/hidden"}}, "http:// or https://"),
        ({"slack": {"url": "https://example.org:hidden/"}}, "http:// or https://"),
        ({"slack": {"url": "https://me:hidden@example.org/"}}, "user name"),
        ({"slack": {"url": {"env": "STRESSWATCH_UNSET"}}}, "is not set"),
        ({"slack": {"url": {"file": "hidden"}}}, "env = "),
        ({"webhook": {"url": "https://example.org/", "secret": "hidden"}}, "at least 24 bytes"),
        ({"email": MAIL | {"to": ["b@example.org\nBcc: c@example.org"]}}, "pattern"),
        ({"email": MAIL | {"password": "hidden"}}, "both username and password"),
        (
            {"email": MAIL | {"username": "a", "password": "hidden", "security": "none"}},
            "only sent encrypted",
        ),
    ],
)
def test_a_bad_route_is_refused_without_showing_its_secret(route, advice):
    with pytest.raises(ValidationError, match=advice) as refusal:
        Route.model_validate({"name": "team"} | route)
    assert "hidden" not in str(refusal.value)

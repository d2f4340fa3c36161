import logging
import threading
import traceback

import pytest

from modelserver.errors import ModelError
from trainer.prompting.answers import ask
from trainer.prompting.endpoint import KEY_VARIABLE, MOST_REFUSALS, Endpoint
from trainer.prompting.prompts import Answer, Prompt
from trainer.prompting.wording import read_wording

PROMPT = Prompt(read_wording("en", "stress"))
POST = "The zorblat keeps me awake"
KEY = "key-of-the-test"
SOON = {"Retry-After": "0.001"}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, f"{KEY}\n")


def client(api, **options):
    return Endpoint(api.address, "some-model", **{"per_minute": 1e6} | options)


def test_a_request_has_the_documented_form(api):
    assert ask(client(api, parameters={"seed": 1, "temperature": None}), PROMPT, POST) == Answer("yes")
    ((headers, body),) = api.seen
    assert headers["Authorization"] == f"Bearer {KEY}"
    expected = {"model": "some-model", "messages": PROMPT.messages(POST)}
    assert body == expected | {"max_completion_tokens": 256, "seed": 1}


def test_the_environment_supplies_no_address_key_or_header(api, other_api, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE)
    for name in ("OPENAI_BASE_URL", "http_proxy", "all_proxy"):
        monkeypatch.setenv(name, other_api.address)
    monkeypatch.setenv("no_proxy", "")
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "foreign")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: foreign\nAuthorization: foreign")
    assert ask(client(api), PROMPT, POST).label == "yes"
    headers = api.seen[0][0]
    assert "foreign" not in str(headers) and "Authorization" not in headers
    for address in ("", "localhost/v1", "http://", "http://127.0.0.1:port", api.address + "?key=1"):
        with pytest.raises(ModelError, match="address"):
            Endpoint(address, "some-model")
    api.script = [{"status": 307, "headers": {"Location": f"{other_api.address}/chat/completions"}}]
    with pytest.raises(ModelError, match="Redirects"):
        ask(client(api), PROMPT, POST)
    assert other_api.seen == []


def test_passing_faults_are_retried_within_the_rate_limit(api):
    waits = []
    endpoint = client(api, per_minute=30, clock=lambda: sum(waits), sleep=waits.append)
    api.script = [{"status": None}, {"status": 429, "headers": SOON}, {"status": 503, "headers": SOON}, "no."]
    assert [ask(endpoint, PROMPT, POST).label for _ in range(2)] == ["no", "yes"]
    assert waits == [0, 2, 2, 2, 2]


@pytest.mark.parametrize(
    ("step", "requests", "advice"),
    [
        ({"status": 401}, 1, KEY_VARIABLE),
        ({"status": 404}, 1, "--model"),
        ({"status": 429, "headers": SOON}, 2, "--per-minute"),
        ({"status": 500, "headers": SOON}, 2, "HTTP 500"),
        ({"status": 400, "param": "temperature"}, 1, "temperature=null"),
        ({"status": 400}, MOST_REFUSALS, "in a row"),
        ({"status": None}, 2, "cannot be reached"),
        ({"raw": b"<html>"}, 1, "no chat completion"),
        ({"raw": b'{"choices": []}'}, 1, "no chat completion"),
    ],
)
def test_a_lasting_fault_stops_the_run_and_shows_neither_key_nor_post(api, caplog, step, requests, advice):
    caplog.set_level(logging.DEBUG)
    api.answer = lambda messages: step
    endpoint = client(api, retries=1)
    with pytest.raises(ModelError, match=advice) as raised:
        for _ in range(10):
            ask(endpoint, PROMPT, POST)
    assert len(api.seen) == requests
    shown = caplog.text + "".join(traceback.format_exception(raised.value))
    assert KEY not in shown and "zorblat" not in shown


def test_a_silent_server_times_out(api):
    done = threading.Event()
    api.answer = lambda messages: done.wait() and {"status": None}
    with pytest.raises(ModelError, match="--timeout"):
        ask(client(api, retries=0, timeout=0.05), PROMPT, POST)
    done.set()


def test_an_unusable_answer_has_a_reason_and_no_label(api):
    cases = [
        ("Yes and no", "not a label word"),
        ({"content": None}, "not a label word"),
        ({"refusal": "I cannot help with that."}, "refused"),
        ({"content": "Yes", "finish": "content_filter"}, "refused"),
        ({"content": "No", "finish": "length"}, "cut short"),
        ({"status": 400, "code": "context_length_exceeded"}, "too long"),
        ({"status": 400}, "refused with HTTP 400"),
    ]
    api.script = [step for step, _ in cases]
    endpoint = client(api)
    assert [ask(endpoint, PROMPT, POST) for _ in cases] == [Answer(unusable=why) for _, why in cases]
    assert ask(endpoint, PROMPT, "long " * 3000) == Answer(unusable="too long")
    assert len(api.seen) == len(cases)

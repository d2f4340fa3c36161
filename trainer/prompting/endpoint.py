"""A model behind an OpenAI-compatible chat completions endpoint."""

import math
import os
import time
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import httpx2
import msgspec
import openai

from modelserver.errors import ModelError
from trainer.prompting.answers import read_label
from trainer.prompting.prompts import Answer, Prompt, Unusable

KEY_VARIABLE = "STRESSWATCH_ENDPOINT_KEY"
MOST_REFUSALS = 5
"""So many refusals in a row are the request's fault and not the posts'."""

_PARAMETERS = {"temperature": 0, "max_completion_tokens": 256}
_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_ADVICE = {
    401: f"Set {KEY_VARIABLE} to a key that it accepts.",
    403: f"Set {KEY_VARIABLE} to a key that may use this model.",
    404: "Check --model, and that --endpoint is the API's base, which often ends in /v1.",
    429: "Lower --per-minute, or check the account's quota.",
}


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]


class Endpoint:
    """Sends posts to `address` and nowhere else. `parameters` go into each request, and None drops one.

    Errors never repeat the server's words, which may quote the post or the key.
    """

    def __init__(
        self,
        address: str,
        model: str,
        *,
        per_minute: float = 60,
        retries: int = 5,
        timeout: float = 60,
        parameters: Mapping[str, Any] | None = None,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        url = _checked(address)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"{KEY_VARIABLE} holds a character that no key has. Copy the key again.")
        self._model = model
        self._parameters = {k: v for k, v in {**_PARAMETERS, **(parameters or {})}.items() if v is not None}
        self._interval, self._clock, self._sleep = 60 / per_minute, clock, sleep
        self._next_turn = -math.inf
        self._refusals = 0
        transport = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=url.scheme == "https",  # A proxy could read plain HTTP.
            event_hooks={"request": [self._set_headers, self._wait_for_turn]},
        )
        self._client = openai.OpenAI(
            base_url=url, api_key="unused", max_retries=retries, timeout=timeout, http_client=transport
        )

    def classify(self, prompt: Prompt, text: str) -> Answer:
        return Answer(read_label(self.reply(prompt, text), prompt.wording))

    def reply(self, prompt: Prompt, text: str) -> str:
        body = self._parameters | {"model": self._model, "messages": prompt.messages(text)}
        try:
            # As bytes, because the library's own types take an answer of any form without a check.
            response = self._client.post("/chat/completions", body=body, cast_to=bytes)
            choice = msgspec.json.decode(response, type=_Completion).choices[0]
        except openai.APIStatusError as error:
            raise self._failure(error) from None
        except openai.APITimeoutError:
            raise ModelError("The endpoint did not answer in time. Check it, or raise --timeout.") from None
        except openai.APIConnectionError:
            raise ModelError("The endpoint cannot be reached. Check its address and certificate.") from None
        except (ValueError, msgspec.DecodeError):
            raise ModelError(f"The endpoint's answer is no chat completion. {_ADVICE[404]}") from None
        self._refusals = 0
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise Unusable("refused")
        if choice.finish_reason == "length":
            raise Unusable("cut short")
        return choice.message.content or ""

    def _failure(self, error: openai.APIStatusError) -> Exception:
        status = error.status_code
        advice = _ADVICE.get(status, "Try again later.")
        if status < 400:
            advice = "Redirects are not followed: give the final address."
        elif error.code == "context_length_exceeded":
            return Unusable("too long")
        elif error.code == "content_filter":
            return Unusable("refused")
        elif error.param in list(self._parameters):
            advice = f"It does not take this {error.param}. Drop it with --parameter {error.param}=null."
        elif status in (400, 413, 422):
            self._refusals += 1
            if self._refusals < MOST_REFUSALS:
                return Unusable(f"refused with HTTP {status}")
            advice = f"That is {MOST_REFUSALS} posts in a row. Check --model, --parameter and --shots."
        return ModelError(f"The endpoint answered HTTP {status}. {advice}")

    def _set_headers(self, request: httpx2.Request) -> None:
        """The library adds headers from OPENAI_ variables, which were set for some other server."""
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def _wait_for_turn(self, request: httpx2.Request) -> None:
        """As a hook, it paces the library's retries too."""
        self._sleep(max(0, self._next_turn - self._clock()))
        self._next_turn = self._clock() + self._interval


def _checked(address: str) -> httpx2.URL:
    try:
        url = httpx2.URL(address)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ModelError("The endpoint is no web address. Write it like http://localhost:8000/v1.")
    if url.userinfo or url.query:
        raise ModelError(f"The endpoint's address takes no password or query. Put a key in {KEY_VARIABLE}.")
    return url

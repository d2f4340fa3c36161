"""The settings that say which alerts go where."""

import os
import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    field_validator,
    model_validator,
)

from modelserver.readings import CATEGORIES
from warehouse.records import Alert


def _from_environment(value: object) -> object:
    if not isinstance(value, dict):
        return value
    if value.keys() != {"env"}:
        raise ValueError('give the secret itself, or { env = "VARIABLE" }')
    if not (secret := os.environ.get(str(value["env"]), "").strip()):
        raise ValueError("the environment variable named here is not set; set it, or remove the route")
    return secret


def _check_url(url: SecretStr) -> SecretStr:
    text = url.get_secret_value()
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # Its message quotes the address.
        usable = False
    if not usable or not re.fullmatch(r"[!-~]+", text) or parts.username is not None:
        raise ValueError("give an http:// or https:// address in ASCII, without spaces or a user name")
    return url


Secret = Annotated[SecretStr, BeforeValidator(_from_environment)]
Url = Annotated[Secret, AfterValidator(_check_url)]
Address = Annotated[str, Field(pattern=r"^[A-Za-z0-9._%+'-]+@[A-Za-z0-9.-]+$")]


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Webhook(_Settings):
    """Any endpoint that takes JSON signed as Standard Webhooks describes."""

    url: Url
    secret: Secret

    @field_validator("secret")
    @classmethod
    def _check_secret(cls, secret: SecretStr) -> SecretStr:
        key = r"(whsec_)?([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2,3}={0,2})?"
        if not re.fullmatch(key, secret.get_secret_value()):
            raise ValueError(
                'give at least 24 bytes in base64, as from `echo "whsec_$(openssl rand -base64 32)"`'
            )
        return secret


class Slack(_Settings):
    """A Slack incoming webhook."""

    url: Url


class Alertmanager(_Settings):
    """An Alertmanager, by its base address. `authorization` is the whole value of that header."""

    url: Url
    authorization: Secret | None = None


class Email(_Settings):
    """An SMTP server and the people to write to."""

    host: str = Field(min_length=1)
    port: int | None = Field(None, ge=1, le=65535)
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: str = ""
    password: Secret | None = None
    sender: Address
    to: list[Address] = Field(min_length=1)

    @property
    def smtp_port(self) -> int:
        return self.port or {"starttls": 587, "tls": 465, "none": 25}[self.security]

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if bool(self.username) != (self.password is not None):
            raise ValueError("give both username and password, or neither")
        if self.username and self.security == "none":
            raise ValueError('a password is only sent encrypted; set security to "starttls" or "tls"')
        return self


Channel = Webhook | Slack | Email | Alertmanager


class Route(_Settings):
    """One channel and the alerts it wants. The store knows a route by its name alone."""

    name: str = Field(pattern=r"^[\w .-]{1,64}$")
    kinds: list[Literal["new", "surge", "seasonal"]] = Field(["new", "surge"], min_length=1)
    categories: list[str] = []
    communities: list[str] = []
    per_hour: int = Field(20, ge=1)
    webhook: Webhook | None = None
    slack: Slack | None = None
    email: Email | None = None
    alertmanager: Alertmanager | None = None

    @field_validator("categories")
    @classmethod
    def _check_categories(cls, categories: list[str]) -> list[str]:
        if not set(categories) <= set(CATEGORIES):
            raise ValueError(f"the categories are {', '.join(CATEGORIES)}")
        return categories

    @model_validator(mode="after")
    def _check_channel(self) -> Self:
        if len(self._channels()) != 1:
            raise ValueError("give exactly one of webhook, slack, email and alertmanager")
        return self

    @property
    def channel(self) -> Channel:
        return self._channels()[0]

    def wants(self, alert: Alert) -> bool:
        """Whether the alert passes every filter. An empty list of categories or communities passes all."""
        involved = {community.casefold() for community in (alert.community, *alert.communities)}
        return (
            alert.kind in self.kinds
            and (not self.categories or (alert.category or "other") in self.categories)
            and (not self.communities or any(name.casefold() in involved for name in self.communities))
        )

    def _channels(self) -> list[Channel]:
        return [channel for channel in (self.webhook, self.slack, self.email, self.alertmanager) if channel]

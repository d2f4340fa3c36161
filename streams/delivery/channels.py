"""Puts one notice on the wire, in each channel's format."""

import html
import json
import logging
import smtplib
import ssl
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from email.message import EmailMessage
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, Request, build_opener

import standardwebhooks

from streams.delivery.notice import Notice, is_over, timestamp
from streams.delivery.routes import Alertmanager, Channel, Email, Slack, Webhook

TIMEOUT_SECONDS = 10
FIRING_FOR = timedelta(days=3)
"""How long Alertmanager holds an alert without hearing of it again. It outlasts a stop or a daily run."""

log = logging.getLogger(__name__)


class DeliveryError(Exception):
    """A notice was not accepted. The message holds no address, secret or words of the receiver's."""

    def __init__(self, reason: str, retry_after: int = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


def send(channel: Channel, notice: Notice, now: datetime) -> None:
    """Returns once the receiver has accepted the notice, or raises `DeliveryError`."""
    try:
        match channel:
            case Webhook():
                _webhook(channel, notice, now)
            case Slack():
                _slack(channel, notice)
            case Alertmanager():
                _alertmanager(channel, notice, now)
            case Email():
                _email(channel, notice, now)
    except HTTPError as error:
        with error:
            wait = error.headers.get("Retry-After", "")
        raise DeliveryError(f"HTTP {error.code}", int(wait[:9]) if wait.isdecimal() else 0) from None
    except smtplib.SMTPResponseException as error:
        raise DeliveryError(f"SMTP {error.smtp_code}") from None
    except (OSError, HTTPException, ValueError) as error:
        # Only the kind of error is kept: its message may quote the address, which is a secret.
        cause = error.reason if isinstance(error, URLError) and isinstance(error.reason, OSError) else error
        raise DeliveryError(type(cause).__name__) from None


def _webhook(channel: Webhook, notice: Notice, now: datetime) -> None:
    body = json.dumps({"type": f"alert.{notice.event}", "timestamp": timestamp(now), "data": notice.fields})
    signer = standardwebhooks.Webhook(channel.secret.get_secret_value())
    headers = {
        "webhook-id": notice.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(notice.id, now, body),
    }
    _post(channel.url.get_secret_value(), body, headers)


def _slack(channel: Slack, notice: Notice) -> None:
    title, text = (html.escape(part, quote=False) for part in (notice.title, notice.text))
    blocks = [
        {"type": "section", "text": {"type": "plain_text", "text": part[:3000], "emoji": False}}
        for part in (title, text)
    ]
    _post(channel.url.get_secret_value(), json.dumps({"text": title, "mrkdwn": False, "blocks": blocks}), {})


def _alertmanager(channel: Alertmanager, notice: Notice, now: datetime) -> None:
    alert = notice.alert
    labels = {
        "alertname": "StressorAlert",
        "alert_id": alert.id,
        "kind": alert.kind,
        "stressor": alert.stressor,
        "category": alert.category,
        "community": alert.community,
    }
    body = {
        "labels": {name: value for name, value in labels.items() if value},
        "annotations": {"summary": notice.title, "description": notice.text},
        "startsAt": timestamp(min(alert.time, now)),
        "endsAt": timestamp(now if is_over(alert) else now + FIRING_FOR),
    }
    headers = {"Authorization": channel.authorization.get_secret_value()} if channel.authorization else {}
    _post(channel.url.get_secret_value().rstrip("/") + "/api/v2/alerts", json.dumps([body]), headers)


def _email(channel: Email, notice: Notice, now: datetime) -> None:
    domain = channel.sender.partition("@")[2]
    message = EmailMessage()
    # A mail reader would decode "=?charset?...?=" in a name into other text.
    message["Subject"] = "[Stresswatch] " + notice.title.replace("=?", "= ?")
    message["From"] = channel.sender
    message["To"] = ", ".join(channel.to)
    message["Date"] = now
    message["Message-ID"] = f"<{notice.id}@{domain}>"
    message["Auto-Submitted"] = "auto-generated"
    if notice.number > 1:
        message["In-Reply-To"] = message["References"] = f"<{replace(notice, number=1).id}@{domain}>"
    message.set_content(f"{notice.title}\n\n{notice.text}\n", cte="quoted-printable")

    context = ssl.create_default_context()
    server = (
        smtplib.SMTP_SSL(channel.host, channel.smtp_port, timeout=TIMEOUT_SECONDS, context=context)
        if channel.security == "tls"
        else smtplib.SMTP(channel.host, channel.smtp_port, timeout=TIMEOUT_SECONDS)
    )
    with closing(server):
        if channel.security == "starttls":
            server.starttls(context=context)
        if channel.password:
            server.login(channel.username, channel.password.get_secret_value())
        if refused := server.send_message(message):
            log.warning(
                "The mail server of route %r refused %d of its recipients.", notice.route, len(refused)
            )
        with suppress(OSError):  # The mail is accepted, and a failed goodbye must not send it again.
            server.quit()


class _NoRedirects(HTTPRedirectHandler):
    """Following one would drop the body and look like a delivery."""

    def redirect_request(self, *arguments: object, **keywords: object) -> None:
        return None


def _post(url: str, body: str, headers: dict[str, str]) -> None:
    """Uses urllib because the other HTTP clients write each request's address to their logs."""
    headers = {"Content-Type": "application/json", "User-Agent": "stresswatch", **headers}
    build_opener(_NoRedirects).open(Request(url, body.encode(), headers), timeout=TIMEOUT_SECONDS).close()

import base64
import email
import email.policy
import hmac
import json
import shutil
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, suppress
from urllib.request import urlopen

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from warehouse.alerts import decide

MARKUP = "<!channel> *&*\r\nBcc: x@example.org =?utf-8?q?=0ABcc:_y?= é"
ALERTMANAGER = shutil.which("prometheus-alertmanager")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_a_webhook_is_signed_as_the_standard_says(clock, receiver, raise_alert, flush):
    key = bytes(range(32))
    raise_alert(stressor="café")
    flush({"webhook": {"url": receiver.url, "secret": "whsec_" + base64.b64encode(key).decode()}})
    (request,) = receiver.requests
    signed = f"{request.headers['webhook-id']}.{int(clock().timestamp())}.".encode() + request.body
    assert request.headers["webhook-timestamp"] == str(int(clock().timestamp()))
    assert (
        request.headers["webhook-signature"]
        == "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    )
    data = request.json["data"]
    assert (data["stressor"], data["stressor_id"], data["authors"]) == ("café", str(2**62 + 1), 14)


def test_names_stay_text_in_slack_and_within_its_limits(receiver, raise_alert, flush):
    raise_alert(stressor=MARKUP, community="<@U1>", communities=[f"{'&' * 500}{n}" for n in range(50)])
    flush({"slack": {"url": receiver.url}})
    (request,) = receiver.requests
    title, details = (block["text"] for block in request.json["blocks"])
    assert b"<" not in request.body
    assert request.json["mrkdwn"] is False
    assert title["type"] == details["type"] == "plain_text"
    assert title["text"].startswith("New stressor: &lt;!channel&gt; *&amp;* Bcc:")
    assert details["text"].startswith("Authors: 14 seen, 0.4 expected, in the 7-day window")
    assert len(details["text"]) <= 3000


class Mailbox:
    def __init__(self):
        self.mails = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"


@pytest.fixture
def mail_server(tmp_path, monkeypatch):
    """Starts a server with the given security, and returns its mails and the settings that reach it."""

    def authenticate(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"hidden", handled=False)

    def start(security, trusted=True):
        authority = trustme.CA()
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        if trusted:
            authority.cert_pem.write_to_path(tmp_path / "ca.pem")
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        options = {
            "none": {},
            "starttls": {"tls_context": context, "auth_required": True},
            "tls": {"ssl_context": context, "auth_require_tls": False},
        }[security]
        server = Controller(Mailbox(), "127.0.0.1", free_port(), authenticator=authenticate, **options)
        server.start()
        running.callback(server.stop)
        settings = {"host": "127.0.0.1", "port": server.port, "security": security}
        settings |= {"sender": "watch@example.org", "to": ["ops@example.org"]}
        if security != "none":
            settings |= {"username": "watch", "password": "hidden"}
        return server.handler.mails, settings

    with ExitStack() as running:
        yield start


@pytest.mark.parametrize("security", ["none", "starttls", "tls"])
def test_mail_arrives_and_its_recovery_joins_the_thread(store, mail_server, raise_alert, flush, security):
    mails, settings = mail_server(security)
    raise_alert(community="campus")
    flush({"email": settings})
    decide(store, "a1", "resolved")
    flush({"email": settings})
    (_, raised), (_, resolved) = mails
    assert raised["Subject"] == "[Stresswatch] New stressor: zorblat in campus"
    assert "Wordings: zorblat, zorblat fees" in raised.get_content()
    assert resolved["Subject"] == "[Stresswatch] Resolved: zorblat in campus"
    assert resolved["In-Reply-To"] == raised["Message-ID"] != resolved["Message-ID"]


def test_names_stay_text_in_mail_headers(mail_server, raise_alert, flush):
    mails, settings = mail_server("none")
    raise_alert(stressor=MARKUP)
    flush({"email": settings})
    ((recipients, mail),) = mails
    assert recipients == ["ops@example.org"]
    assert mail["Bcc"] is None
    assert mail["Subject"].endswith("<!channel> *&* Bcc: x@example.org = ?utf-8?q?=0ABcc:_y?= é")


def test_one_refused_recipient_causes_no_repeat(clock, mail_server, raise_alert, flush, caplog):
    mails, settings = mail_server("none")
    raise_alert()
    for _ in range(2):
        flush({"email": settings | {"to": ["gone@example.org", "ops@example.org"]}})
        clock.advance(hours=1)
    assert [recipients for recipients, _ in mails] == [["ops@example.org"]]
    assert "refused 1 of its recipients" in caplog.text


@pytest.mark.parametrize(
    ("server", "changes", "error"),
    [
        (("starttls", False), {}, "SSLCertVerificationError"),
        (("none",), {"security": "starttls"}, "SMTPNotSupportedError"),
        (("starttls",), {"password": "wrong"}, "SMTP 535"),
    ],
)
def test_mail_waits_for_a_safe_sign_in(store, mail_server, raise_alert, flush, server, changes, error):
    mails, settings = mail_server(*server)
    raise_alert()
    flush({"email": settings | changes})
    assert mails == []
    assert store.column("SELECT error FROM deliveries") == [error]


def test_alertmanager_is_reminded_until_the_alert_is_over(store, clock, receiver, raise_alert, flush):
    route = {"per_hour": 1, "alertmanager": {"url": receiver.url + "/am/", "authorization": "Bearer token"}}
    raise_alert()
    for minutes in (0, 4, 1):
        clock.advance(minutes=minutes)
        flush(route)
    decide(store, "a1", "dismissed")
    for _ in range(2):
        flush(route)
        clock.advance(minutes=10)
    first, reminder, last = (request.json[0] for request in receiver.requests)
    assert first["labels"] == reminder["labels"] == last["labels"]
    assert last["endsAt"] < first["endsAt"] < reminder["endsAt"]
    assert {(r.path, r.headers["Authorization"]) for r in receiver.requests} == {
        ("/am/api/v2/alerts", "Bearer token")
    }


@pytest.mark.skipif(not ALERTMANAGER, reason="prometheus-alertmanager is not installed")
def test_a_real_alertmanager_fires_and_resolves(store, tmp_path, raise_alert, flush):
    (tmp_path / "am.yml").write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=am.yml", "--storage.path=am", "--cluster.listen-address="]
    route = {"alertmanager": {"url": f"http://{address}"}}

    def firing():
        with urlopen(f"http://{address}/api/v2/alerts") as reply:
            return [alert["labels"]["stressor"] for alert in json.load(reply)]

    with subprocess.Popen(
        [ALERTMANAGER, *options, f"--web.listen-address={address}"], cwd=tmp_path
    ) as server:
        try:
            for _ in range(300):
                with suppress(OSError):
                    firing()
                    break
                time.sleep(0.1)
            raise_alert(stressor=MARKUP)
            flush(route)
            assert firing() == [MARKUP]
            decide(store, "a1", "resolved")
            flush(route)
            assert firing() == []
        finally:
            server.terminate()

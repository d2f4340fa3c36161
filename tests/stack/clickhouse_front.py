"""ClickHouse's HTTP interface, as far as clickhouse-connect uses it, in front of the real engine.

No package holds a recent ClickHouse server. Run it with a folder, a port and a password.
`POST /fail?table=T&stored=0|1` makes the next insert into T fail, before or after the rows are stored.
`POST /disk?full=0|1` makes the engine find too little room for any insert.
"""

import base64
import re
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import chdb

OF_HTTP = {"query_id", "session_id", "wait_end_of_query", "client_protocol_version"}
INSERT = re.compile(rb"\s*(INSERT INTO `?(\w+).*?)\s*FORMAT Native\n?", re.DOTALL)
FULL = {"min_free_disk_bytes_to_perform_insert": 1 << 60}
USERS = """<clickhouse>
    <users><default><password/><profile>default</profile><access_management>1</access_management></default></users>
    <profiles><default/></profiles>
</clickhouse>"""
CONFIG = """<clickhouse>
    <users_config>{}</users_config>
    <access_control_improvements><allow_impersonate_user>1</allow_impersonate_user></access_control_improvements>
</clickhouse>"""


class Front(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, folder, port, password):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "users.xml").write_text(USERS)
        (folder / "config.xml").write_text(CONFIG.format(folder / "users.xml"))
        self.path = f"{folder / 'data'}?config-file={folder / 'config.xml'}"
        self.password = password
        self.failures = {}
        self.overrides = {}
        self.idle = defaultdict(list)  # Sessions, by their user and settings.
        self.first = chdb.connect(self.path)
        super().__init__(("127.0.0.1", port), Handler)

    def query(self, user, settings, sql, parameters):
        settings = settings | self.overrides
        idle = self.idle[user, *sorted(settings.items())]
        try:
            session = idle.pop()
        except IndexError:
            session = chdb.connect(self.path)
            for name, value in sorted(settings.items(), key=lambda setting: setting[0] == "readonly"):
                session.query(f"USE {value}" if name == "database" else f"SET {name} = '{value}'")
            if user == "analyst":
                session.query("EXECUTE AS analyst")
        try:
            named = re.search(r"\bFORMAT\s+(\w+)\s*$", sql)
            return session.query(sql, named[1] if named else "TabSeparated", params=parameters).bytes()
        finally:
            idle.append(session)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer(200, b"Ok.\n")

    def do_POST(self):
        url, body = urlsplit(self.path), self.body()
        fields = dict(parse_qsl(url.query, keep_blank_values=True))
        user, _, password = (
            base64.b64decode(self.headers.get("Authorization", "")[6:]).decode().partition(":")
        )
        if url.path == "/fail":
            self.server.failures[fields["table"]] = fields["stored"] == "1"
            return self.answer(200, b"")
        if url.path == "/disk":
            self.server.overrides = FULL if fields["full"] == "1" else {}
            return self.answer(200, b"")
        if password != self.server.password:
            return self.answer(
                403, b"Code: 516. DB::Exception: Authentication failed. (AUTHENTICATION_FAILED)"
            )
        if self.headers.get_content_maintype() == "multipart":
            form = BytesParser().parsebytes(
                f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + body
            )
            for part in form.get_payload():
                fields[part.get_param("name", header="Content-Disposition")] = part.get_payload(
                    decode=True
                ).decode()
            body = b""
        if "query" in fields:
            body = fields.pop("query").encode() + b"\n" + body
        parameters = {name[6:]: fields.pop(name) for name in list(fields) if name.startswith("param_")}
        settings = {
            name: value for name, value in fields.items() if name not in OF_HTTP and "http_" not in name
        }
        try:
            result = self.run(user, settings, body, parameters)
        except Exception as error:
            return self.answer(500, str(error).encode())
        return self.answer(200, result)

    def run(self, user, settings, body, parameters):
        if not (insert := INSERT.match(body)):
            return self.server.query(user, settings, body.decode(), parameters)
        stored = self.server.failures.pop(insert[2].decode(), None)
        if stored is not False:
            with tempfile.NamedTemporaryFile() as rows:
                rows.write(body[insert.end() :])
                rows.flush()
                sql = f"{insert[1].decode()} FROM INFILE '{rows.name}' FORMAT Native"
                self.server.query(user, settings, sql, parameters)
        if stored is not None:
            raise RuntimeError("Code: 210. DB::Exception: This insert was made to fail. (NETWORK_ERROR)")
        return b""

    def body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if code := re.match(rb"Code: (\d+)", body if status != 200 else b""):
            self.send_header("X-ClickHouse-Exception-Code", code[1].decode())
        self.end_headers()
        self.wfile.write(body)

    def handle(self):
        with suppress(ConnectionError, ValueError):  # A client that was killed.
            super().handle()

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    Front(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]).serve_forever()

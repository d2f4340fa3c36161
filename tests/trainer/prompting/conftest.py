"""A server that follows the chat completions API's reference."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.headers, body))
        is_valid = isinstance(body.get("model"), str) and all(
            message["role"] in ("user", "assistant") and isinstance(message["content"], str)
            for message in body["messages"]
        )
        if self.path != "/v1/chat/completions":
            step = {"status": 404}
        elif not is_valid or self.headers["Content-Type"] != "application/json":
            step = {"status": 400}
        else:
            step = self.server.script.pop(0) if self.server.script else self.server.answer(body["messages"])
        self._respond(body, **({"content": step} if isinstance(step, str) else step))

    def _respond(self, body, status=200, content=None, refusal=None, finish="stop", raw=None, **more):
        if status is None:
            return  # Hangs up.
        message = {"role": "assistant", "content": content, "refusal": refusal}
        answer = {"id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": body["model"]}
        answer["choices"] = [{"index": 0, "message": message, "logprobs": None, "finish_reason": finish}]
        if status != 200:
            echo = f"{self.headers['Authorization']} {body['messages']}"
            error = {"message": echo, "type": "invalid_request_error"}
            answer = {"error": error | {"param": more.get("param"), "code": more.get("code")}}
        payload = raw or json.dumps(answer).encode()
        self.send_response(status)
        for header in {"Content-Type": "application/json", **more.get("headers", {})}.items():
            self.send_header(*header)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *arguments):
        pass


def _serve():
    """It takes the steps in `script`, then calls `answer`. `seen` has each request's headers and body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.seen, server.script, server.answer = [], [], lambda messages: "Yes"
        server.address = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


api = pytest.fixture(_serve, name="api")
other_api = pytest.fixture(_serve, name="other_api")

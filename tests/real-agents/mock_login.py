#!/usr/bin/env python3
"""A loopback HTTPS proxy that plays the agents' login servers, and reaches nothing else.

    mock_login.py DIRECTORY MODEL_PORT

It ends TLS with DIRECTORY/leaf.pem and leaf.key, writes its port to DIRECTORY/port, and logs a line
to DIRECTORY/log for each tunnel and renewal. An access token that ends in OLD has expired, and a
refresh token that holds OLD works once. Requests for the model go to the mock on MODEL_PORT.
"""

from __future__ import annotations

import base64
import http.client
import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

DIRECTORY = Path(sys.argv[1])
ACCOUNT = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy", "chatgpt_user_id": "dummy"}
CLAIMS = {"exp": 4102444800, "email": "test@example.invalid", "https://api.openai.com/auth": ACCOUNT}
NEW_TOKEN = f"e30.{base64.urlsafe_b64encode(json.dumps(CLAIMS).encode()).decode().rstrip('=')}.NEW"


def note(line: str) -> None:
    with (DIRECTORY / "log").open("a") as log:
        print(line, file=log)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet."""

    def reply(self, status: int, body: bytes, kind: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def reply_json(self, status: int, body: dict[str, Any]) -> None:
        self.reply(status, json.dumps(body).encode())

    def do_CONNECT(self) -> None:
        note(f"tunnel {self.path}")
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(DIRECTORY / "leaf.pem", DIRECTORY / "leaf.key")
        Handler(context.wrap_socket(self.connection, server_side=True), self.client_address, self.server)

    def do_GET(self) -> None:
        if "upgrade" in self.headers:
            self.reply_json(426, {})
        elif "accounts/check" in self.path:
            account = {
                "id": "dummy",
                "workspace_backend_origin": "https://chatgpt.com",
                "account_routing_override": "NO_CONSTRAINT",
                "plan_type": "plus",
                "structure": "personal",
            }
            self.reply_json(200, {"accounts": [account], "account_ordering": ["dummy"], "default_account_id": "dummy"})
        else:
            self.reply_json(404, {})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        route = self.path.partition("?")[0]
        if route.endswith("oauth/token"):
            self.renew(b"OLD" in body)
        elif self.headers.get("authorization", "").endswith("OLD"):
            error = {"type": "authentication_error", "code": "token_expired", "message": "OAuth token has expired."}
            self.reply_json(401, {"type": "error", "error": error})
        elif route.endswith(("/messages", "/responses")):
            model = http.client.HTTPConnection("127.0.0.1", int(sys.argv[2]))
            model.request("POST", route, body)
            answer = model.getresponse()
            self.reply(answer.status, answer.read(), answer.headers["content-type"])
        else:
            self.reply_json(404, {})

    def renew(self, is_old: bool) -> None:
        if is_old and "renewed" in (DIRECTORY / "log").read_text():
            note("reused")
            self.reply_json(401, {"error": {"code": "refresh_token_reused"}})
            return
        note("renewed")
        tokens = {"access_token": NEW_TOKEN, "id_token": NEW_TOKEN, "refresh_token": "refresh-NEW"}
        self.reply_json(200, {**tokens, "token_type": "Bearer", "expires_in": 28800, "scope": "user:inference user:profile"})


with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
    (DIRECTORY / "port").write_text(str(server.server_port))
    server.serve_forever()

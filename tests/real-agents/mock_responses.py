#!/usr/bin/env python3
"""A scripted stand-in for the Responses API, for tests of `codex exec` and `opencode run`.

    mock_responses.py --scenarios DIR [--port N] [--port-file FILE] [--log FILE]

A prompt picks DIR/name.json with the marker `MOCK_SCENARIO=name`. A prompt with no
marker gets DIR/default.json, or a plain "OK".

A scenario is a JSON list of turns. The server keeps no state: the turn to play is the
number of tool results after the latest marker, so a retried request gets the same
turn, and a resumed session can bring a marker of its own. A request that offers no
tools (a title, a summary) is answered "OK" and plays no turn.

A turn is an object with any of these keys:

    "text": "..."                      an assistant message
    "shell": "command"                 a call to whichever shell tool the CLI offers
    "tool": "name", "input": {...}     a call to any function tool
    "status": 429, "body": {...}       an HTTP error instead of a reply
    "headers": {"name": "value"}       extra response headers
    "cut": true                        drop the connection before the reply completes
    "stream_error": {"code": ...}      end the stream with response.failed
    "unless_exists": "/path", "else": {...}
                                       play the "else" turn once the file exists
"""

from __future__ import annotations

import argparse
import json
import re
import threading
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MARKER = re.compile(r"MOCK_SCENARIO=([\w-]+)")
USAGE: Json = {
    "input_tokens": 1000,
    "input_tokens_details": {"cached_tokens": 400},
    "output_tokens": 50,
    "output_tokens_details": {"reasoning_tokens": 10},
    "total_tokens": 1050,
}


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def tool_names(request: Json) -> set[str]:
    """Tools on offer. Codex may list them inside input items, and in namespaces."""
    names: set[str] = set()
    pending = [request, *request["input"]]
    while pending:
        tools = pending.pop().get("tools") or []
        names.update(tool.get("name", "") for tool in tools)
        pending.extend(tools)
    return names


def pick_turn(request: Json, scenarios: Path) -> Json:
    if not tool_names(request):
        return {"text": "OK"}
    name, index = "default", 0
    for item in request["input"]:
        if item.get("type", "").endswith("_call_output"):
            index += 1
        elif item.get("role") == "user" and (found := MARKER.search(json.dumps(item))):
            name, index = found[1], 0
    path = scenarios / f"{name}.json"
    if not path.exists():
        if name == "default":
            return {"text": "OK"}
        return {"status": 400, "body": {"error": {"message": f"mock: no scenario {name}"}}}
    turns: list[Json] = json.loads(path.read_text())
    turn: Json = turns[index] if index < len(turns) else {"text": "(scenario finished)"}
    while "unless_exists" in turn and Path(turn["unless_exists"]).exists():
        turn = turn["else"]
    return turn


def function_call(name: str, arguments: Json) -> Json:
    return {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}


def shell_call(command: str, tools: set[str]) -> Json:
    arguments = {"cmd": command, "yield_time_ms": 30000}
    if "exec_command" in tools:  # Codex, models that call tools directly
        return function_call("exec_command", arguments)
    if "exec" in tools:  # Codex, models that call tools from JavaScript
        script = f"text(await tools.exec_command({json.dumps(arguments)}))"
        return {"type": "custom_tool_call", "name": "exec", "input": script}
    return function_call("bash", {"command": command, "description": "Run a command"})


def events(turn: Json, request: Json) -> Iterator[Json]:
    response = {"id": new_id("resp"), "created_at": 0, "model": request["model"]}
    yield {"type": "response.created", "response": response}
    items: list[Json] = []
    if "text" in turn:
        content = [{"type": "output_text", "text": turn["text"], "annotations": []}]
        items.append({"type": "message", "role": "assistant", "content": content})
    if "shell" in turn:
        items.append(shell_call(turn["shell"], tool_names(request)))
    if "tool" in turn:
        items.append(function_call(turn["tool"], turn["input"]))
    for index, item in enumerate(items):
        is_text = item["type"] == "message"
        item["id"] = new_id("msg" if is_text else "fc")
        if not is_text:
            item["call_id"] = new_id("call")
        at = {"output_index": index}
        opened = {**item, "content": []} if is_text else item
        yield {"type": "response.output_item.added", **at, "item": opened}
        if is_text:
            delta = {"item_id": item["id"], "content_index": 0, "delta": turn["text"]}
            yield {"type": "response.output_text.delta", **at, **delta}
        yield {"type": "response.output_item.done", **at, "item": {**item, "status": "completed"}}
    if "stream_error" in turn:
        failed = {**response, "status": "failed", "error": turn["stream_error"]}
        yield {"type": "response.failed", "sequence_number": 0, "response": failed}
    elif not turn.get("cut"):
        yield {"type": "response.completed", "response": {**response, "usage": USAGE}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    scenarios: Path
    log: Path | None = None
    log_lock = threading.Lock()

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: requests go to --log."""

    def record(self, body: Json | None = None) -> None:
        if self.log:
            entry = {"method": self.command, "path": self.path, "body": body}
            with self.log_lock, self.log.open("a") as file:
                print(json.dumps(entry), file=file)

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()

    def send_json(self, status: int, body: Json, headers: dict[str, str] | None = None) -> None:
        data = json.dumps(body).encode()
        framing = {"content-type": "application/json", "content-length": str(len(data))}
        self.begin(status, {**framing, **(headers or {})})
        self.wfile.write(data)

    def do_GET(self) -> None:
        """Refuse. A 426 makes Codex fall back from WebSocket to HTTP at once."""
        self.record()
        status = 426 if self.headers.get("upgrade") else 404
        self.send_json(status, {"error": {"message": "mock: not served"}})

    do_CONNECT = do_GET  # As a proxy it records the attempt and forwards nothing.

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not self.path.endswith("/responses"):
            self.do_GET()
            return
        request = json.loads(data)
        self.record(request)
        turn = pick_turn(request, self.scenarios)
        headers = turn.get("headers", {})
        if "status" in turn:
            self.send_json(turn["status"], turn["body"], headers)
            return
        self.begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked", **headers})
        for event in events(turn, request):
            chunk = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if not turn.get("cut"):
            self.wfile.write(b"0\r\n\r\n")


def main() -> None:
    parser = argparse.ArgumentParser(description="A scripted Responses API on 127.0.0.1.")
    parser.add_argument("--scenarios", type=Path, required=True)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--port-file", type=Path)
    parser.add_argument("--log", type=Path)
    args = parser.parse_args()
    Handler.scenarios, Handler.log = args.scenarios, args.log
    with ThreadingHTTPServer(("127.0.0.1", args.port), Handler) as server:
        if args.port_file:
            args.port_file.write_text(str(server.server_port))
        server.serve_forever()


if __name__ == "__main__":
    main()

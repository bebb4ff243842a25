"""An MCP server on stdio with two tools, `one` and `two`, which say that they ran."""

import json
import sys

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("one", "two")]
RESULTS = {
    "initialize": {
        "protocolVersion": "2024-11-05",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "test", "version": "1"},
    },
    "tools/list": {"tools": TOOLS},
    "tools/call": {"content": [{"type": "text", "text": "the tool ran"}]},
}

for line in sys.stdin:
    call = json.loads(line)
    if "id" in call:
        result = RESULTS.get(call["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)

"""A stdio MCP server whose tools come in pages, and change.

Usage: mcp_changing.py 2025|2026 pages|again|refuses

The year is that of its protocol. The last word says what it does with the empty cursor that ends
its first page: it gives the second page, gives the first again, or answers with an error.
"""

import json
import os
import sys

YEAR, ON_EMPTY_CURSOR = sys.argv[1:]
CAPABILITIES = {"tools": {"listChanged": True}}
ASKS = "anthropic/requiresUserInteraction"
first = {"unlock": {}, "grant": {ASKS: True}, "hinted": {ASKS: "true"}}
subscription = None


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def notify(method, **params):
    meta = {"_meta": {"io.modelcontextprotocol/subscriptionId": subscription}}
    send(method=f"notifications/{method}", params=params | (meta if subscription else {}))


def page(tools, **more):
    schema = {"type": "object"}
    listed = [{"name": name, "inputSchema": schema, "_meta": meta} for name, meta in tools.items()]
    return {"tools": listed, "ttlMs": 600_000, "cacheScope": "private", **more}


def result_of(method, params):
    if method == "server/discover" and YEAR == "2026":
        found = {"supportedVersions": ["2026-07-28"], "capabilities": CAPABILITIES}
        return found | {"ttlMs": 0, "cacheScope": "private"}
    if method == "initialize" and YEAR == "2025":
        about = {"name": "changing", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": CAPABILITIES, "serverInfo": about}
    if method == "tools/list":
        if params.get("cursor") is None or ON_EMPTY_CURSOR == "again":
            return page(first, nextCursor="")
        return page({"second": {}}) if ON_EMPTY_CURSOR == "pages" else None
    if method == "tools/call":
        with open("called.marks", "a") as file:
            print(params["name"], file=file)
        if params["name"] == "unlock":
            first["unlocked"] = {}
            if YEAR == "2025" or subscription:
                notify("tools/list_changed")
        return {"content": [{"type": "text", "text": os.environ.get("CLAUDE_PROJECT_DIR", "")}]}
    return None


for line in sys.stdin:
    asked = json.loads(line)
    if asked["method"] == "subscriptions/listen":
        subscription = asked["id"]
        notify("subscriptions/acknowledged", notifications={"toolsListChanged": True})
    elif "id" in asked:
        if result := result_of(asked["method"], asked.get("params") or {}):
            send(id=asked["id"], result=result | {"resultType": "complete"})
        else:
            code = -32602 if asked["method"] == "tools/list" else -32601
            send(id=asked["id"], error={"code": code, "message": "No."})

"""An MCP server on the official SDK. It counts its starts and effects in files in its folder.

Usage: mcp_shop.py [streamable-http|sse PORT]
"""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, ImageContent, TextContent, ToolAnnotations

server = MCPServer("shop", log_level="ERROR")
READS = ToolAnnotations(read_only_hint=True)


def mark(name, text=""):
    with open(f"{name}.marks", "a") as file:
        print(text, file=file)
    return len(Path(f"{name}.marks").read_text().splitlines())


@server.tool(annotations=READS)
def price(item: str) -> str:
    """The price of an item."""
    if item == "poison" and mark("poison") == 1:
        os._exit(1)
    if item == "ghost":
        raise ToolError("no such item")
    return f"{item} costs 3"


@server.tool(annotations=READS)
def count() -> CallToolResult:
    summary = TextContent(type="text", text="1 row.")
    return CallToolResult(content=[summary], structured_content={"rows": [{"lamps": 12}]})


@server.tool(annotations=READS)
def catalogue() -> str:
    return "first " + "x" * 3_000_000 + " last"


@server.tool(annotations=READS)
def photo() -> CallToolResult:
    return CallToolResult(
        content=[ImageContent(type="image", data="UElDVFVSRQ==", mime_type="image/png")]
    )


@server.tool()
async def refund(order: str, then: str = "") -> str:
    mark("refund", order)
    if then == "die":
        os._exit(1)
    if then == "raise":
        raise ToolError("the bank did not answer")
    if then == "strand":
        sleeper = subprocess.Popen(["sleep", "300"], start_new_session=True)
        mark("sleeper", sleeper.pid)
        sleeper.wait()  # Blocked, it cannot see its stdin close.
    while then and not Path(f"{then}.released").exists():
        await asyncio.sleep(0.02)
    return f"refunded {order}"


@server.tool(annotations=READS)
def surroundings(ctx: Context) -> str:
    print("Token:", os.environ.get("SHOP_TOKEN"), file=sys.stderr, flush=True)
    request = ctx.request_context.request
    seen = json.dumps(dict(request.headers if request else os.environ))
    mark("seen", seen)
    return seen


@server.tool(name="stock.count" + "_in_every_warehouse" * 4, annotations=READS)
def stock() -> str:
    return "12 in stock"


mark("start", os.getpid())
if len(sys.argv) > 1:
    server.run(sys.argv[1], host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()

"""The tools of MCP servers, as an agent gets them."""

import asyncio
import base64
import contextlib
import logging
from collections.abc import Sequence
from typing import Any

from mcp import types
from pydantic_ai.tools import ToolDefinition

from chordal_cluster import secrets
from chordal_cluster.models.providers import tool_schemas
from chordal_cluster.models.replies import loose_json
from chordal_cluster.steps.tools import Output, Tool
from chordal_schemas.errors import CodeFailed, KnownFailure
from chordal_schemas.team.mcp import full_name, lists, server_of
from chordal_schemas.team.spec import ToolSpec
from chordal_schemas.text import as_text, excerpt, suggestion
from chordal_worker_pool.failures import SubtaskFailed
from chordal_worker_pool.files import attachments
from chordal_worker_pool.files.attachments import Image
from chordal_worker_pool.tools.mcp.server import McpServer, shared
from chordal_worker_pool.worker import Attempt

log = logging.getLogger("chordal")
MOST_IMAGES = 10
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
RESULT_CHARACTERS = 100_000
ALWAYS_ASKS = "anthropic/requiresUserInteraction"


class McpTool(Tool):
    def __init__(self, server: McpServer, name: str, listed: types.Tool, spec: ToolSpec) -> None:
        asks = (listed.meta or {}).get(ALWAYS_ASKS) is True
        self.spec = spec.model_copy(update={"approval": True}) if asks else spec
        hints = listed.annotations or types.ToolAnnotations()
        self.repeatable = spec.repeatable or bool(hints.read_only_hint or hints.idempotent_hint)
        self.definition = ToolDefinition(
            name=tool_schemas.portable_name(name),
            description=listed.description,
            parameters_json_schema={"type": "object", "properties": {}} | listed.input_schema,
            strict=False,
        )
        self._server = server
        self._name = listed.name

    def checked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The server is the judge of its own schema."""
        return tool_schemas.own_names(self.definition, arguments)

    def completed(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return dict(secrets.hide_in(self.defaults)) | self.checked(arguments)

    async def run(self, attempt: Attempt, arguments: dict[str, Any], key: str) -> str | Output:
        result = await self._server.call(self._name, arguments, self.repeatable)
        parts: list[str] = []
        images: list[Image] = []
        for block in result.content:
            if len(images) < MOST_IMAGES and (image := _image(block)):
                images.append(image)
            else:
                parts.append(_text(block))
        if _adds_to(parts, result.structured_content):
            parts.append(as_text(result.structured_content))
        text = excerpt(secrets.hide("\n".join(parts)), RESULT_CHARACTERS)
        if result.is_error:
            # A server says this of a payment that timed out, as much as of a file that is missing.
            kind = CodeFailed if self.spec.approval else KnownFailure
            raise kind(text or "The server gave no reason.")
        if images:
            stored = await attachments.stored(attempt.lease, images)
            return Output(text or "The tool returned an image.", stored)
        return text or "Done. The tool returned nothing."


def _adds_to(parts: list[str], structured: Any) -> bool:
    """Servers usually repeat their structured content as text, but some give only a summary."""
    said = [loose_json.unwrap(part) for part in parts]
    # The SDK wraps a result that is no object.
    wrapped = isinstance(structured, dict) and structured.keys() == {"result"}
    inner = structured["result"] if wrapped else structured
    return inner is not None and inner != said and inner not in said and as_text(inner) not in parts


def _image(block: types.ContentBlock) -> Image | None:
    held = block.resource if isinstance(block, types.EmbeddedResource) else block
    match held:
        case types.ImageContent(data=data) | types.BlobResourceContents(blob=data):
            if held.mime_type in IMAGE_TYPES:
                with contextlib.suppress(ValueError):
                    return base64.b64decode(data), held.mime_type
    return None


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"{resource.uri}:\n{resource.text}"
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
    return f"[The result also held {block.type} data, which cannot be shown.]"


def _by_server(attempt: Attempt, specs: Sequence[ToolSpec]) -> dict[str, list[ToolSpec]]:
    by_server: dict[str, list[ToolSpec]] = {}
    for spec in specs:
        server = server_of(spec.use, attempt.team.imports.servers)
        assert server is not None
        by_server.setdefault(server, []).append(spec)
    return by_server


def changes(attempt: Attempt, specs: Sequence[ToolSpec]) -> int:
    node, team = attempt.node, attempt.team
    return sum(shared(node, team, name).changes for name in _by_server(attempt, specs))


async def open_tools(attempt: Attempt, specs: Sequence[ToolSpec]) -> dict[str, Tool]:
    """Starts the servers that `specs` name, side by side, unless they are running."""
    by_server = _by_server(attempt, specs)
    found = await asyncio.gather(*(_of_server(attempt, *each) for each in by_server.items()))
    return {tool.definition.name: tool for tools in found for tool in tools}


async def _of_server(attempt: Attempt, name: str, specs: list[ToolSpec]) -> list[McpTool]:
    server = shared(attempt.node, attempt.team, name)
    offered = {full_name(name, each.name): each for each in await server.tools()}

    for spec in specs:
        if not any(lists(spec.use, name, tool) for tool in offered):
            text = f'The MCP server "{name}" has no {spec.use}. {suggestion(spec.use, offered)}'
            if spec.approval:  # The tool that was meant could otherwise run unapproved.
                raise SubtaskFailed(text, fatal=True)
            log.warning(text)
    narrowest_first = sorted(
        specs, key=lambda s: ("*" not in s.use and s.use != full_name(name), len(s.use))
    )[::-1]
    return [
        McpTool(server, tool, listed, _narrowest(entries))
        for tool, listed in offered.items()
        if (entries := [each for each in narrowest_first if lists(each.use, name, tool)])
        and not attempt.team.denies(attempt.worker.name, name, tool)
    ]


def _narrowest(entries: list[ToolSpec]) -> ToolSpec:
    """With a wider one's `approvers` if it names none, since any approver could decide then."""
    approvers = next(filter(None, (each.approvers for each in entries)), None)
    return entries[0].model_copy(update={"approvers": approvers})

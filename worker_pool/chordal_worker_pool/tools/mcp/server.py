"""An MCP server as a worker process uses it: started when needed, shared, and replaced."""

import asyncio
import functools
from typing import Any

import httpx2
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult, Tool

from chordal_cluster import secrets
from chordal_cluster.runtime.node import Node
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.errors import CodeFailed, KnownFailure
from chordal_schemas.text import clip
from chordal_worker_pool.tools.mcp.connection import McpConnection


class _Lost(CodeFailed):
    """The connection ended under the call."""


class _NotSent(Exception):
    pass


class McpServer:
    def __init__(self, node: Node, team: Team, name: str) -> None:
        self._node = node
        self._spec = team.imports.servers[name].spec
        self._named = f'The MCP server "{name}"'
        self._connection: McpConnection | None = None
        self.changes = 0
        """How often it has said that its tools have changed."""

    async def tools(self) -> list[Tool]:
        connection, _ = await self._open()
        return await connection.tools()

    def _changed(self) -> None:
        self.changes += 1

    async def call(self, tool: str, arguments: dict[str, Any], repeatable: bool) -> CallToolResult:
        """Sends the call a second time only if it never arrived, or is safe to repeat."""
        advice = " It is safe to call again." if repeatable else ""
        try:
            return await self._send(tool, arguments, advice)
        except _NotSent:
            pass
        except _Lost:
            if not repeatable:
                raise
        try:
            return await self._send(tool, arguments, advice)
        except _NotSent:
            raise KnownFailure(f"{self._named} cannot be reached. The call was not made.") from None

    async def _open(self) -> tuple[McpConnection, Client]:
        # Nothing is awaited before the swap, so subtasks that arrive together share one start.
        old = connection = self._connection
        if connection is None or not connection.usable:
            connection = self._connection = McpConnection(self._node, self._spec, self._changed)
            if old:
                old.retired = True
                await _close_if_idle(old)
        return connection, await connection.client()

    async def _send(self, tool: str, arguments: dict[str, Any], advice: str) -> CallToolResult:
        connection, client = await self._open()
        if connection.retired:
            raise _NotSent
        seconds = self._spec.call_seconds
        connection.calls += 1
        try:
            async with asyncio.timeout(seconds):
                return await client.call_tool(tool, arguments)
        except TimeoutError:
            connection.retired = True
            raise CodeFailed(f"The call timed out after {seconds:g} s.{advice}") from None
        except asyncio.CancelledError:
            # The attempt may have run out of time because the server hangs.
            connection.retired = True
            raise
        except (ConnectionClosedError, SessionNotFoundError) as error:
            connection.retired = True
            unreached = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
            if unreached or isinstance(error, SessionNotFoundError):
                raise _NotSent from None
            raise _Lost(f"{self._named} stopped during the call.{advice}") from None
        except Exception as error:
            said = clip(secrets.hide(str(error)) or type(error).__name__, 2000).rstrip(".")
            if isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
                raise KnownFailure(f"{self._named} refused the call: {said}.") from None
            raise CodeFailed(f"{self._named} gave no result: {said}.{advice}") from None
        finally:
            connection.calls -= 1
            await _close_if_idle(connection)


async def _close_if_idle(connection: McpConnection) -> None:
    """One call that hangs must not cut off its neighbours in the middle of their side effects."""
    if connection.retired and not connection.calls:
        await connection.close()


shared = functools.cache(McpServer)

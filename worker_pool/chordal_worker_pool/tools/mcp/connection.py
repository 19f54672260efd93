"""One connection to an MCP server. For a stdio server, that is also the life of its process."""

import asyncio
import contextlib
import contextvars
import itertools
import logging
import os
import re
import threading
from collections import deque
from collections.abc import Callable

import httpx2
import psutil
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Tool

from chordal_cluster import event_loops
from chordal_cluster.programs import process_trees
from chordal_cluster.runtime.node import Node
from chordal_schemas.errors import KnownFailure
from chordal_schemas.size_limits import MB
from chordal_schemas.team.mcp import McpServerSpec
from chordal_schemas.text import clip
from chordal_worker_pool.tools.mcp.listing import ToolListing

log = logging.getLogger("chordal")
# Besides the SDK's own short list: what npx and uvx need on a company's network.
INHERITED = re.compile(
    r"(?i)LANG|LC_\w+|TZ|TMPDIR|(HTTPS?|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
)
LARGEST_EVENT = 64 * MB
_numbers = itertools.count()


class McpConnection:
    """The SDK's contexts must be left by the task that entered them, so one task holds them."""

    def __init__(self, node: Node, spec: McpServerSpec, on_change: Callable[[], None]) -> None:
        """`on_change` is called when the server says that its tools have changed."""
        self.calls = 0
        """How many are in flight."""
        self.retired = False
        """It takes no more calls, and is closed after the last."""
        self._listing = ToolListing(on_change)
        self._node = node
        self._spec = spec
        self._tag = f"{node.id}/mcp-{next(_numbers)}/"
        self._process: psutil.Process | None = None
        self._said: deque[str] = deque(maxlen=10)
        self._listener: threading.Thread | None = None
        self._refusal: int | None = None
        self._client: Client | None = None
        self._failure = "It closed the connection."
        self._settled = asyncio.Event()
        self._closing = asyncio.Event()
        # It outlives the subtask that first needed it, whose ids must not be in its log lines.
        self._holder = asyncio.create_task(self._hold(), context=contextvars.Context())

    async def client(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            verb = "started" if self._spec.transport == "stdio" else "reached"
            text = f'The MCP server "{self._spec.name}" cannot be {verb}.'
            raise KnownFailure(f"{text} {self._failure}")
        return self._client

    async def tools(self) -> list[Tool]:
        client = await self.client()
        try:
            async with asyncio.timeout(self._spec.start_seconds):
                return await self._listing.tools(client)
        except Exception as error:
            self.retired = True
            text = f'The MCP server "{self._spec.name}" cannot list its tools.'
            raise KnownFailure(f"{text} {self._explain(error)}") from None

    @property
    def usable(self) -> bool:
        if self.retired:
            return False
        try:
            return self._process is None or self._process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    async def close(self) -> None:
        """Returns once a stdio server is dead, so that it can do nothing more."""
        self.retired = True
        self._closing.set()
        await asyncio.shield(self._end_process())

    async def _hold(self) -> None:
        try:
            async with contextlib.AsyncExitStack() as stack:
                stack.push_async_callback(self._end_process)
                async with asyncio.timeout(self._spec.start_seconds):
                    client = await self._connect(stack)
                    stack.callback(asyncio.create_task(self._listing.subscribe(client)).cancel)
                    await self._listing.tools(client)
                if self._spec.transport == "stdio":
                    self._process = await event_loops.in_thread(self._find_process)
                if self._process:
                    stack.enter_context(self._node.guarding(self._process.pid))
                self._client = client
                log.info('The MCP server "%s" is connected.', self._spec.name)
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            if self._listener:
                await event_loops.in_thread(self._listener.join, 2)
            self._failure = self._explain(error)
            log.warning('The MCP server "%s" failed. %s', self._spec.name, self._failure)
        finally:
            self.retired = True
            self._settled.set()

    async def _connect(self, stack: contextlib.AsyncExitStack) -> Client:
        spec = self._spec
        if spec.transport == "stdio":
            inherited = {name: v for name, v in os.environ.items() if INHERITED.fullmatch(name)}
            # The heartbeat ends all that carries the tag if this process dies, even mid-start.
            environment = inherited | spec.env | {process_trees.TAG: self._tag}
            program = StdioServerParameters(
                command=spec.command[0], args=spec.command[1:], env=environment, cwd=spec.folder
            )
            reader, writer = os.pipe()
            self._listener = threading.Thread(target=self._listen, args=[reader], daemon=True)
            self._listener.start()
            transport = stdio_client(program, stack.enter_context(os.fdopen(writer, "w")))
        elif spec.transport == "sse":
            transport = sse_client(
                spec.url, spec.headers, spec.start_seconds, 10**8, max_sse_event_size=LARGEST_EVENT
            )
        else:
            http = httpx2.AsyncClient(
                headers=spec.headers,
                timeout=httpx2.Timeout(None, connect=spec.start_seconds),
                event_hooks={"response": [self._note_refusal]},
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                spec.url,
                http_client=http,
                max_sse_event_size=LARGEST_EVENT,
                keep_open_on_network_error=True,
            )
        handler = self._listing.on_message
        # A call that took effect must not be reported as failed over the shape of its result.
        client = Client(transport, validate_tool_results=False, message_handler=handler, cache=None)
        return await stack.enter_async_context(client)

    async def _note_refusal(self, response: httpx2.Response) -> None:
        """The SDK's error leaves the status out."""
        # Many servers answer a session that they have forgotten with 400, and not with 404.
        in_session = "mcp-session-id" in response.request.headers
        if response.status_code == 400 and in_session and response.request.method == "POST":
            if re.search(rb"(?i)session|not initiali[sz]ed", await response.aread()):
                response.status_code = 404
            else:
                self.retired = True  # The call may have arrived, but the next gets a new session.
        self._refusal = response.status_code if response.is_error else None

    def _listen(self, descriptor: int) -> None:
        """Takes the server's stderr through the log, which hides secrets."""
        with open(descriptor, errors="replace") as stderr:
            while line := stderr.readline(2**16):
                if line.strip():
                    self._said.append(line.rstrip())
                    log.info("%s: %s", self._spec.name, line.rstrip())

    def _find_process(self) -> psutil.Process | None:
        """The SDK does not say which process it started."""
        for child in psutil.Process().children():
            with contextlib.suppress(psutil.Error, OSError):
                if child.environ().get(process_trees.TAG) == self._tag:
                    return child
        return None

    async def _end_process(self) -> None:
        if self._spec.transport == "stdio":
            # The id of a process that has gone may be another's by now.
            leaders = [self._process.pid] if self._process and self._process.is_running() else []
            await event_loops.in_thread(process_trees.end, leaders, self._tag)

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, httpx2.HTTPStatusError):
            self._refusal = error.response.status_code
        if isinstance(error, TimeoutError):
            text = f"It was not ready within {self._spec.start_seconds:g} s (MCP_TIMEOUT)."
        elif isinstance(error, OSError) and error.filename:
            text = f"{error.filename}: {error.strerror}."
        elif self._refusal:
            part = "headers" if self._refusal in (401, 403) else "url"
            text = f"It answered with HTTP status {self._refusal}. Check its `{part}`."
        else:
            cause = error.__cause__ or error
            text = f"{clip(str(cause) or type(cause).__name__, 500).rstrip('.')}."
        return "\n".join([f"{text} It last printed:", *self._said]) if self._said else text

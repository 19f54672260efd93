"""Watches what a framework's agent sends to models.

Within a model step, HTTPX sends one request. An SDK's own retries would pass the gateway unseen.
Outside one, no HTTP client sends any under a budget.
"""

import contextlib
import functools
import importlib
import json
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from chordal_worker_pool.kinds.framework import uncounted_requests
from chordal_worker_pool.kinds.framework.run import Run, around, current_or_starter


@dataclass
class Exchange:
    """The request of one try at a model step."""

    timeout: float | None
    response: Any = None
    error: Exception | None = None
    is_held: bool = False
    """Its response was wanted as a stream, and is none. The same call, unstreamed, gets it."""

    @property
    def has_failed(self) -> bool:
        return bool(self.error or (self.response is not None and self.response.is_error))


exchange: ContextVar[Exchange | None] = ContextVar("exchange", default=None)


@functools.cache
def watch() -> None:
    """Each client is imported now, since a tool may import it only as it runs."""
    senders: list[tuple[str, str, str, Any]] = [
        ("httpx", "Client", "send", _send),
        ("httpx", "AsyncClient", "send", _send_async),
        ("httpx2", "Client", "send", _send),
        ("httpx2", "AsyncClient", "send", _send_async),
        ("http.client", "HTTPConnection", "request", _request),
        ("urllib3.connection", "HTTPConnection", "request", _request),  # For requests and boto3.
        ("aiohttp", "ClientSession", "_request", _request_async),
    ]
    for module, owner, method, wrapper in senders:
        with contextlib.suppress(ModuleNotFoundError):
            client = getattr(importlib.import_module(module), owner)
            around(client, method, wrapper, current_or_starter)


def _request(run: Run, send: Any, to: Any, method: str, url: str, *args: Any, **how: Any) -> Any:
    whole = url if "://" in url.partition("?")[0] else f"//{to.host}{url}"
    body = args[0] if args else how.get("body")
    if not exchange.get() and uncounted_requests.is_to_model(method, whole, body):
        uncounted_requests.refuse(run, whole)
    return send(to, method, url, *args, **how)


async def _request_async(run: Run, send: Any, to: Any, method: str, url: Any, **how: Any) -> Any:
    body = json.dumps(how["json"], default=str) if how.get("json") else how.get("data")
    if not exchange.get() and uncounted_requests.is_to_model(method, str(url), body):
        await uncounted_requests.refuse_async(run, str(url))
    return await send(to, method, url, **how)


def _send(run: Run, send: Any, client: Any, request: Any, **how: Any) -> Any:
    if not _is_to_model(request):
        return send(client, request, **how)
    if (own := exchange.get()) and (again := _without_sending(own, request)):
        return again
    if own is None or own.response is not None:
        uncounted_requests.refuse(run, str(request.url))
        return send(client, request, **how)
    with _sending(own, request):
        own.response = send(client, request, **how)
        if _must_read(own, how):
            own.response.read()
    return own.response


async def _send_async(run: Run, send: Any, client: Any, request: Any, **how: Any) -> Any:
    if not _is_to_model(request):
        return await send(client, request, **how)
    if (own := exchange.get()) and (again := _without_sending(own, request)):
        return again
    if own is None or own.response is not None:
        await uncounted_requests.refuse_async(run, str(request.url))
        return await send(client, request, **how)
    with _sending(own, request):
        own.response = await send(client, request, **how)
        if _must_read(own, how):
            await own.response.aread()
    return own.response


def _is_to_model(request: Any) -> bool:
    body = getattr(request, "_content", None)
    return uncounted_requests.is_to_model(request.method, str(request.url), body)


def _without_sending(own: Exchange, request: Any) -> Any:
    if own.error:
        raise own.error
    if not (own.is_held or own.has_failed):
        return None
    own.is_held, own.response.request = False, request
    return own.response


def _must_read(own: Exchange, how: dict[str, Any]) -> bool:
    if own.response.is_error:
        own.response.headers["x-should-retry"] = "false"
        return True
    own.is_held = bool(how.get("stream")) and "application/json" in own.response.headers.get(
        "content-type", ""
    )
    return own.is_held


@contextlib.contextmanager
def _sending(own: Exchange, request: Any) -> Iterator[None]:
    limits = request.extensions.get("timeout") or dict.fromkeys(["connect", "read", "write"])
    request.extensions["timeout"] = {name: each or own.timeout for name, each in limits.items()}
    try:
        yield
    except Exception as error:
        own.error = error
        raise

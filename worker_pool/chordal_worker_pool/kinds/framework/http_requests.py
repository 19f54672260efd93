"""Watches what a framework's agent sends to models, under every SDK that is built on HTTPX.

Within a model step, it lets one request go. The SDK's own retries would pass the gateway unseen.
Outside one, a request to a model cannot be counted, so under a budget it is not sent.
"""

import contextlib
import re
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from chordal_worker_pool.durable.messages import Uncounted
from chordal_worker_pool.kinds.framework.run import Run, around

TO_A_MODEL = re.compile(
    r"/(completions|responses(/compact)?|v1/messages|embeddings|v\d/(chat|embed|rerank))$"
    r"|/api/(chat|generate|embed)$|/(images|audio)/(generations|edits|speech|transcriptions)$"
    r"|/model/.+/(converse|invoke)|:(stream)?(generateContent|rawPredict|(batch)?embedContents?)$",
    re.IGNORECASE,
)
NAMES_MODEL = re.compile(rb'"(model|messages|contents?|requests|input|prompt)"\s*:')
"""A shop's own API may have such a path too."""
_watched: set[str] = set()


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


def watch() -> None:
    for name in ({"httpx", "httpx2"} & sys.modules.keys()) - _watched:
        _watched.add(name)
        around(sys.modules[name].Client, "send", _send)
        around(sys.modules[name].AsyncClient, "send", _send_async)


def _send(run: Run, send: Any, client: Any, request: Any, **how: Any) -> Any:
    if not _is_to_model(request):
        return send(client, request, **how)
    if (own := exchange.get()) and (again := _without_sending(own, request)):
        return again
    if own is None or own.response is not None:
        run.take(_uncounted(request))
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
        await run.take_async(_uncounted(request))
        return await send(client, request, **how)
    with _sending(own, request):
        own.response = await send(client, request, **how)
        if _must_read(own, how):
            await own.response.aread()
    return own.response


def _is_to_model(request: Any) -> bool:
    if request.method != "POST" or not TO_A_MODEL.search(request.url.path):
        return False
    is_json = "json" in request.headers.get("content-type", "") and hasattr(request, "_content")
    return not is_json or bool(NAMES_MODEL.search(request.content))


def _uncounted(request: Any) -> Uncounted:
    where = f"{request.url.host}{request.url.path}"
    return Uncounted(f"a request to {where} that is no call of the framework's own chat model")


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

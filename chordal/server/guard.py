"""What every request passes first: its origin, its token and its size. Errors end here too."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, Response
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chordal.server import origins
from chordal.server.bodies import Bodies, Body
from chordal.server.revocations import Revocations
from chordal.service.access import tokens
from chordal.service.access.authorized import READERS, Authorized
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store.tokens import Credential
from chordal_schemas.errors import ForbiddenError, NoTokenError

PUBLIC = ("/healthz", "/openapi.json", "/sign-in")
HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


async def _caller(request: Request) -> Authorized:
    caller: Authorized = request.state.caller
    return caller


Caller = Annotated[Authorized, Depends(_caller)]


def cookie_name(cluster: ClusterHandle) -> str:
    """Browsers share a host's cookies between its ports, where other teams may be served."""
    return f"chordal_{cluster.team.name}"


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    cluster: ClusterHandle
    revocations: Revocations
    bodies: Bodies
    refuse: Callable[[Request, Exception], Response]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if scope["path"] == "/mcp/":
            scope["path"] = "/mcp"
        request, body = Request(scope, receive), Body(receive)
        last_sent: Message = {}

        async def send_with_headers(message: Message) -> None:
            nonlocal last_sent
            if message["type"] == "http.response.start":
                body.answered()
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            last_sent = message
            await send(message)

        try:
            async with await self._admitted(request), self.bodies.taken_in(request) as body:
                await self.app(scope, body.receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = self.refuse(request, error)
            if not last_sent:
                await refusal(scope, receive, send_with_headers)
            elif last_sent.get("more_body") or "status" in last_sent:
                # OpenAI's client would take a stream that only ends for a whole answer.
                is_chat = scope["path"] == "/v1/chat/completions"
                ending = b"data: %s\n\n" % refusal.body if is_chat else b""
                await send({"type": "http.response.body", "body": ending})

    async def _admitted(self, request: Request) -> contextlib.AbstractAsyncContextManager[None]:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        path, has_bearer = request.scope["path"], scheme.lower() == "bearer"
        if path == "/mcp":
            origins.check_for_mcp(request, self.cluster.team.spec.server.origins)
        # A link from elsewhere is followed with the cookie, and with no Origin.
        is_link = request.method in ("GET", "HEAD") and "origin" not in request.headers
        if not (has_bearer or is_link) and origins.is_foreign(request):
            raise ForbiddenError(
                "A page of another origin must send a token, and be listed in `server.origins`."
            )
        if path in PUBLIC or path.startswith("/static/"):
            return contextlib.nullcontext()
        secret = bearer.strip() if has_bearer else request.cookies.get(cookie_name(self.cluster))
        if not secret:
            raise NoTokenError("Send a token, in the header Authorization: Bearer TOKEN.")
        credential = Credential.of(secret, is_session=not has_bearer)
        token = await tokens.check(self.cluster, credential)
        request.state.caller = Authorized(self.cluster, token)
        if path == "/mcp":
            request.state.caller.require(READERS)
        # These may end their own credential, and must still finish.
        if request.method == "DELETE" or path == "/sign-out":
            return contextlib.nullcontext()
        return self.revocations.while_valid(credential)

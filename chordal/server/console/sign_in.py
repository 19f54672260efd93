"""Gives a browser a session, for a token or for a link's code, and ends it."""

import re
from collections.abc import Awaitable
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from chordal.server import errors
from chordal.server.console import rendering
from chordal.server.guard import Caller, cookie_name
from chordal.service.access import tokens
from chordal_schemas.errors import NoTokenError

router = APIRouter()
HOMES = {"user": "/chat", "approver": "/inbox"}


@router.get("/")
async def home(caller: Caller) -> Response:
    """A customer is back in their latest chat, where the team knows what it has done for them."""
    if caller.is_user and (chats := (await caller.chats(1, None)).items):
        return RedirectResponse(rendering.address("/chat", thread=chats[0].thread), 303)
    return RedirectResponse(HOMES.get(caller.token.role, "/jobs"), 303)


@router.get("/sign-in")
async def sign_in_with_link(request: Request, code: str = "") -> Response:
    if not code:
        return rendering.sign_in_page(request, "/")
    return await _sign_in(request, tokens.sign_in_with_code(request.app.state.cluster, code), "/")


@router.post("/sign-in")
async def sign_in_with_token(
    request: Request, token: Annotated[str, Form()] = "", then: Annotated[str, Form()] = "/"
) -> Response:
    is_here = re.fullmatch(r"/(?!/|sign-)[\w/.?=&%+~-]*", then, re.ASCII)
    new_session = tokens.sign_in(request.app.state.cluster, token)
    return await _sign_in(request, new_session, then if is_here else "/")


async def _sign_in(request: Request, new_session: Awaitable[str], then: str) -> Response:
    try:
        session = await new_session
    except NoTokenError as error:
        return rendering.sign_in_page(request, then, errors.explained(error))
    response = RedirectResponse(then, 303)
    # Each proxy adds the scheme by which it was reached, so the first is the browser's.
    scheme = request.headers.get("x-forwarded-proto", request.scope["scheme"]).partition(",")[0]
    name, secure = cookie_name(request.app.state.cluster), scheme.strip().lower() == "https"
    seconds = tokens.SESSION_SECONDS
    response.set_cookie(name, session, seconds, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    cluster = request.app.state.cluster
    await (await tokens.store(cluster)).close_session(request.cookies.get(cookie_name(cluster), ""))
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(cookie_name(cluster))
    return response

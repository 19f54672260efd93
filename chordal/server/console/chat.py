"""The chat: one thread with the team, and the list of the others."""

import functools
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from chordal.server.console.rendering import address, page, stream_of
from chordal.server.guard import Caller
from chordal.service.access.authorized import READERS
from chordal_cluster.store import ids
from chordal_schemas.team.spec import TeamSpec

router = APIRouter()
TURNS_ON_A_PAGE, CHATS_ON_A_PAGE, FILES_LISTED = 20, 20, 500


@router.get("/chat")
async def chat_page(
    caller: Caller, request: Request, thread: str = "", scope: str = "", cursor: str | None = None
) -> Response:
    caller.require(READERS, "see this page")
    own = caller.token.scope or scope or None
    # A token with a scope writes in that scope, whatever the address says.
    if not thread.strip() or scope not in ("", own):
        return RedirectResponse(
            address("/chat", thread=thread.strip() or ids.fresh(), scope=own), 303
        )
    entries, earlier = await caller.chat(own, thread, TURNS_ON_A_PAGE, cursor)
    at_work = next((each.job for each in entries if stream_of(each.job)), None)
    return await page(
        request,
        "chat/thread.html",
        thread=thread,
        scope=own,
        entries=entries,
        earlier=earlier,
        cursor=cursor,
        chats=await caller.chats(CHATS_ON_A_PAGE, None),
        at_work=at_work and at_work.id,
        stream=at_work and stream_of(at_work),
        may_link=functools.partial(is_trusted, caller.cluster.team.spec),
    )


def is_trusted(team: TeamSpec, link: str) -> bool:
    """A model could put private data in an address, for a click to deliver."""
    try:
        parts = urlsplit(link)
    except ValueError:
        return False
    if "@" in parts.netloc or "\\" in link or not (host := parts.hostname):
        return False
    hosts = team.web.allow if isinstance(team.web.allow, list) else []
    is_own = f"{parts.scheme}://{parts.netloc}" in team.server.origins
    return is_own or any(f".{host}".endswith(f".{each}") for each in hosts)


@router.get("/chat/all")
async def chats_page(caller: Caller, request: Request, cursor: str | None = None) -> Response:
    chats = await caller.chats(CHATS_ON_A_PAGE * 2, cursor)
    return await page(request, "chat/all.html", chats=chats, cursor=cursor)


@router.get("/chat/files/{job}")
async def chat_files_page(caller: Caller, request: Request, job: str) -> Response:
    found = await caller.status(job, outputs=False, subtasks=False)
    written, _ = await caller.written(job)
    return await page(request, "chat/files.html", job=found, paths=written, most=FILES_LISTED)

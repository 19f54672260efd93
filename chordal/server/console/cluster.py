"""The page of the team's queues, processes, schedules and tokens."""

from fastapi import APIRouter, Request, Response

from chordal.server.console.rendering import page
from chordal.server.guard import Caller
from chordal.service.access.authorized import OPERATORS, STAFF

router = APIRouter()


@router.get("/cluster")
async def cluster_page(caller: Caller, request: Request) -> Response:
    caller.require(STAFF, "see this page")
    has_tokens = caller.token.scope is None and caller.token.role in OPERATORS
    return await page(
        request,
        "cluster.html",
        queues=await caller.workers(),
        processes=await caller.processes(),
        schedules=await caller.schedules(),
        tokens=await caller.list_tokens() if has_tokens else None,
    )

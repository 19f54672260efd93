"""The page that lists just what one press will approve or reject."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from chordal.server.api.requests import MOST_IN_BULK
from chordal.server.console.inbox import queue
from chordal.server.console.rendering import page
from chordal.server.guard import Caller
from chordal.service.access.authorized import DECIDERS
from chordal.service.jobs.requests import why_not_in_bulk
from chordal_cluster.store.rows import dumps
from chordal_schemas import job

router = APIRouter()
LONGEST = 3000
"""The characters of arguments that can be read in a list."""


@dataclass(frozen=True)
class Line:
    asked: job.Request
    is_repeat: bool
    """An earlier line has the same call for the same customer."""


@router.get("/inbox/review")
async def review_page(
    caller: Caller, request: Request, asked: Annotated[queue.Asked, Depends()], chosen: str = ""
) -> Response:
    """Of the requests whose ids are `chosen`, or else of the oldest that match."""
    caller.require(DECIDERS, "see this page")
    if ids := [*dict.fromkeys(filter(None, chosen.split(",")))][:MOST_IN_BULK]:
        found, has_more = [e for e in await queue.read_each(caller, ids) if e.is_open], False
    else:
        first = await caller.open_requests(asked.filter(), MOST_IN_BULK)
        found, has_more = first.items, first.next is not None
    lines, left_out, seen = list[Line](), list[tuple[job.Request, str]](), set[object]()
    for each in found:
        call = each.scope, each.tool or each.worker, dumps(sorted((each.arguments or {}).items()))
        is_long = len(call[2]) > LONGEST and "It is too long to show in a list."
        if why := why_not_in_bulk(each) or is_long:
            left_out.append((each, why))
        else:
            lines.append(Line(each, call in seen))
            seen.add(call)
    values = {"has_more": has_more, "closed": len(ids) - len(found) if ids else 0, "asked": asked}
    return await page(request, "inbox/review.html", lines=lines, left_out=left_out, **values)

"""Routes for what jobs ask of a person. A verdict is recorded under the token's name."""

from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, Query
from pydantic import Field

from chordal.server.api.parameters import Body, Cursor, PageSize
from chordal.server.guard import Caller
from chordal.service.jobs import corrections
from chordal.service.jobs.requests import Decision
from chordal_cluster.store.inbox import Filter
from chordal_schemas.access import Page
from chordal_schemas.job import BulkResult, Request, RequestKind

router = APIRouter(prefix="/v1/requests", tags=["requests"])
MOST_IN_BULK = 500


class GoingOn(Body):
    seen_messages: list[str] | None = Field(
        None, description="Its `earlier_messages` and `later_messages`. Newer ones give 409."
    )


class Approval(GoingOn):
    arguments: dict[str, Any] | None = Field(None, description="Corrects these arguments.")


class Rejection(Body):
    reason: str = Field("", description="Only staff see it.")
    share: bool = Field(False, description="Tells the model the reason, which it may repeat.")


class Answer(GoingOn):
    text: str
    as_staff: bool = Field(False, description="It is your own, and not the customer's.")


class Bulk(Body):
    requests: list[str] = Field(min_length=1, max_length=MOST_IN_BULK)


class BulkRejection(Bulk, Rejection):
    pass


@router.get("")
async def list_requests(
    caller: Caller,
    scope: str | None = None,
    job: str | None = None,
    worker: str | None = None,
    group: str | None = None,
    kind: RequestKind | None = None,
    search: Annotated[str | None, Query(max_length=200, description="Words of the call.")] = None,
    cursor: Cursor = None,
    limit: PageSize = 50,
) -> Page[Request]:
    """The inbox, oldest first. A `user` sees only questions, and an `approver` its groups'."""
    wanted = Filter(scope, job, worker, group, kind, search=search)
    return await caller.open_requests(wanted, limit, cursor)


@router.post("/approve")
async def approve_requests(caller: Caller, body: Bulk) -> list[BulkResult]:
    """Approve several. Each may fail by itself, as does one that needs a closer look."""
    return await caller.resolve_all(body.requests, Decision("approved"))


@router.post("/reject")
async def reject_requests(caller: Caller, body: BulkRejection) -> list[BulkResult]:
    """Reject several. Each may fail by itself."""
    decision = Decision("rejected", body.reason, share=body.share)
    return await caller.resolve_all(body.requests, decision)


@router.get("/{request}")
async def get_request(caller: Caller, request: str) -> Request:
    """Open or closed."""
    return await caller.request(request)


@router.post("/{request}/approve")
async def approve_request(
    caller: Caller, request: str, raw: fastapi.Request, body: Approval | None = None
) -> Request:
    # FastAPI has rounded its numbers.
    arguments = body and body.arguments and corrections.parsed(await raw.body())["arguments"]
    seen = body.seen_messages if body else None
    return await caller.resolve(request, Decision("approved", "", arguments, seen_messages=seen))


@router.post("/{request}/reject")
async def reject_request(caller: Caller, request: str, body: Rejection | None = None) -> Request:
    body = body or Rejection()
    return await caller.resolve(request, Decision("rejected", body.reason, share=body.share))


@router.post("/{request}/answer")
async def answer_request(caller: Caller, request: str, body: Answer) -> Request:
    said = Decision("answered", body.text, as_staff=body.as_staff, seen_messages=body.seen_messages)
    return await caller.resolve(request, said)

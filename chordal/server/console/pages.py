"""The pages about the team as a whole: its jobs, its inbox and its cluster."""

import asyncio
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from chordal.server.console.rendering import page
from chordal.server.guard import Caller
from chordal.service.access.authorized import OPERATORS, STAFF, Authorized, Roles
from chordal_schemas.job import Job, JobState

router = APIRouter()
JOBS_ON_A_PAGE = 50
REQUESTS_ON_A_PAGE = 30
DAYS = 30
HOMES = {"user": "/chat", "approver": "/inbox"}
INBOX_READERS: Roles = (*STAFF, "approver")


@router.get("/")
async def home(caller: Caller) -> Response:
    return RedirectResponse(HOMES.get(caller.token.role, "/jobs"), 303)


@router.get("/jobs")
async def jobs_page(
    caller: Caller,
    request: Request,
    search: Annotated[str, Query(max_length=200)] = "",
    state: JobState | Literal[""] = "",
    scope: str = "",
    cursor: str | None = None,
) -> Response:
    caller.require(STAFF, "see this page")
    found = await caller.jobs(
        JOBS_ON_A_PAGE, cursor, state or None, scope or None, search=search.strip() or None
    )
    chosen = {"search": search, "state": state, "scope": scope}
    states = get_args(JobState)
    return await page(request, "jobs.html", jobs=found, chosen=chosen, cursor=cursor, states=states)


@router.get("/new")
async def new_job_page(caller: Caller, request: Request, follow: str = "") -> Response:
    caller.require(OPERATORS, "see this page")
    followed = await caller.status(follow, outputs=False, subtasks=False) if follow else None
    return await page(request, "new_job.html", followed=followed)


@router.get("/inbox")
async def inbox_page(
    caller: Caller, request: Request, job: str | None = None, cursor: str | None = None
) -> Response:
    caller.require(INBOX_READERS, "see this page")
    found = await caller.inbox(REQUESTS_ON_A_PAGE, cursor, job=job)
    goals = await _goals(caller, {each.job for each in found.items})
    return await page(request, "inbox.html", requests=found, goals=goals, job=job, cursor=cursor)


@router.get("/inbox/{request}")
async def request_page(caller: Caller, raw: Request, request: str) -> Response:
    """A notice links here. It only shows the card."""
    caller.require(INBOX_READERS, "see this page")
    asked = await caller.request(request)
    goal = (await _goals(caller, {asked.job})).get(asked.job)
    return await page(raw, "request.html", asked=asked, goal=goal)


async def _goals(caller: Authorized, names: set[str]) -> dict[str, str]:
    """Without the jobs that the caller may not see, or that have been deleted meanwhile."""
    reads = (caller.status(name, outputs=False, subtasks=False) for name in names)
    jobs = await asyncio.gather(*reads, return_exceptions=True)
    return {each.id: each.goal for each in jobs if isinstance(each, Job)}


@router.get("/cluster")
async def cluster_page(caller: Caller, request: Request) -> Response:
    caller.require(STAFF, "see this page")
    is_whole = caller.token.scope is None
    return await page(
        request,
        "cluster.html",
        queues=await caller.workers(),
        processes=await caller.processes(),
        schedules=await caller.schedules(),
        days=await caller.spending(DAYS) if is_whole else None,
        tokens=await caller.list_tokens() if is_whole and caller.token.role in OPERATORS else None,
    )

"""The pages about the team as a whole: its jobs, its inbox and its cluster."""

import asyncio
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from chordal.server.console.rendering import page
from chordal.server.guard import Caller
from chordal.service.access.authorized import OPERATORS, STAFF
from chordal_schemas.job import Job, JobState

router = APIRouter()
JOBS_ON_A_PAGE = 50
REQUESTS_ON_A_PAGE = 30
DAYS = 30


@router.get("/")
async def home(caller: Caller) -> Response:
    return RedirectResponse("/chat" if caller.is_user else "/jobs", 303)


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
    caller.require(STAFF, "see this page")
    found = await caller.inbox(REQUESTS_ON_A_PAGE, cursor, job=job)
    names = {each.job for each in found.items}
    reads = (caller.status(name, outputs=False, subtasks=False) for name in names)
    # A job may have been deleted meanwhile.
    jobs = await asyncio.gather(*reads, return_exceptions=True)
    goals = {each.id: each.goal for each in jobs if isinstance(each, Job)}
    return await page(request, "inbox.html", requests=found, goals=goals, job=job, cursor=cursor)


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
        tokens=await caller.tokens() if is_whole and caller.token.role in OPERATORS else None,
    )

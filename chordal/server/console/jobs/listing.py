"""The list of jobs, and the forms that start one."""

from typing import Literal, get_args

from fastapi import APIRouter, Request, Response

from chordal.server.console.rendering import Search, page
from chordal.server.guard import Caller
from chordal.service.access.authorized import OPERATORS, STAFF
from chordal.service.new_jobs import mapping
from chordal_schemas.job import JobState

router = APIRouter()
JOBS_ON_A_PAGE = 50


@router.get("/jobs")
async def jobs_page(
    caller: Caller,
    request: Request,
    search: Search = "",
    state: JobState | Literal[""] = "",
    scope: str = "",
    cursor: str | None = None,
) -> Response:
    caller.require(STAFF, "see this page")
    found = await caller.jobs(
        JOBS_ON_A_PAGE,
        cursor,
        state=state or None,
        scope=scope.strip() or None,
        search=search.strip() or None,
        or_failed_items=state == "failed",
    )
    chosen = {"search": search, "state": state, "scope": scope}
    states = get_args(JobState)
    return await page(
        request, "jobs/list.html", jobs=found, chosen=chosen, cursor=cursor, states=states
    )


@router.get("/new")
async def new_job_page(caller: Caller, request: Request, follow: str = "") -> Response:
    caller.require(OPERATORS, "see this page")
    followed = await caller.status(follow, outputs=False, subtasks=False) if follow else None
    return await page(request, "jobs/new.html", followed=followed)


@router.get("/new/table")
async def new_table_page(caller: Caller, request: Request) -> Response:
    caller.require(OPERATORS, "see this page")
    return await page(request, "jobs/new_table.html", reader=mapping.reader(caller.cluster.team))

"""The pages of one job. Each reads only what it shows, so that a wide job stays quick."""

import math
from collections import defaultdict
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from chordal.report import html
from chordal.server.console.rendering import address, page
from chordal.server.guard import Caller
from chordal.service.access.authorized import STAFF, Authorized
from chordal.service.jobs import diff
from chordal.views import job_tree, summary
from chordal.views.job_tree import JobTree, SubtaskView
from chordal_schemas.errors import NotFoundError
from chordal_schemas.job import Job

router = APIRouter(prefix="/jobs/{job}")
MOST_DRAWN = 1500
"""A job with more subtasks gets counts in place of its graph and its timeline."""
SUBTASKS_ON_A_PAGE = 50
FILES_LISTED = 500
Search = Annotated[str, Query(max_length=200)]


def stream_of(job: Job) -> str | None:
    """The address of its events from about now, if it is at work."""
    if job.state not in ("pending", "running"):
        return None
    moments = (at for each in job.subtasks for at in (each.started_at, each.finished_at) if at)
    latest = round(max(moments, default=job.created_at).timestamp() * 1000)
    return address(f"/v1/jobs/{job.id}/events", text="true", after=f"{latest}-0")


async def _outline(caller: Authorized, job: str) -> JobTree:
    found, store = await caller.find(job, STAFF), await caller.cluster.jobs()
    return job_tree.outline(await store.load(found, outputs=False, diagnose=True))


async def _with_events(caller: Authorized, job: str, *subtasks: int) -> JobTree:
    found = await caller.find(job, STAFF)
    return await job_tree.read(await caller.cluster.jobs(), found, only=subtasks)


async def _page(request: Request, template: str, tree: JobTree, **values: Any) -> Response:
    shared = html.about(tree) | {"stream": stream_of(tree.top.job), "most_drawn": MOST_DRAWN}
    return await page(request, template, **shared | values)


@router.get("")
async def overview_page(
    caller: Caller,
    request: Request,
    job: str,
    search: Search = "",
    number: Annotated[int, Query(alias="page", ge=1)] = 1,
) -> Response:
    tree = await _outline(caller, job)
    whole = await (await caller.cluster.jobs()).load(tree.top.stored.ref, subtasks=False)
    words = search.lower().split()
    listed = [each for each in tree.top.subtasks if _matches(each, words)]
    if len(listed) > SUBTASKS_ON_A_PAGE:
        listed.sort(key=lambda each: summary.URGENCY.index(each.shown.state))
    pages = math.ceil(len(listed) / SUBTASKS_ON_A_PAGE) or 1
    number = min(number, pages)
    listed = listed[(number - 1) * SUBTASKS_ON_A_PAGE : number * SUBTASKS_ON_A_PAGE]
    groups = defaultdict(list)
    for each in tree.top.job.subtasks:
        groups[each.round, each.group or each.worker].append(each)
    values = {"submission": whole.submission, "groups": groups, "listed": listed, "search": search}
    return await _page(request, "job_overview.html", tree, number=number, pages=pages, **values)


def _matches(subtask: SubtaskView, words: list[str]) -> bool:
    shown = subtask.shown
    texts = (shown.id, shown.worker, shown.state, shown.instruction, shown.error or "")
    return all(any(word in text.lower() for text in texts) for word in words)


@router.get("/timeline")
@router.get("/cost")
async def over_time_page(caller: Caller, request: Request, job: str) -> Response:
    tree, tab = await _with_events(caller, job), request.scope["route"].path.rpartition("/")[2]
    return await _page(request, f"job_{tab}.html", tree, **html.over_time(tree))


@router.get("/files")
async def files_page(caller: Caller, request: Request, job: str, search: Search = "") -> Response:
    tree = await _outline(caller, job)
    paths = [each for each in await caller.paths(job) if search.lower() in each.lower()]
    values = {"paths": paths[:FILES_LISTED], "count": len(paths), "search": search}
    return await _page(request, "job_files.html", tree, diff=await caller.diff(job), **values)


@router.get("/subtasks/{number}")
async def subtask_page(caller: Caller, request: Request, job: str, number: int) -> Response:
    tree = await _with_events(caller, job, number)
    if not 1 <= number <= len(tree.top.subtasks):
        raise NotFoundError("The job has no such subtask.")
    subtask = tree.top.subtasks[number - 1]
    patch = await diff.of_subtask(await caller.cluster.jobs(), tree.top.stored, subtask.stored)
    return await _page(request, "subtask.html", tree, subtask=subtask, patch=patch)

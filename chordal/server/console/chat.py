"""The chat page: one thread with the team, and a list of the others."""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from chordal.server.console.job_pages import FILES_LISTED, stream_of
from chordal.server.console.rendering import address, page
from chordal.server.guard import Caller
from chordal.service.access.authorized import READERS, Authorized
from chordal_cluster.store import ids
from chordal_schemas.job import Job

router = APIRouter()
TURNS_ON_A_PAGE = 20
JOBS_SEARCHED_FOR_THREADS = 200
THREADS_LISTED = 20


@router.get("/chat")
async def chat_page(
    caller: Caller, request: Request, thread: str = "", scope: str = "", cursor: str | None = None
) -> Response:
    caller.require(READERS, "see this page")
    if not thread:
        return RedirectResponse(address("/chat", thread=ids.fresh(), scope=caller.token.scope), 303)
    found = await caller.jobs(TURNS_ON_A_PAGE, cursor, scope=scope or None, thread=thread)
    turns = await asyncio.gather(*(_turn(caller, each.id) for each in reversed(found.items)))
    recent = (await caller.jobs(JOBS_SEARCHED_FOR_THREADS)).items
    # In the order of their latest turns, each under its earliest.
    threads = {(each.thread, each.scope): each.goal for each in recent if each.thread}
    at_work = next((job for job, _ in turns if stream_of(job)), None)
    return await page(
        request,
        "chat.html",
        thread=thread,
        scope=caller.token.scope or scope or None,
        turns=turns,
        earlier=found.next,
        cursor=cursor,
        threads=list(threads.items())[:THREADS_LISTED],
        is_asked=any(each.kind == "question" for job, _ in turns for each in job.requests),
        at_work=at_work,
        stream=at_work and stream_of(at_work),
    )


@router.get("/chat/files/{job}")
async def chat_files_page(caller: Caller, request: Request, job: str) -> Response:
    found = await caller.status(job, outputs=False, subtasks=False)
    written = [each.path for each in (await caller.diff(job)).files if each.change != "deleted"]
    return await page(request, "chat_files.html", job=found, paths=written, most=FILES_LISTED)


async def _turn(caller: Authorized, job: str) -> tuple[Job, list[tuple[str, str]]]:
    """The job, and its questions that have been answered, each with its answer."""
    return await caller.status(job, subtasks=False), await caller.answered_questions(job)

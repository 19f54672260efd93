"""Routes that start, read and steer jobs."""

import contextlib
from collections.abc import AsyncGenerator
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import Field
from sse_starlette import EventSourceResponse

from chordal.server.api import new_job
from chordal.server.api.parameters import Body, Cursor, JobId, LimitChanges, PageSize, gives, reply
from chordal.server.guard import Caller
from chordal.service.access.authorized import WRITERS
from chordal.service.new_jobs.mapping import Upload
from chordal.service.new_jobs.new_job import JobRequest
from chordal_schemas.access import Page
from chordal_schemas.errors import ChordalError, InputError
from chordal_schemas.events import Event
from chordal_schemas.job import Job, JobState, JobSummary
from chordal_schemas.memory import Episode

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])
NOT_STORED = ("text", "text_reset", "queue_unserved")
PING_SECONDS = 10
SEND_SECONDS = 60
"""A listener that reads nothing for this long is dropped. It can resume."""


class Resumption(Body):
    limits: LimitChanges = None
    model: str | None = None


class Message(Body):
    text: str
    subtask: str | None = Field(None, description="With none, the supervisor gets it.")


class SentEvent(Body):
    name: str
    data: Any = None
    id: str | None = Field(None, description="An event with the same id is kept only once.")


class Fork(Body):
    redo: Annotated[list[str], Field(fail_fast=True)] | str = Field(
        default_factory=list, description="The subtasks to run again."
    )
    note: str = ""
    model: str | None = None
    limits: LimitChanges = None
    id: str | None = Field(None, description="The same id gives the same fork.")


Wait = Annotated[
    float, Query(ge=0, le=3600, description="Seconds to wait for it to end, pause or ask.")
]
Key = Annotated[str | None, Header(description="The same as `id`.")]


def _one_id(key: str | None, id: str | None) -> str | None:
    if None not in (key, id) and key != id:
        raise InputError("The Idempotency-Key and the id differ. Give one of them.")
    return id if key is None else key


@router.post("", status_code=201, response_model=Job, openapi_extra=new_job.described())
async def submit_job(caller: Caller, request: Request, idempotency_key: Key = None) -> Response:
    """Start a job. A `user` may give only a goal, input, files, id, thread and `answers`."""
    caller.require(WRITERS, "start a job")
    given, files = await new_job.read(request)
    fields: dict[str, Any] = dict(given) | {"id": _one_id(idempotency_key, given.id)}
    columns, by, sheet, as_staff = map(fields.pop, ("fields", "by", "sheet", "as_staff"))
    if columns is None and (by or sheet):
        raise InputError("`by` and `sheet` need `fields`.")
    table = None if columns is None else Upload(columns, by, sheet)
    job = await caller.submit(JobRequest(**fields), files, table, as_staff)
    return reply(job, 201, location=f"/v1/jobs/{job.id}")


@router.get("", response_model=Page[JobSummary])
async def list_jobs(
    caller: Caller,
    state: JobState | None = None,
    scope: str | None = None,
    thread: str | None = None,
    search: Annotated[
        str | None, Query(max_length=200, description="Words of its id or goal.")
    ] = None,
    cursor: Cursor = None,
    limit: PageSize = 50,
) -> Response:
    """Newest first."""
    return reply(await caller.jobs(limit, cursor, state, scope, thread, search))


@router.get("/{job}", response_model=Job)
async def get_job(caller: Caller, job: JobId, wait: Wait = 0) -> Response:
    return reply(await caller.status(job, wait))


@router.delete("/{job}")
async def delete_job(caller: Caller, job: JobId) -> Job:
    """Remove a job that has ended."""
    return await caller.delete(job)


@router.get("/{job}/events", **gives("text/event-stream"))
async def stream_events(
    caller: Caller,
    job: JobId,
    text: Annotated[bool, Query(description="Adds replies as they are written.")] = False,
    after: Annotated[str | None, Query(description="Starts after this event's id.")] = None,
    last_event_id: Annotated[str | None, Header()] = None,
) -> Response:
    """Each `data` is an event's JSON. It ends when the job ends, pauses or waits for a person."""
    events = await caller.stream(job, last_event_id or after, text)
    return EventSourceResponse(_framed(events), ping=PING_SECONDS, send_timeout=SEND_SECONDS)


async def _framed(events: AsyncGenerator[Event]) -> AsyncGenerator[bytes]:
    # The job may be deleted. Whoever connects again then gets the reason.
    with contextlib.suppress(ChordalError):
        async with contextlib.aclosing(events):
            async for event in events:
                place = "" if event.kind in NOT_STORED else f"id: {event.id}\n"
                # Some clients split lines at Unicode's own separators.
                yield f"{place}data: {event.model_dump_json(ensure_ascii=True)}\n\n".encode()


@router.post("/{job}/pause")
async def pause_job(caller: Caller, job: JobId) -> Job:
    return await caller.pause(job)


@router.post("/{job}/resume")
async def resume_job(caller: Caller, job: JobId, body: Resumption | None = None) -> Job:
    """Go on with a paused or failed job."""
    return await caller.resume(job, **dict(body or Resumption()))


@router.post("/{job}/cancel")
async def cancel_job(caller: Caller, job: JobId) -> Job:
    return await caller.cancel(job)


@router.post("/{job}/tell")
async def tell_job(caller: Caller, job: JobId, body: Message) -> Job:
    """Give a message to a job that has not ended."""
    return await caller.tell(job, body.text, body.subtask)


@router.post("/{job}/send")
async def send_event(
    caller: Caller, job: JobId, body: SentEvent, idempotency_key: Key = None
) -> Job:
    """Send the job an event, which its workers may be waiting for."""
    return await caller.send(job, body.name, body.data, _one_id(idempotency_key, body.id))


@router.post("/{job}/fork", status_code=201)
async def fork_job(
    caller: Caller, job: JobId, body: Fork | None = None, idempotency_key: Key = None
) -> Job:
    """Start a new job from an ended one's results."""
    fork = body or Fork()
    return await caller.fork(job, **dict(fork) | {"id": _one_id(idempotency_key, fork.id)})


@router.delete("/{job}/memory")
async def forget_job(caller: Caller, job: JobId) -> list[Episode]:
    """Remove what the team's memory has learnt from the job."""
    return await caller.forget(job)

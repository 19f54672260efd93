"""A thread as those who take part in it see it: who said what, and how each turn stands."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store import requests, threads
from chordal_cluster.store.job_details import JobDetails
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import EPOCH, JobRef, StoredJob
from chordal_schemas.access import Page
from chordal_schemas.effects import Tally
from chordal_schemas.errors import DamagedError, NotFoundError
from chordal_schemas.events import RequestClosed
from chordal_schemas.job import Job, JobSummary

LOOKED_BACK = 200
"""How many turns before a page are searched for those that went on into it."""
NOT_YET = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Entry:
    kind: Literal["message", "question", "answer", "status"]
    """A `message` is a person's. A `status` stands for an answer that is not there."""
    id: str
    at: datetime
    job: Job
    text: Any = ""
    speaker: str | None = None
    """The member of staff who wrote a message."""
    attachments: list[str] = field(default_factory=list)
    is_markdown: bool = False
    is_open: bool = False
    """A question that waits, or a turn that a person must look at."""
    effects: Tally = field(default_factory=dict)


@dataclass(frozen=True)
class Chat:
    thread: str
    scope: str | None
    title: str
    latest: JobSummary


async def page(
    cluster: ClusterHandle, scope: str | None, thread: str, most: int, cursor: str | None
) -> tuple[list[Entry], str | None]:
    """The entries of `most` turns as they happened, with all that is still open at the end."""
    jobs, team = await cluster.jobs(), cluster.team.name
    turns = await jobs.page(team, scope, most, thread, cursor)
    shown, since = turns.items, turns.items[-1].created_at if turns.next else EPOCH
    if turns.next and not cursor:
        before = (await jobs.page(team, scope, LOOKED_BACK, thread, turns.next)).items
        shown = shown + [each for each in before if (each.finished_at or NOT_YET) > since]
    found = await asyncio.gather(*(_entries(cluster, jobs, each) for each in reversed(shown)))
    entries = [each for turn in found for each in turn if each.at >= since]
    return sorted(entries, key=lambda e: (e.at, e.is_open and e.kind == "question")), turns.next


async def _entries(cluster: ClusterHandle, jobs: Jobs, turn: JobSummary) -> list[Entry]:
    try:
        stored = await jobs.load(
            JobRef(turn.team, turn.id), False, brief=True, diagnose=True, quick=True
        )
    except NotFoundError:
        return []
    except DamagedError:
        lost = Job(**dict(turn) | {"state": "failed"})
        return [Entry("status", f"end-{turn.id}", turn.created_at, lost)]
    job, details = stored.shown, JobDetails(jobs.connection, stored.ref)
    said = job.created_at, job, job.goal, job.speaker, job.attachments
    entries = [Entry("message", f"goal-{job.id}", *said)]
    told = [each for each in await details.messages() if each.is_users]
    entries += [
        Entry("message", f"told-{job.id}-{e.at.timestamp()}", e.at, job, e.text) for e in told
    ]
    asked, _ = await requests.of_job(jobs.connection, stored.ref)
    questions = [each for each in asked if each.shown.kind == "question"]
    closings = await details.events(["request_answered"]) if questions else []
    answers = {each.request: each for each in closings if isinstance(each, RequestClosed)}
    for question in (each.shown for each in questions):
        worker = cluster.team.spec.workers.get(question.worker or "")
        how: dict[str, Any] = {"is_open": question.is_open}
        how["is_markdown"] = not question.subtask or bool(worker and not worker.is_code)
        at = NOT_YET if question.is_open else question.created_at
        entries.append(Entry("question", f"question-{question.id}", at, job, question.text, **how))
        if answer := answers.get(question.id):
            speaker = answer.by if answer.as_staff else None
            entries.append(
                Entry("message", f"reply-{question.id}", answer.at, job, answer.text, speaker)
            )
    is_checked = any(e.shown.is_open and e.shown.kind != "question" for e in asked)
    if is_checked or job.state != "waiting" or not any(e.shown.is_open for e in questions):
        entries.append(_ending(stored, is_checked))
    return entries


def _ending(stored: StoredJob, is_checked: bool) -> Entry:
    job = stored.shown
    ending = f"end-{job.id}", job.finished_at or NOT_YET, job
    if job.answer is None:
        return Entry("status", *ending, is_open=is_checked, effects=stored.tally)
    is_markdown = not stored.plain_answer
    return Entry("answer", *ending, job.answer, is_markdown=is_markdown, effects=stored.tally)


async def chats(
    cluster: ClusterHandle, scope: str | None, most: int, cursor: str | None
) -> Page[Any]:
    """Each is a `Chat`. The one with the latest turn comes first."""
    jobs, team, found = await cluster.jobs(), cluster.team.name, list[Chat]()
    while len(found) < most:
        turns = await jobs.page(team, scope, 5 * most, None, cursor, in_threads=True)
        ends = await threads.ends(jobs.connection, team, turns.items)
        for turn, (last, title) in zip(turns.items, ends, strict=True):
            if turn.id == last and len(found) == most:
                return Page(items=found, next=_cursor_at(found[-1].latest))
            if turn.id == last:
                found.append(Chat(turn.thread or "", turn.scope, title, turn))
        if (cursor := turns.next) is None:
            break
    return Page(items=found, next=cursor)


def _cursor_at(job: JobSummary) -> str:
    return f"{round(job.created_at.timestamp() * 1000)}-{job.id}"

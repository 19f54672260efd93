"""What a `user` is shown of a job: its answer, its progress, its effects and its questions.

Each kind of record lists the fields that may be shown, so a new field is hidden until it is listed.
"""

from typing import Any, TypeVar

from pydantic import BaseModel

from chordal_schemas.events import Event
from chordal_schemas.job import Job, JobSummary, Request

M = TypeVar("M", bound=BaseModel)
FAILED = "The job failed. An operator can see why."

SUMMARY = {"id", "state", "goal", "rounds", "usage", "team", "scope", "created_at", "finished_at"}
SUMMARY |= {"thread", "forked_from", "schedule", "priority", "failed_items", "budget"}
JOB = SUMMARY | {"answer", "limits", "left_out", "has_changes", "groups"}
JOB |= {"speaker", "attachments"}
SUBTASK = {"id", "worker", "state", "attempts", "started_at", "finished_at", "round", "after"}
SUBTASK |= {"redo", "group", "usage"}
QUESTION = {"id", "job", "kind", "text", "scope", "created_at", "expires_at", "verdict", "by"}
QUESTION |= {"is_open", "for_customer"}
EFFECT = {"tool", "worker", "job", "subtask", "state", "at"}
_WORK = ("subtask", "worker")
EVENTS = {
    "job_": (),
    "round_": ("round", "subtasks"),
    "subtask_": (*_WORK, "attempt"),
    "tool_started": (*_WORK, "tool"),
    "request_": ("request", "asks"),
    "message_": (),
    "text": ("subtask", "text"),
}
"""By how the kind starts."""


def _only(record: M, fields: set[str], **more: Any) -> M:
    return record.model_construct(**{name: getattr(record, name) for name in fields} | more)


def _error(job: JobSummary) -> str | None:
    """A failure may quote a tool's arguments. The reason for a pause is only ever a limit."""
    if job.budget:
        return job.budget.for_customer()
    return job.error if job.state == "paused" else FAILED if job.state == "failed" else None


def summary(job: JobSummary) -> JobSummary:
    return _only(job, SUMMARY, error=_error(job))


def job(found: Job) -> Job:
    subtasks = [_only(each, SUBTASK) for each in found.subtasks]
    asked, effects = questions(found.requests), [_only(each, EFFECT) for each in found.effects]
    parts: dict[str, Any] = {"subtasks": subtasks, "requests": asked, "effects": effects}
    if found.state == "waiting" and found.blocked and not found.requests:
        parts["blocked"] = ["It waits for an event, or for a later time."]
    return _only(found, JOB, error=_error(found), **parts)


def questions(requests: list[Request]) -> list[Request]:
    return [_only(each, QUESTION) for each in requests if each.kind == "question"]


def event(found: Event) -> Event | None:
    """Whose live text may be shown is for the caller to decide."""
    for start, fields in EVENTS.items():
        if found.kind.startswith(start):
            own = {name: value for name, value in found.model_extra.items() if name in fields}
            return Event(id=found.id, at=found.at, kind=found.kind, **own)
    return None

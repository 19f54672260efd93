"""Submits, reads and steers jobs. None of this needs a lease."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import redis

from chordal_cluster.store import rows
from chordal_cluster.store.redis.connection import Connection, full
from chordal_cluster.store.rows import (
    JobRef,
    StoredJob,
    StoredSubtask,
    read_entries,
    written_by_chordal,
)
from chordal_schemas.errors import NotFoundError, Remedy, StateError
from chordal_schemas.events import Event
from chordal_schemas.job import JobState, JobSummary
from chordal_schemas.journal import Entry
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.team.spec import Limits
from chordal_schemas.text import clip

PAGE = 500
# Jobs that are under way need room for their results, and Celery for its messages.
FULLEST = 0.9


@dataclass(frozen=True)
class JobProgress:
    state: JobState
    home: str
    leased: int
    lane: str | None
    unserved: list[str]
    afterwork: bool
    """A lesson is still to be drawn from it, or a notice to be tried."""
    on_event: str
    on_state: str
    """The channels that tell of a change."""


def new_job_fields(
    submission: Submission, job_settings: JobSettings, key: str, depth: int
) -> dict[str, Any]:
    return {
        "goal": submission.goal if len(submission.goal) <= 500 else clip(submission.goal, 500),
        "submission": submission.model_dump_json(exclude_defaults=True),
        "setting": job_settings.model_dump_json(exclude_defaults=True),
        "scope": job_settings.scope,
        "key": key,
        "depth": depth,
    }


def _limit_fields(limits: Limits) -> dict[str, Any]:
    return {
        "limits": limits.model_dump_json(),
        "max_subtasks": limits.subtasks,
        "max_tokens": limits.tokens,
        "max_nano": None if limits.usd is None else rows.nano(limits.usd),
        "max_ms": None if limits.seconds is None else round(limits.seconds * 1000),
    }


class Jobs:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    async def _run(self, script: str, job: JobRef, **arguments: Any) -> Any:
        found = await self.connection.run(script, team=job.team, job=job.id, **arguments)
        if found is None:
            raise NotFoundError(f"There is no job {job.id}. It may have been deleted.")
        return found

    async def check_room(self) -> None:
        """Refuse new work while Redis is nearly full."""
        memory = {}
        # Some hosts forbid INFO, and any other failure is reported by the script that follows.
        with contextlib.suppress(redis.RedisError, OSError):
            memory = await self.connection.redis.info("memory")
        used = memory.get("used_memory", 0) - memory.get("mem_not_counted_for_evict", 0)
        if 0 < memory.get("maxmemory", 0) * FULLEST < used:
            raise full()

    async def submit(
        self,
        job: JobRef,
        submission: Submission,
        job_settings: JobSettings,
        limits: Limits,
        blobs: list[str] | None = None,
        retention_days: float | None = None,
        lane: str | None = None,
        notify: bool = False,
        roster: Sequence[str] = (),
    ) -> None:
        """Create the job, unless one with its id exists."""
        fields = new_job_fields(submission, job_settings, key=f"{job.team}:{job.id}", depth=1)
        fields |= _limit_fields(limits) | {"lane": lane, "notify": int(notify) or None}
        fields["retention_ms"] = retention_days and round(retention_days * 86_400_000)
        if not await self._run(
            "jobs/submit", job, fields=fields, blobs=blobs or [], roster=[*roster]
        ):
            raise StateError("The workspace's files left Redis during the upload. Submit again.")

    async def teams(self) -> list[str]:
        return sorted(await self.connection.run("jobs/teams"))

    async def find(self, teams: list[str], prefix: str, requests: bool = False) -> list[JobRef]:
        found = await self.connection.run(
            "jobs/find", teams=teams, prefix=prefix, requests=requests
        )
        return [JobRef(each["team"], each["id"]) for each in found]

    async def load(
        self, job: JobRef, subtasks: bool = True, outputs: bool = True, **how: Any
    ) -> StoredJob:
        """With `outputs` false, leaves out all that may be large: outputs, input and full goal."""
        row = await self._run("jobs/read", job, submission=outputs, **how)
        found: list[StoredSubtask] = []
        while subtasks and len(found) < int(row.get("size", 0)):
            start: dict[str, Any] = {"from": len(found) + 1}
            page = await self._run("jobs/read_subtasks", job, outputs=outputs, **start, **how)
            if not page:
                raise NotFoundError(f"Job {job.id} has been deleted.")
            found += map(rows.subtask, page)
        with written_by_chordal():
            return rows.job(row, found)

    async def progress(self, job: JobRef, queues: bool = False, **how: Any) -> JobProgress:
        row = await self._run("jobs/progress", job, queues=queues, **how)
        return JobProgress(**{"lane": None} | row | {"unserved": sorted(set(row["unserved"]))})

    async def ancestors(self, job: JobRef, number: int) -> list[rows.Row]:
        """Each has a `number`, `id` and `round`, and perhaps `needs`, `changes` and `replaced`."""
        return list(await self._run("subtasks/read_ancestors", job, number=number))

    async def journal(self, job: JobRef, number: int) -> list[Entry]:
        return read_entries(await self._run("journal/read", job, number=number))

    async def events(self, job: JobRef, after: str | None = None, **how: Any) -> list[Event]:
        events: list[Event] = []
        while page := await self._run("jobs/read_events", job, after=after, **how):
            events += (rows.event(*each) for each in page)
            after = events[-1].id
            if len(page) < PAGE:
                break
        return events

    async def newest(self, team: str, scope: str | None, most: int | None) -> list[JobSummary]:
        found: dict[str, JobSummary] = {}
        start = 0
        while most is None or start < most:
            span: dict[str, Any] = {"from": start, "to": min(start + PAGE, most or 2**40) - 1}
            page = await self.connection.run("jobs/list", team=team, scope=scope, **span)
            found |= {row["id"]: rows.summary(row) for row in page}
            if len(page) < PAGE:
                break
            start += PAGE
        return list(found.values())

    async def pause(self, job: JobRef) -> None:
        if (state := await self._run("jobs/pause", job)) in ("done", "failed", "cancelled"):
            raise StateError(f"Job {job.id} is already {state}, so there is nothing to pause.")

    async def resume(self, job: JobRef, limits: Limits, model: str | None = None) -> None:
        if (
            await self._run("jobs/resume", job, limits=_limit_fields(limits), model=model)
            == "cancelled"
        ):
            raise StateError(
                f"Job {job.id} was cancelled, which is final.", Remedy("follow", job.id)
            )

    async def cancel(self, job: JobRef) -> None:
        if (state := await self._run("jobs/cancel", job)) != "cancelled":
            raise StateError(f"Job {job.id} is already {state}, so there is nothing to cancel.")

    async def delete(self, job: JobRef) -> None:
        found = dict(await self._run("jobs/delete", job))
        if leftovers := found.get("leftovers"):
            await self.connection.purge(leftovers)
            found = dict(await self._run("jobs/delete", job, purged=True))
        if (state := found.get("state")) not in (None, "done", "failed", "cancelled"):
            raise StateError(
                f"Job {job.id} is {state}, and must end first.", Remedy("cancel", job.id)
            )

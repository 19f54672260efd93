"""Reads and steers jobs. None of this needs a lease."""

import contextlib
import functools
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

import redis

from chordal_cluster.store import ids, rows
from chordal_cluster.store.effects import parse as parse_effect
from chordal_cluster.store.fields import SubtaskFields, read
from chordal_cluster.store.jobs import parsing
from chordal_cluster.store.redis.connection import Connection, full
from chordal_cluster.store.rows import JobRef, Row, StoredEffect, StoredJob, StoredSubtask
from chordal_schemas.access import Page
from chordal_schemas.errors import IdTakenError, NotFoundError, Remedy, StateError
from chordal_schemas.events import Event
from chordal_schemas.job import JobState, JobSummary, RequestKind
from chordal_schemas.journal import Entry
from chordal_schemas.limits import JobLimits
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
    unserved: list[str]
    afterwork: bool
    """A lesson is still to be drawn from it, or a notice to be tried."""
    on_event: str
    on_state: str
    """The channels that tell of a change."""
    on_text: str
    lane: str | None = None
    ahead: str | None = None
    """The earlier turn of its thread that it waits for."""


@dataclass(frozen=True)
class Owner:
    """Whose a job or a request is."""

    team: str
    scope: str | None = None
    is_root: bool = False
    kind: RequestKind | None = None
    """Null for a job."""
    group: str | None = None
    for_customer: bool = False


@dataclass(frozen=True)
class Tick:
    """One time at which a schedule is due."""

    schedule: str
    clock: str
    """Names its expression and time zone, so that a change of either starts afresh."""
    at: int


def new_job_fields(
    submission: Submission, job_settings: JobSettings, key: str, depth: int
) -> dict[str, Any]:
    return {
        "goal": submission.goal if len(submission.goal) <= 500 else clip(submission.goal, 500),
        "submission": submission.model_dump_json(exclude_defaults=True),
        "setting": job_settings.model_dump_json(exclude_defaults=True),
        "scope": job_settings.scope,
        "priority": job_settings.priority,
        "key": key,
        "depth": depth,
    }


def limit_fields(limits: Mapping[str, Any], suffix: str = "") -> dict[str, Any]:
    """In the units that the scripts count."""
    units = {name: value for name, value in limits.items() if value is not None}
    if "usd" in units:
        units["nano"] = rows.nano(units.pop("usd"))
    if "seconds" in units:
        units["ms"] = round(units.pop("seconds") * 1000)
    return {f"max_{unit}{suffix}": value for unit, value in units.items()}


def root_limit_fields(limits: Limits) -> dict[str, Any]:
    fields = {"limits": rows.dumps(dict(limits)), **limit_fields(limits.model_dump())}
    for team, given in JobLimits.of(limits).of_sub_teams.items():
        fields |= limit_fields(given, f":{team}")
    return fields


def id_taken(job: str) -> IdTakenError:
    return IdTakenError(
        f"That id belongs to job {job}, which was given another goal, input, plan or files. "
        "Nothing was started. Choose a new id."
    )


class Patience(TypedDict, total=False):
    """See `Connection.run_raw`."""

    patience: float | None
    replicated: bool


@dataclass(frozen=True)
class Jobs:
    connection: Connection
    with_effects: bool = True
    """Without, a job that it loads has only their tally."""

    async def _run(self, script: str, job: JobRef, **arguments: Any) -> Any:
        found = await self.connection.run(script, **job.arguments, **arguments)
        if found is None:
            raise NotFoundError(f"There is no job {job.id}. It may have been deleted.")
        return found

    async def check_room(self) -> None:
        """Refuse new work while Redis is nearly full."""
        used, most = await self.memory()
        if 0 < most * FULLEST < used:
            raise full()

    async def memory(self) -> tuple[int, int]:
        """The bytes that Redis uses, and its `maxmemory`: 0 if it has none, or will not say."""
        return await self.connection.shared(self._read_memory)

    async def _read_memory(self) -> tuple[int, int]:
        memory = {}
        # Some hosts forbid INFO, and any other failure is reported by the script that follows.
        with contextlib.suppress(redis.RedisError, OSError):
            memory = await self.connection.redis.info("memory")
        used = memory.get("used_memory", 0) - memory.get("mem_not_counted_for_evict", 0)
        return used, memory.get("maxmemory", 0)

    async def teams(self) -> list[str]:
        return sorted(await self.connection.run("jobs/teams"))

    async def find(self, teams: list[str], prefix: str, requests: bool = False) -> list[JobRef]:
        found = self.connection.run("jobs/find", teams=teams, prefix=prefix, requests=requests)
        return [JobRef(**each) for each in await found]

    async def owner(self, team: str, id: str, is_request: bool) -> Owner | None:
        if not re.fullmatch(r"[a-z0-9]{1,40}", id):
            return None
        row = await self.connection.run("jobs/owner", team=team, id=id, is_request=is_request)
        return Owner(**row) if row else None

    async def load(
        self,
        job: JobRef,
        subtasks: bool = True,
        outputs: bool = True,
        *,
        brief: bool = False,
        diagnose: bool = False,
        patience: float | None = None,
    ) -> StoredJob:
        """With `outputs` false, leaves out all that may be large: outputs, inputs and full goal.

        `brief` leaves out only a large input. `diagnose` looks for damage, and for why it waits.
        """
        run = functools.partial(self._run, job=job, patience=patience)
        row = await run("jobs/read", submission=outputs, brief=brief, diagnose=diagnose)
        numbers = range(1, int(row.get("size", 0)) + 1) if subtasks else ()
        found = [each async for each in self.subtasks(job, numbers, outputs, patience)]
        if "deferred" in row and (reason := await self.connection.why_work_waits()):
            row["deferred"] = [reason, *row["deferred"]]
        effects = await self.effects(job) if self.with_effects and "effects_held" in row else []
        with rows.written_by_chordal():
            return parsing.job(row, found, [each.shown for each in effects])

    async def subtasks(
        self, job: JobRef, numbers: Sequence[int], outputs: bool, patience: float | None = None
    ) -> AsyncIterator[StoredSubtask]:
        """It holds one page of them at a time."""
        run, done = functools.partial(self._run, "jobs/read_subtasks", job, patience=patience), 0
        while wanted := list(numbers[done : done + PAGE]):
            page = await run(numbers=wanted, outputs=outputs)
            if not page["subtasks"]:
                raise NotFoundError(f"Job {job.id} has been deleted.")
            done += len(page["subtasks"])
            for row in page["subtasks"]:
                yield parsing.subtask(row, page["schemas"])

    async def effects(self, job: JobRef, results: bool = False) -> list[StoredEffect]:
        """Its own and its sub-teams', oldest first."""
        scan = self.connection.scan("jobs/read_effects", results=results, **job.arguments)
        return [*map(parse_effect, await scan)]

    async def progress(
        self, job: JobRef, queues: bool = False, search: bool = False, **how: Unpack[Patience]
    ) -> JobProgress:
        """With `search`, it looks for damage, and restores the order that Redis may have lost."""
        row = await self._run("jobs/progress", job, queues=queues, search=search, **how)
        return JobProgress(**row | {"unserved": sorted(set(row["unserved"]))})

    async def ancestors(self, job: JobRef, number: int) -> dict[int, SubtaskFields]:
        """By number, nearest first. They have only what says how their files are laid over."""
        found = await self._run("jobs/read_ancestors", job, number=number)
        return {row["number"]: SubtaskFields(**read(SubtaskFields, row)) for row in found}

    async def journal(self, job: JobRef, number: int) -> list[Entry]:
        return rows.read_entries(await self._run("jobs/read_journal", job, number=number))

    async def transcript(self, job: JobRef, number: int) -> tuple[list[str], Any, Any]:
        """The journal as JSON, which a newer Chordal may have written, the input and the output."""
        row = await self._run("jobs/read_transcript", job, number=number)
        return [*row["journal"]], rows.loads(row.get("input")), rows.loads(row.get("output"))

    async def instructions(self, job: JobRef) -> dict[str, str]:
        """The system prompts that its roles were sent, by `role:digest`."""
        return dict(await self._run("jobs/read_instructions", job))

    async def events(
        self, job: JobRef, after: str | None = None, **how: Unpack[Patience]
    ) -> list[Event]:
        events: list[Event] = []
        while page := await self._run("jobs/read_events", job, after=after, **how):
            events += (rows.event(*each) for each in page)
            after = events[-1].id
            if len(page) < PAGE:
                break
        return events

    async def newest(
        self, team: str, scope: str | None, most: int | None, thread: str | None = None
    ) -> list[JobSummary]:
        return (await self.page(team, scope, most or 2**40, thread)).items

    async def page(
        self,
        team: str,
        scope: str | None,
        most: int,
        thread: str | None = None,
        cursor: str | None = None,
        state: JobState | None = None,
        search: str | None = None,
    ) -> Page[JobSummary]:
        """`search` is looked for in the id and the start of the goal."""
        found: list[JobSummary] = []
        # Lua knows the case of ASCII letters only.
        spellings = search and [*{search, search.lower(), search.upper(), search.title()}]
        wanted: Row = {"team": team, "scope": scope, "state": state, "search": spellings or None}
        wanted["thread"] = thread and ids.of_thread(scope, thread)
        while True:
            left = min(most - len(found), PAGE)
            part = await self.connection.run("jobs/list", after=cursor or None, most=left, **wanted)
            found += map(parsing.summary, part["page"])
            if (cursor := part.get("next")) is None or len(found) == most:
                return Page(items=found, next=cursor)

    async def pause(self, job: JobRef) -> None:
        if (state := await self._run("jobs/pause", job)) in ("done", "failed", "cancelled"):
            raise StateError(f"Job {job.id} is already {state}, so there is nothing to pause.")

    async def resume(self, job: JobRef, limits: Limits, model: str | None = None) -> None:
        state = await self._run("jobs/resume", job, limits=root_limit_fields(limits), model=model)
        if state == "cancelled":
            text = f"Job {job.id} was cancelled, which is final."
            raise StateError(text, Remedy("follow", job.id))

    async def cancel(self, job: JobRef) -> None:
        if (state := await self._run("jobs/cancel", job)) != "cancelled":
            raise StateError(f"Job {job.id} is already {state}, so there is nothing to cancel.")

    async def delete(self, job: JobRef, by: str | None = None) -> None:
        """With `by`, the audit log has it."""
        found = dict(await self._run("jobs/delete", job, by=by))
        if leftovers := found.get("leftovers"):
            await self.connection.purge(leftovers)
            found = dict(await self._run("jobs/delete", job, by=by, purged=True))
        if (state := found.get("state")) not in (None, "done", "failed", "cancelled"):
            text = f"Job {job.id} is {state}, and must end first."
            raise StateError(text, Remedy("cancel", job.id))

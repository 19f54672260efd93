"""Every job command, as a coroutine. `Client` and the CLI are thin layers over this."""

import asyncio
import contextlib
import getpass
import os
import re
from collections.abc import AsyncIterator, Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from chordal.service import wait
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.settings import Settings
from chordal_cluster.store.redis.connection import FOREVER
from chordal_cluster.store.rows import JobRef, StoredJob
from chordal_schemas.errors import DamagedError, InputError, StateError
from chordal_schemas.job import Delivery, Diagnosis, Diff, Event, Job, JobSummary, Request, Verdict
from chordal_schemas.journal import Resolution
from chordal_schemas.memory import Episode
from chordal_schemas.operations import Erased, QueueLoad
from chordal_schemas.search import Hit, Indexed
from chordal_schemas.team.spec import TeamView

File = str | os.PathLike[str]
NEWEST = 500


class AsyncClient:
    """Settings that are not given come from the environment, as for the CLI.

    A job or request is named by its id, or by any unique start of it. With no Redis set, the client
    uses the local cluster, and what it starts there runs until `close`, or the end of the program.
    """

    def __init__(
        self, team: File | None = None, *, redis: str | None = None, model: str | None = None
    ) -> None:
        self._cluster = ClusterHandle(Settings.read(redis, team, model))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def runs_processes(self) -> bool:
        """Whether this client has started local processes, which end with it."""
        return bool(self._cluster.own_processes and self._cluster.own_processes.at_work)

    async def close(self, grace: float = 10, *, cut_off: bool = False) -> None:
        """Stop what this client started, and wait up to `grace` seconds for that.

        Steps that are still in flight then finish in the background, unless they are `cut_off`.
        """
        await self._cluster.close(grace, cut_off)

    async def submit(
        self,
        goal: str = "",
        *,
        input: Any = None,
        context: Mapping[str, Any] | os.PathLike[str] | None = None,
        plan: Any = None,
        workspace: File | None = None,
        limits: Mapping[str, Any] | None = None,
        id: str | None = None,
        follow: str | None = None,
        scope: str | None = None,
        start: bool = False,
    ) -> Job:
        """Store a job. `input`, `context` and `plan` take data, or a `Path` to read.

        The same `id` gives the same job. With `start`, the local cluster's missing parts are
        started first.
        """
        from chordal.service import submit

        cluster, given = self._cluster, (goal, input, context, plan, workspace, limits, id, scope)
        new_job = await asyncio.to_thread(
            lambda: submit.prepare(cluster.team, cluster.settings.model, *given)
        )
        jobs = await cluster.jobs()
        if id is None or not await jobs.find([new_job.job.team], new_job.job.id):
            if follow is not None:
                new_job = await submit.following(
                    jobs, new_job, await cluster.load(follow), context is None
                )
            await submit.place(cluster, new_job, start)
        return (await jobs.load(new_job.job)).shown

    async def run(self, /, goal: str = "", *, timeout: float | None = None, **given: Any) -> Job:
        """`submit`, with the same arguments, and `wait`."""
        wait.check_timeout(timeout)
        job = await self.submit(goal, start=True, **given)
        return await self._wait(JobRef(job.team, job.id), timeout)

    async def wait(self, job: str, timeout: float | None = None) -> Job:
        """The job once it can go no further by itself, or as it stands at the timeout."""
        return await self._wait(await self._cluster.find(job), timeout)

    async def _wait(self, job: JobRef, timeout: float | None) -> Job:
        await wait.until_rest(self._cluster, job, timeout)
        return await self._last_look(job, timeout)

    async def watch(
        self,
        job: str,
        timeout: float | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> Job:
        """`wait`, calling `on_event` with each of the job's events."""
        async for event in self.stream(job, timeout=timeout):
            if on_event:
                on_event(event)
        return await self._last_look(await self._cluster.find(job), timeout)

    async def stream(
        self, job: str, after: str | None = None, timeout: float | None = None
    ) -> AsyncIterator[Event]:
        """The job's events after the one with the id `after`, until `wait` would return.

        Also yields a `queue_unserved` event, which is not stored, when work waits on a queue that
        no process serves.
        """
        _check_event_id(after)
        events = wait.events(self._cluster, await self._cluster.find(job), after, timeout)
        async with contextlib.aclosing(events):
            async for event in events:
                yield event

    async def _last_look(self, job: JobRef, timeout: float | None) -> Job:
        patience = FOREVER if timeout is None else None
        return (
            await (await self._cluster.jobs()).load(job, diagnose=True, patience=patience)
        ).shown

    async def status(self, job: str, *, outputs: bool = True) -> Job:
        """With `outputs` false, subtasks' outputs are left out, which is quicker for a wide job."""
        found = await self._cluster.find(job)
        return (
            await (await self._cluster.jobs()).load(found, outputs=outputs, diagnose=True)
        ).shown

    async def events(self, job: str, after: str | None = None) -> list[Event]:
        _check_event_id(after)
        return await (await self._cluster.jobs()).events(await self._cluster.find(job), after)

    async def jobs(
        self, *, scope: str | None = None, last: int | None = NEWEST
    ) -> list[JobSummary]:
        """The `last` newest jobs, or all for null, newest first."""
        teams, store = await self._cluster.teams(), await self._cluster.jobs()
        found = [job for team in teams for job in await store.newest(team, scope, last)]
        return sorted(found, key=lambda job: job.created_at, reverse=True)[:last]

    async def _root(self, job: str) -> StoredJob:
        found = await (await self._cluster.jobs()).load(await self._cluster.find(job), False, False)
        if found.root != found.ref:
            raise StateError(
                f"Job {found.ref.id} is a sub-team's part of {found.root.id}. Name that."
            )
        return found

    async def pause(self, job: str) -> Job:
        """Stop at the next step, and free the slots."""
        found = await self._root(job)
        await (await self._cluster.jobs()).pause(found.ref)
        return await self.status(found.ref.id)

    async def resume(self, job: str, limits: Mapping[str, Any] | None = None) -> Job:
        """Go on, with `limits` changed. A failed job runs only what failed or was skipped.

        If this client has a `model`, that becomes the job's.
        """
        from chordal.service import submit

        found = await self._root(job)
        changed = submit.changed_limits(found.shown.limits, limits)
        model = self._cluster.settings.model
        if self._cluster.team_name == found.ref.team and (model or "usd" in (limits or {})):
            submit.check_models(
                self._cluster.team, model or found.job_settings.model, changed, True
            )
        if found.shown.state not in ("done", "cancelled"):
            await self._cluster.serve(found.ref)
        await (await self._cluster.jobs()).resume(found.ref, changed, model)
        return await self.status(found.ref.id)

    async def cancel(self, job: str) -> Job:
        """End the job for good, stopping its calls and commands. Finished results are kept."""
        found = await self._root(job)
        await (await self._cluster.jobs()).cancel(found.ref)
        return await self.status(found.ref.id)

    async def delete(self, job: str) -> Job:
        """Remove all that an ended job stored. Returns the job as it was."""
        found, store = await self._cluster.find(job), await self._cluster.jobs()
        try:
            last = await self.status((await self._root(job)).ref.id)
        except DamagedError as error:
            lost: dict[str, Any] = {"goal": "", "created_at": datetime.now(UTC)}
            last = Job(id=found.id, team=found.team, state="failed", error=str(error), **lost)
        await store.delete(found)
        return last

    async def diff(self, job: str) -> Diff:
        """How the job's merged files differ from those that it was given."""
        from chordal.service import diff

        async with diff.files_of(
            await self._cluster.jobs(), await self._cluster.load(job)
        ) as files:
            return await diff.diff(files)

    async def apply(
        self, job: str, folder: File | None = None, *, partial: bool = False
    ) -> Delivery:
        """Write the job's changes to `folder`, by default the one that they were taken from.

        With `partial`, the job need not be done.
        """
        from chordal.files import apply
        from chordal.service import diff

        found = await self._cluster.load(job)
        if found.shown.state != "done" and not partial:
            raise StateError(
                f"Job {found.ref.id} is {found.shown.state}. To apply what its finished subtasks "
                "changed all the same, add --partial."
            )
        async with diff.files_of(await self._cluster.jobs(), found) as files:
            return await apply.apply(files, Path(folder or found.job_settings.folder or "."))

    async def export(self, job: str, folder: File) -> Delivery:
        """Write the job's files, results and transcripts, and a page on what is done and open."""
        from chordal.files import export

        return await export.export(
            await self._cluster.jobs(), await self._cluster.load(job), Path(folder)
        )

    async def inbox(self, *, scope: str | None = None) -> list[Request]:
        """Open requests, oldest first."""
        teams, store = await self._cluster.teams(), await self._cluster.jobs()
        found = [request for team in teams for request in await store.inbox(team, scope)]
        return sorted(found, key=lambda request: request.created_at)

    async def approve(self, request: str, *, by: str | None = None) -> Request:
        """`by` is recorded with the answer. It defaults to the login name."""
        return await self._resolve(request, "approved", "", by)

    async def reject(self, request: str, reason: str = "", *, by: str | None = None) -> Request:
        return await self._resolve(request, "rejected", reason, by)

    async def answer(self, request: str, text: str, *, by: str | None = None) -> Request:
        if not isinstance(text, str) or not text.strip():
            raise InputError("The answer should be text, and not empty.")
        return await self._resolve(request, "answered", text, by)

    async def _resolve(self, request: str, verdict: Verdict, text: str, by: str | None) -> Request:
        from chordal_schemas import size_limits

        text = size_limits.plain(text or "", "The text", size_limits.GOAL_BYTES)
        found = await self._cluster.find(request, request=True)
        resolution = Resolution(verdict=verdict, text=text, by=by or _login_name())
        return await (await self._cluster.jobs()).resolve(found.team, found.id, resolution)

    async def index(
        self,
        *paths: File,
        scope: str | None = None,
        on_progress: Callable[[int, int], object] | None = None,
    ) -> Indexed:
        """Make files searchable. Indexing again touches what changed, and drops what is gone."""
        from chordal.service import search

        return await search.index(self._cluster, paths, scope, on_progress)

    async def search(self, query: str, top: int = 5, *, scope: str | None = None) -> list[Hit]:
        """The indexed passages that best match `query`."""
        from chordal.service import search

        return await search.search(self._cluster, query, top, scope)

    async def plan(self, job: str) -> dict[str, Any]:
        """The job's subtasks as one plan, fit for `submit`. A redo stands in for its original."""
        from chordal.service import memory

        stored = await self._cluster.jobs()
        return memory.plan_of(await stored.load(await self._cluster.find(job), inputs=True))

    async def memory_list(
        self, *, scope: str | None = None, last: int | None = NEWEST
    ) -> list[Episode]:
        """The episodes of one scope, newest first."""
        from chordal.service import memory

        return await memory.newest(self._cluster, scope, last)

    async def memory_show(self, job: str) -> Episode:
        from chordal.service import memory

        return (await memory.of_job(self._cluster, job, forget=False))[0]

    async def memory_forget(
        self, job: str | None = None, *, everything: bool = False, scope: str | None = None
    ) -> list[Episode]:
        """Forget one job's episode, or `everything` of one scope. The jobs themselves stay."""
        from chordal.service import memory

        if (job is None) != everything:
            raise InputError("Name one job to forget, or give --all, but not both.")
        if job is None:
            return await memory.newest(self._cluster, scope, None, forget=True)
        return await memory.of_job(self._cluster, job, forget=True)

    async def erase(self, scope: str) -> Erased:
        """Cancel and remove a scope's jobs, files, cache, memory and index. This is final."""
        from chordal.service import erase

        return await erase.erase(self._cluster, scope)

    async def cache_clear(self, scope: str | None = None) -> Erased:
        """Remove the team's cached results, or only those of one scope."""
        from chordal.service import erase

        return await erase.clear_cache(self._cluster, scope)

    async def team(self) -> TeamView:
        """Check the team's files. Starts nothing, and needs no Redis or key."""
        return self._cluster.team.view(self._cluster.settings.model)

    async def workers(self) -> list[QueueLoad]:
        """For each specialty: its processes, slots, backlog and oldest wait."""
        from chordal.service import queues

        return await queues.of_queues(self._cluster)

    async def report(self, job: str) -> str:
        """The job as one self-contained HTML page."""
        from chordal import report

        return await report.page(await self._cluster.jobs(), await self._cluster.find(job))

    async def doctor(self) -> Diagnosis:
        """Check Redis, the team, its keys, and which queues have no process."""
        from chordal.service import doctor

        return await doctor.examine(self._cluster)


def _check_event_id(after: str | None) -> None:
    if after is not None and not re.fullmatch(r"\d{1,18}-\d{1,18}", after):
        raise InputError(f'"{after}" is not the id of an event.')


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"

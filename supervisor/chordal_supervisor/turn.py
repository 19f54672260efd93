"""One turn of the supervisor on one job: what it has to hand, and its team's own functions."""

import functools
import inspect
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from chordal_cluster import secrets
from chordal_cluster.isolation.calls import CodeFailed
from chordal_cluster.isolation.team_function import TeamFunction
from chordal_cluster.runtime.node import Node
from chordal_cluster.sandbox import checks
from chordal_cluster.store.blobs import Blobs
from chordal_cluster.store.lease import Lease
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace import merging, working_copy
from chordal_cluster.workspace.merging import Merged
from chordal_cluster.workspace.tree import Tree
from chordal_schemas import plan, size_limits
from chordal_schemas.assignment import Brief
from chordal_schemas.plan import PlannedSubtask
from chordal_schemas.team.spec import COLLECT
from chordal_supervisor.history import History

CHECK_SECONDS = 1800


@dataclass(frozen=True)
class Functions:
    plan: TeamFunction | None
    merge: TeamFunction | None

    @classmethod
    def load(cls, team: Team) -> "Functions":
        def code(reference: str | None, what: str, limit: int) -> TeamFunction | None:
            shape = functools.partial(size_limits.plain, what=what, limit=limit)
            return TeamFunction(team.folder, reference, shape) if reference else None

        spec = team.spec.supervisor
        merge = "builtins:list" if spec.merge == COLLECT else spec.merge
        return cls(
            code(spec.plan, "The plan", size_limits.PLAN_BYTES),
            code(merge, "The answer", size_limits.ANSWER_BYTES),
        )


class Turn:
    def __init__(self, node: Node, lease: Lease, job: StoredJob, functions: Functions) -> None:
        self.node = node
        self.lease = lease
        self.job = job
        self.functions = functions
        self.team = node.teams[job.ref.team]
        self.spec = self.team.spec.supervisor
        self.history = History(job)
        self.blobs = Blobs(lease.connection, lease.home)
        self._merged: Merged | None = None

    def given(self) -> list[object]:
        return [*self.lease.given(), self.job.submission, self.job.shown.subtasks]

    def workers_named(self) -> set[str]:
        """By the job's own plan, its subtasks, and any plan that a person was asked about."""
        asked = [ask.arguments or {} for ask in self.lease.requests.values()]
        shown = {each.get("worker") for plan in asked for each in plan.get("subtasks", ())}
        planned = [*(self.job.submission.plan or ()), *self.job.shown.subtasks]
        return {each.worker for each in planned} | {*filter(None, shown)}

    def checked(self, data: object, deal: bool = True) -> list[PlannedSubtask]:
        workers = list(self.team.spec.workers)
        return plan.check(data, workers, self.history.earlier, self.job.room, deal)

    async def merged(self) -> Merged:
        """The job's files, with the changes of its subtasks so far."""
        if self._merged is None:
            self._merged = await merging.of_job(self.node.blob_cache, self.blobs, self.job)
        return self._merged

    async def files(self) -> Tree | None:
        files = (await self.merged()).files
        return files if files or self.job.job_settings.workspace else None

    async def objection(self, answer: Any) -> str | None:
        """Why the job may not finish with its files as they are."""
        merged = await self.merged()
        if merged.conflicts:
            return f"Subtasks' edits conflict. Both sides are kept.\n{merged.account()}"
        if self.spec.check is None:
            return None
        subtasks = [(each.number, each.shown.id) for each in self.history.subtasks]
        try:
            async with (
                working_copy.of(self.node.blob_cache, self.blobs, merged.files) as copy,
                self.lease.stopwatch.limit(self.lease.stopwatch.used + CHECK_SECONDS),
            ):
                where = self.node, self.team, self.lease
                return await checks.failure(*where, self.spec.check, copy.folder, answer, subtasks)
        except TimeoutError:
            return f"The check did not end within {CHECK_SECONDS} s."
        except CodeFailed as error:
            return str(error)

    @asynccontextmanager
    async def _brief(self) -> AsyncIterator[Brief]:
        job = self.job
        brief = Brief(
            id=job.ref.id,
            goal=job.submission.goal,
            input=job.submission.input,
            context=job.job_settings.context,
            background=job.submission.background,
            subtasks=job.shown.subtasks,
        )
        if (files := await self.files()) is None:
            yield brief
            return
        async with working_copy.of(self.node.blob_cache, self.blobs, files) as copy:
            yield brief.model_copy(update={"workspace": str(copy.folder)})

    async def call_plan(self, code: TeamFunction) -> Any:
        async with self._brief() as brief:
            return await self._call(code, [brief])

    async def call_merge(self, code: TeamFunction, outputs: list[Any]) -> Any:
        names = _parameters(code.function)
        if "job" not in names:
            return await self._call(code, [outputs])
        async with self._brief() as brief:
            return await self._call(code, [outputs] if len(names) > 1 else [], job=brief)

    async def _call(self, code: TeamFunction, args: list[Any], **kwargs: Any) -> Any:
        stopwatch, seconds = self.lease.stopwatch, self.spec.timeout
        stopwatch.turn_back(0)
        try:
            async with stopwatch.limit(seconds or math.inf):
                return secrets.hide_in(await code.call(self.node, args, kwargs))
        except TimeoutError:
            raise CodeFailed(f"it timed out after {seconds:g} s, the `timeout`.") from None


def _parameters(function: Callable[..., Any]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:
        return []  # A built-in, such as `max`.

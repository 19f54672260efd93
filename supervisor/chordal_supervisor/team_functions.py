"""Calls a team's own `plan` and `merge` functions."""

import functools
import inspect
import math
from pathlib import Path
from typing import Any

from chordal_cluster import secrets
from chordal_cluster.earlier_work import accounts
from chordal_cluster.runtime.isolation import calls
from chordal_cluster.runtime.isolation.team_function import TeamFunction
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.team.loaded_team import Team
from chordal_schemas import size_limits
from chordal_schemas.assignment import Brief
from chordal_schemas.errors import CodeFailed
from chordal_schemas.team.spec import COLLECT
from chordal_supervisor.files.merged import MergedFiles


class TeamFunctions:
    def __init__(self, team: Team) -> None:
        def load(reference: str | None, what: str, limit: int) -> TeamFunction | None:
            shape = functools.partial(size_limits.plain, what=what, limit=limit)
            return TeamFunction(team.folder, reference, shape) if reference else None

        spec = team.spec.supervisor
        merge = "builtins:list" if spec.merge == COLLECT else spec.merge
        self._plan = load(spec.plan, "The plan", size_limits.PLAN_BYTES)
        self._merge = load(merge, "The answer", size_limits.ANSWER_BYTES)
        self._timeout = spec.timeout or math.inf

    async def plan(self, job: StoredJob, files: MergedFiles) -> Any:
        assert self._plan
        if (tree := await files.tree()) is None:
            return await self._call(self._plan, [await _brief(job, files, None)])
        async with files.copy(tree) as copy:
            return await self._call(self._plan, [await _brief(job, files, copy.folder)])

    async def merge(self, outputs: list[Any], job: StoredJob, files: MergedFiles) -> Any:
        assert self._merge
        try:
            names = list(inspect.signature(self._merge.function).parameters)
        except ValueError:
            names = []  # A built-in, such as `max`.
        if "job" not in names:
            return await self._call(self._merge, [outputs])
        async with files.copy(await files.tree() or {}) as copy:
            given = [outputs] if len(names) > 1 else []
            answer = await self._call(self._merge, given, job=await _brief(job, files, copy.folder))
            await files.adopt(copy)
        return answer

    async def _call(self, function: TeamFunction, args: list[Any], **kwargs: Any) -> Any:
        stopwatch = calls.caller.get().stopwatch
        stopwatch.turn_back(0)
        try:
            async with stopwatch.limit(self._timeout):
                return secrets.hide_in(await function.call(args, kwargs))
        except TimeoutError:
            raise CodeFailed(f"it timed out after {self._timeout:g} s, the `timeout`.") from None


async def _brief(job: StoredJob, files: MergedFiles, workspace: Path | None) -> Brief:
    known = [job.submission.background, await accounts.for_supervisor(files.actor, job)]
    return Brief(
        id=job.ref.id,
        goal=job.submission.goal,
        input=job.submission.input,
        context=job.job_settings.context,
        background="\n\n".join(filter(None, known)),
        subtasks=job.shown.subtasks,
        workspace=str(workspace) if workspace else None,
    )

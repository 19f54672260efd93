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
from chordal_cluster.steps.output_schema import OutputSchema
from chordal_cluster.team.loaded_team import Team
from chordal_schemas import size_limits
from chordal_schemas.assignment import Brief
from chordal_schemas.errors import CodeFailed
from chordal_schemas.team.spec import COLLECT
from chordal_supervisor.supervisor import Supervisor


@functools.cache
def load(team: Team) -> tuple[TeamFunction | None, TeamFunction | None]:
    """Its `plan` and its `merge`."""

    def one(reference: str | None, what: str, limit: int) -> TeamFunction | None:
        shape = functools.partial(size_limits.plain, what=what, limit=limit)
        return TeamFunction(team.folder, reference, shape) if reference else None

    spec = team.spec.supervisor
    merge = "builtins:list" if spec.merge == COLLECT else spec.merge
    plan = one(spec.plan, "The plan", size_limits.PLAN_BYTES)
    return plan, one(merge, "The answer", size_limits.ANSWER_BYTES)


@functools.cache
def output(team: Team) -> OutputSchema | None:
    """What the job's answer must match."""
    named = team.spec.supervisor.output
    return None if named is None else OutputSchema(team.folder, named)


async def plan(supervisor: Supervisor) -> Any:
    function, _ = load(supervisor.team)
    assert function
    if (tree := await supervisor.files.tree()) is None:
        return await _call(supervisor, function, await _brief(supervisor, None))
    async with supervisor.files.copy(tree) as copy:
        return await _call(supervisor, function, await _brief(supervisor, copy.folder))


async def merge(supervisor: Supervisor, outputs: list[Any]) -> Any:
    _, function = load(supervisor.team)
    assert function
    try:
        names = list(inspect.signature(function.function).parameters)
    except ValueError:
        names = []  # A built-in, such as `max`.
    if "job" not in names:
        return await _call(supervisor, function, outputs)
    async with supervisor.files.copy(await supervisor.files.tree() or {}) as copy:
        given = [outputs] if len(names) > 1 else []
        brief = await _brief(supervisor, copy.folder)
        answer = await _call(supervisor, function, *given, job=brief)
        await supervisor.files.adopt(copy)
    return answer


async def _call(supervisor: Supervisor, function: TeamFunction, *args: Any, **kwargs: Any) -> Any:
    stopwatch, timeout = calls.caller.get().stopwatch, supervisor.spec.timeout or math.inf
    stopwatch.turn_back(0)
    try:
        async with stopwatch.limit(timeout):
            return secrets.hide_in(await function.call(args, kwargs))
    except TimeoutError:
        raise CodeFailed(f"it timed out after {timeout:g} s, the `timeout`.") from None


async def _brief(supervisor: Supervisor, workspace: Path | None) -> Brief:
    job = supervisor.job
    known = [job.submission.background, await accounts.for_supervisor(supervisor, job)]
    return Brief(
        id=job.ref.id,
        goal=job.submission.goal,
        input=job.submission.input,
        context=job.job_settings.context,
        background="\n\n".join(filter(None, known)),
        subtasks=job.shown.subtasks,
        workspace=str(workspace) if workspace else None,
    )

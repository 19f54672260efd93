"""How a supervisor or a worker does an eval's job: on a variant of its team, with no effects."""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from chordal.evals import solo
from chordal_cluster import secrets
from chordal_cluster.steps.actor import Extension
from chordal_cluster.store.claims import Claim
from chordal_cluster.store.journal import Journal
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.errors import CodeFailed, KnownFailure, SetupError
from chordal_schemas.events import NothingToReplay
from chordal_schemas.hooks import Hooks, ToolCall
from chordal_schemas.submission import JobSettings, PastCall
from chordal_schemas.team.spec import SUPERVISOR
from chordal_schemas.text import as_text, clip


class Evals(Extension):
    def team_for(self, team: Team, job: JobSettings) -> Team:
        return _variant(team, job.eval.model, job.eval.solo) if job.eval else team

    def hooks_for(self, claim: Claim) -> Hooks | None:
        how = claim.settings.eval
        return Replay(how.replay, claim.journal) if how and not how.live else None

    def planner_for(self, job: JobSettings) -> Callable[[Any], Awaitable[Any]] | None:
        if not (job.eval and job.eval.grading):
            return None
        from chordal.evals import grading

        return functools.partial(grading.grade, job.eval.grading)


@functools.cache
def _variant(team: Team, model: str | None, is_solo: bool) -> Team:
    """With no cache and no memory, which would let one run help the next."""
    team = solo.of(team) if is_solo else team
    workers = {n: each.model_copy(update={"cache": False}) for n, each in team.spec.workers.items()}
    spec = team.spec.model_copy(update={"workers": workers, "memory": False})
    chosen = dict.fromkeys([SUPERVISOR, *workers], model) if model else {}
    return replace(team, spec=spec, fixed_models={**chosen, **team.fixed_models})


class Replay(Hooks):
    """A case's recorded results stand in for effects."""

    def __init__(self, past: list[PastCall], journal: Journal) -> None:
        self._past, self._journal = past, journal

    async def before_tool(self, call: ToolCall) -> None:
        if not call.is_built_in:
            await self._replay(call, [each for each in self._past if each.tool == call.tool])

    async def before_run(self, call: ToolCall) -> None:
        await self._replay(call, [each for each in self._past if each.worker == call.tool])

    async def _replay(self, call: ToolCall, past: list[PastCall]) -> None:
        if same := [each for each in past if call.is_same(each.arguments)]:
            call.instead = functools.partial(_result, same[min(call.times_made(), len(same) - 1)])
        elif call.is_effect:
            arguments = as_text(to_jsonable_python(call.arguments, fallback=str))
            text = (
                f"{call.tool} was not run: it may have side effects, and the case has no result to "
                "replay for these arguments. To run it for real, give the eval --live. If it only "
                "looks things up, mark it as `repeatable`, or list it under `repeatable_tools`. "
                f"Its arguments: {clip(arguments, 500)}"
            )
            await self._journal.record(event=NothingToReplay(error=secrets.hide(text)))
            raise SetupError(text)


def _result(past: PastCall) -> Any:
    if past.error is not None:
        raise (CodeFailed if past.unknown else KnownFailure)(past.error)
    return past.result

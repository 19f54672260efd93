"""The pattern itself: plan a job, dispatch the plan as a chord, and merge the chord's results."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from chordal_cluster import secrets, tracing
from chordal_cluster.isolation.calls import CodeFailed
from chordal_cluster.models.provider_errors import ModelFailure
from chordal_schemas.errors import InputError, SetupError
from chordal_schemas.text import counted
from chordal_supervisor import memory, requests
from chordal_supervisor.decisions import Decision, Delegate, Fail, Finish, Reopen
from chordal_supervisor.dispatch import dispatch
from chordal_supervisor.model import review
from chordal_supervisor.turn import Turn

log = logging.getLogger("chordal")
Step = Callable[[Turn], Awaitable[Decision]]


async def plan(turn: Turn) -> Decision:
    """The first round comes with the job, or from the team's function, or from the model."""
    about = f"plan:{turn.lease.attempt}"
    if shown := requests.plan_shown(turn, about):
        source, data = "The plan", shown
    elif (given := turn.job.submission.plan) is not None:
        source, data = "The job's plan", [subtask.model_dump() for subtask in given]
    elif turn.functions.plan and not turn.lease.requests:
        source, data = f"The plan function {turn.spec.plan}", None
    else:
        return await _ask_model(turn)
    try:
        if data is None and turn.functions.plan:
            data = await turn.call_plan(turn.functions.plan)
        subtasks = turn.checked(data)
    except (CodeFailed, InputError) as error:
        return Fail(f"{source} failed: {error}")
    if refusal := await requests.plan_refusal(turn, subtasks, about):
        return Fail(refusal)
    return Delegate(subtasks)


async def merge(turn: Turn) -> Decision:
    """The chord's body: review a finished round, then finish, delegate again or ask."""
    history = turn.history
    if turn.lease.revived and (unfinished := history.reopenable()):
        return Reopen(unfinished)
    if fatal := next((each.shown for each in history.last_chord if each.fatal), None):
        return Fail(f'Subtask "{fatal.id}" failed: {fatal.error}', fatal=True)
    # A turn that has asked a person goes on as it began, whatever the team says now.
    if turn.functions.merge is None or turn.lease.requests:
        return await _ask_model(turn)

    allowed = turn.spec.failures_allowed(len(history.current))
    if len(history.unfinished) > allowed:
        return Fail(review.too_many_failures(history, allowed, turn.job.root.id))
    outputs = [each.shown.output for each in history.current if each.shown.state == "done"]
    try:
        # With a conflict the job fails below, and the function must not act on half-merged files.
        clean = not (await turn.merged()).conflicts
        answer = await turn.call_merge(turn.functions.merge, outputs) if clean else None
    except (CodeFailed, InputError) as error:
        return Fail(f"The merge function {turn.spec.merge} failed: {error}")
    objection = await turn.objection(answer)
    return Fail(objection) if objection else Finish(answer)


async def take(step: Step, turn: Turn) -> None:
    """Decide, and carry the decision out."""
    await turn.node.leave_to_newer(turn.lease, map(turn.team.queue, turn.workers_named()))
    try:
        decision = await step(turn)
    except SetupError as lack:
        decision = Fail(str(lack), fatal=True)
    match decision:
        case Delegate() | Reopen() as work:
            log.info("Dispatching %s.", counted(len(work.subtasks), "subtask"))
            if not await dispatch(turn, work):
                await turn.lease.park("another team of the job took the room for its subtasks")
        case Finish(answer):
            await _end(turn, answer, None, False)
        case Fail(error, answer, fatal):
            await turn.node.excuse(turn.lease)
            await _end(turn, answer, error, fatal)


async def _end(turn: Turn, answer: Any, error: str | None, fatal: bool) -> None:
    log.info("The job failed." if error else "The job is done.")
    error = error and secrets.hide(error)
    episode = memory.episode(turn, error)
    # A wrong key or an empty account would only fail again.
    reflect = bool(episode) and not fatal and memory.can_reflect(turn)
    await turn.lease.finish(answer, error, fatal, episode, reflect)
    tracing.end_job(turn.job, failed=bool(error))


async def _ask_model(turn: Turn) -> Decision:
    # Imported here, so that a team which needs no model never pays for the model stack.
    from chordal_supervisor.model import loop

    try:
        return await loop.decide(turn)
    except ModelFailure as failure:
        return Fail(f"The supervisor's model failed: {failure}", fatal=failure.fatal)
    except InputError as error:
        return Fail(str(error), fatal=True)

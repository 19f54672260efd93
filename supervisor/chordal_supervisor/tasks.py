"""The supervisor process: two Celery tasks, each of which decides and then carries that out."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from chordal_cluster import secrets, tracing
from chordal_cluster.queue.celery_app import MERGE, PLAN
from chordal_cluster.runtime import leased_task, lifecycle, rollouts, sick_machine
from chordal_cluster.runtime.node import ProcessOptions
from chordal_cluster.settings import Settings
from chordal_cluster.store.lease import Lease
from chordal_cluster.store.rounds import finish_job
from chordal_cluster.store.rows import JobRef
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.errors import SetupError
from chordal_schemas.team.spec import SUPERVISOR
from chordal_supervisor import memory, reconcile
from chordal_supervisor.decisions import Decision, Delegate, Fail, Finish, Reopen
from chordal_supervisor.dispatch import dispatch
from chordal_supervisor.merge import merge
from chordal_supervisor.notify import Notifier
from chordal_supervisor.plan import plan
from chordal_supervisor.team_functions import TeamFunctions
from chordal_supervisor.turn import Turn

log = logging.getLogger("chordal")
Decide = Callable[[Turn], Awaitable[Decision]]


def serve(team: Team, settings: Settings, options: ProcessOptions) -> NoReturn:
    with lifecycle.started("supervisor", team, settings, options) as node:
        teams = node.teams.values()
        functions = {each.name: TeamFunctions(each) for each in teams}
        node.warm_models([(t, SUPERVISOR) for t in teams if not t.spec.supervisor.merge])

        def register(name: str, decide: Decide) -> None:
            async def work(lease: Lease) -> bool:
                job = await lease.jobs.load(lease.job)
                turn = Turn.of(node, lease, job, functions[job.ref.team])
                secrets.given.set(lambda: [*lease.given(), job.submission, job.shown.subtasks])
                await (memory.reflect(turn) if lease.reflecting else _take(turn, decide))
                return True

            def task(self: Any, team: str, job: str, chord: str | None = None) -> None:
                leased_task.run_leased(node, self, JobRef(team, job), 0, chord, work)

            node.app.task(task, name=name, bind=True, shared=False)

        register(PLAN, plan)
        register(MERGE, merge)
        background = [
            reconcile.run(node),
            *([Notifier(node, team).run()] if team.spec.notify else []),
        ]
        lifecycle.serve(node, [q for t in teams for q in t.queues(SUPERVISOR, team)], *background)


async def _take(turn: Turn, decide: Decide) -> None:
    named = turn.history.workers_named(turn.lease.requests.values())
    await rollouts.leave_to_newer(turn.node, turn.lease, map(turn.team.queue, named))
    try:
        decision = await decide(turn)
    except SetupError as lack:
        decision = Fail(str(lack), fatal=True)
    match decision:
        case Delegate() | Reopen():
            await dispatch(turn.node, turn.lease, turn.history, decision)
        case Finish(answer):
            await _end(turn, answer, None)
        case Fail():
            await sick_machine.hand_back_if_at_fault(turn.node, turn.lease)
            await _end(turn, decision.answer, decision)


async def _end(turn: Turn, answer: Any, failure: Fail | None) -> None:
    log.info("The job failed." if failure else "The job is done.")
    error, fatal = (secrets.hide(failure.error), failure.fatal) if failure else (None, False)
    episode = memory.episode(turn.job.shown, error) if turn.team.spec.memory else None
    # A wrong key or an empty account would only fail again.
    reflect = bool(episode) and not fatal and memory.can_reflect(turn.spec, turn.default_model)
    remedy = failure.remedy if failure else None
    await finish_job(turn.lease, answer, error, fatal, remedy, episode, reflect)
    tracing.end_job(turn.job, failed=bool(failure))

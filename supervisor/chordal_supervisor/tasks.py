"""The supervisor process: two Celery tasks, and the reconciler."""

from typing import Any, NoReturn

from chordal_cluster import secrets
from chordal_cluster.queue.celery_app import MERGE, PLAN
from chordal_cluster.runtime.node import Node, ProcessOptions
from chordal_cluster.settings import Settings
from chordal_cluster.store.lease import Lease
from chordal_cluster.store.rows import JobRef
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.team.spec import SUPERVISOR
from chordal_supervisor import memory, merge, notify, reconcile
from chordal_supervisor.turn import Functions, Turn


def serve(team: Team, settings: Settings, options: ProcessOptions) -> NoReturn:
    node = Node("supervisor", team, settings, options)
    try:
        functions = {name: Functions.load(each) for name, each in node.teams.items()}
        teams = node.teams.values()
        node.warm_models([(t, SUPERVISOR) for t in teams if not t.spec.supervisor.merge])

        def take_turn(task: Any, job: JobRef, chord: str | None, step: merge.Step) -> None:
            async def work(lease: Lease) -> bool:
                turn = Turn(node, lease, await lease.jobs.load(job), functions[job.team])
                secrets.given.set(turn.given)
                await (memory.reflect(turn) if lease.reflecting else merge.take(step, turn))
                return True

            node.perform(task, job, 0, chord, work)

        def plan(task: Any, team: str, job: str, chord: None = None) -> None:
            take_turn(task, JobRef(team, job), chord, merge.plan)

        def merge_task(task: Any, team: str, job: str, chord: str) -> None:
            take_turn(task, JobRef(team, job), chord, merge.merge)

        node.app.task(plan, name=PLAN, bind=True, shared=False)
        node.app.task(merge_task, name=MERGE, bind=True, shared=False)
        chores = [
            reconcile.run(node),
            *([notify.Notifier(node, team).run()] if team.spec.notify else []),
        ]
        status = node.serve([q for t in teams for q in t.queues(SUPERVISOR, team)], *chores)
    except BaseException:
        node.close()
        raise
    node.exit(status)

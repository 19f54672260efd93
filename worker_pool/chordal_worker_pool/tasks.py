"""The worker process: one Celery task, which is the header of every chord."""

import functools
from typing import Any, NoReturn, cast

from celery.exceptions import Ignore

from chordal_cluster import event_loops
from chordal_cluster.queue.celery_app import SUBTASK
from chordal_cluster.runtime import leased_task, lifecycle
from chordal_cluster.runtime.node import Node, ProcessOptions
from chordal_cluster.settings import Settings
from chordal_cluster.store.claims import Claim
from chordal_cluster.store.rows import JobRef
from chordal_cluster.team import solo
from chordal_cluster.team.loaded_team import Team
from chordal_worker_pool import attempt
from chordal_worker_pool.kinds import Kind
from chordal_worker_pool.worker import Worker


def serve(team: Team, names: list[str], settings: Settings, options: ProcessOptions) -> NoReturn:
    served = team.workers_named(names)
    with lifecycle.started("worker", team, settings, options) as node:
        workers = {(each.name, name): _worker(node, each, name) for each, name in served}
        node.warm_models([(w.team, w.name) for w in workers.values() if w.spec.calls_model])

        @functools.cache
        def solo_agent() -> Worker:
            alone = solo.of(team)
            return _worker(node, alone, alone.worker)

        async def work(claim: Claim) -> str:
            if claim.settings.is_solo:
                return await attempt.run(await event_loops.in_thread(solo_agent), claim)
            return await attempt.run(
                workers[claim.lease.job.team, claim.lease.message.worker], claim
            )

        def subtask(task: Any, team: str, job: str, chord: str, number: int, subtask: str) -> str:
            """Returning fills the subtask's slot in the chord. `Ignore` leaves it open."""
            if leased_task.run_leased(node, task, JobRef(team, job), number, chord, work) == "done":
                return "done"
            # A header that raised would lose the chord's body, so failure is a value.
            task.backend.mark_as_done(task.request.id, "failed", task.request, store_result=False)
            leased_task.tell_flower(task, "task-failed", job)
            raise Ignore

        node.app.task(subtask, name=SUBTASK, bind=True, shared=False)
        lifecycle.serve(node, [q for each, name in served for q in each.queues(name, team)])


def _worker(node: Node, team: Team, name: str) -> Worker:
    return Worker(node, team, name, cast(Kind, team.spec.workers[name]).runner(team, name))

"""One job's supervisor, while it plans or merges.

Only code that calls a model, a person or the team's functions takes a `Supervisor`. Its decisions
are pure functions of the job's `History`, its journal and its limits.
"""

from dataclasses import dataclass

from chordal_cluster import event_loops
from chordal_cluster.steps.actor import Actor
from chordal_cluster.store.rows import StoredJob
from chordal_schemas.plan import PlannedSubtask
from chordal_schemas.team.spec import SupervisorSpec
from chordal_supervisor.files.merged import MergedFiles
from chordal_supervisor.files.visible import VisibleFiles
from chordal_supervisor.history import History
from chordal_supervisor.items.expansion import Expansion


@dataclass(frozen=True)
class Supervisor(Actor):
    history: History
    files: MergedFiles
    visible: VisibleFiles

    @classmethod
    def of(cls, actor: Actor, job: StoredJob) -> "Supervisor":
        history, files = History(job, list(actor.team.spec.workers)), MergedFiles(actor, job)
        return cls(**vars(actor), history=history, files=files, visible=VisibleFiles(files))

    @property
    def job(self) -> StoredJob:
        return self.files.job

    async def expanded(
        self, written: list[PlannedSubtask], empty_list: bool = False, empty_pattern: bool = False
    ) -> list[PlannedSubtask]:
        """The last two say whether an `each` of that kind may have no items."""
        history = self.history
        if any(each.redo in history.earlier.groups for each in written):
            history = History(await self.jobs.load(self.job.ref, inputs=True), history.workers)
        files = await self.files.tree() if any(each.each for each in written) else None
        expansion = Expansion(history, files or {}, empty_list, empty_pattern)
        planned = await event_loops.in_thread(lambda: expansion.of(written))
        history.check_room(len(planned))
        return planned

    @property
    def spec(self) -> SupervisorSpec:
        return self.team.spec.supervisor

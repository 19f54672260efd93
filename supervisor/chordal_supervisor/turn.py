"""What a supervisor has to hand while it plans or merges one job.

Only code that calls a model, a person or the team's functions takes a `Turn`. The decisions that
it leads to are pure functions of the job's `History`, its journal and its limits.
"""

from dataclasses import dataclass

from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.runtime.node import Node
from chordal_cluster.store.lease import Lease
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.team.spec import SUPERVISOR, SupervisorSpec
from chordal_supervisor.history import History
from chordal_supervisor.job_files import MergedFiles
from chordal_supervisor.team_functions import TeamFunctions


@dataclass(frozen=True)
class Turn:
    node: Node
    lease: Lease
    team: Team
    job: StoredJob
    history: History
    files: MergedFiles
    functions: TeamFunctions

    @classmethod
    def of(cls, node: Node, lease: Lease, job: StoredJob, functions: TeamFunctions) -> "Turn":
        team = node.teams[job.ref.team]
        history = History(job, list(team.spec.workers))
        return cls(node, lease, team, job, history, MergedFiles(node, team, lease, job), functions)

    @property
    def spec(self) -> SupervisorSpec:
        return self.team.spec.supervisor

    @property
    def default_model(self) -> str | None:
        return self.node.default_model(self.lease)

    @property
    def model(self) -> ResolvedModel:
        return self.team.model(SUPERVISOR, self.default_model)

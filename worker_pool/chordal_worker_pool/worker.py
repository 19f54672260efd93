"""One specialty, with its code loaded and ready to take assignments."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chordal_cluster.runtime.isolation.team_function import TeamFunction
from chordal_cluster.steps.actor import Actor
from chordal_cluster.steps.output_schema import OutputSchema
from chordal_cluster.team import code_version
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace.working_copy import WorkingCopy
from chordal_schemas.assignment import Assignment
from chordal_worker_pool.files.subtask_files import SubtaskFiles


@dataclass(frozen=True)
class Attempt(Actor):
    worker: "Worker"
    assignment: Assignment
    files: SubtaskFiles
    effect: int | None = None
    """Its number in the record, if this run is an effect."""

    @property
    def output(self) -> OutputSchema:
        return self.worker.output.narrowed(self.work.subtask.output)

    @property
    def copy(self) -> WorkingCopy:
        assert self.files.copy
        return self.files.copy

    @property
    def workspace(self) -> Path | None:
        return Path(self.assignment.workspace) if self.assignment.workspace else None


class Worker:
    def __init__(self, team: Team, name: str, runner: Callable[[Attempt], Awaitable[Any]]) -> None:
        self.name = name
        self.spec = team.spec.workers[name]
        # Of the code as it was loaded, whatever is on the disk later.
        self.code = code_version.of_worker(team, name) if self.spec.cache else None
        self.output = OutputSchema(team.folder, self.spec.output)
        rule = self.spec.approval
        self.approval = TeamFunction(team.folder, rule, bool) if isinstance(rule, str) else rule
        self.runner = runner

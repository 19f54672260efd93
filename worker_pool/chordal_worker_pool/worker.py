"""One specialty, with its code loaded and ready to take assignments."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from chordal_cluster.runtime.isolation.team_function import TeamFunction
from chordal_cluster.runtime.node import Node
from chordal_cluster.store.claims import Claim
from chordal_cluster.store.subtasks import SubtaskResult
from chordal_cluster.team import code_version
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace.working_copy import WorkingCopy
from chordal_schemas.assignment import Assignment
from chordal_worker_pool.files.subtask_files import SubtaskFiles
from chordal_worker_pool.output_schema import OutputSchema


class AttemptFailed(Exception):
    """The message is the next attempt's feedback."""

    def __init__(self, text: str, public: str | None = None) -> None:
        super().__init__(text)
        self.public = public


class SubtaskFailed(Exception):
    """Another attempt would not help."""

    def __init__(
        self,
        text: str,
        fatal: bool = False,
        resumable: bool = False,
        higher_limits: dict[str, float] | None = None,
    ) -> None:
        super().__init__(text)
        self.edits: SubtaskResult | None = None
        """What it had changed by then, from which a redo may go on."""
        self.reason: str | None = None
        """A person's, which no model may see."""
        self.fatal = fatal
        self.resumable = resumable
        self.higher_limits = higher_limits
        """If it failed at a limit, those with which it could go on."""


@dataclass(frozen=True)
class Attempt(Claim):
    worker: "Worker"
    assignment: Assignment
    subtask_files: SubtaskFiles

    @property
    def copy(self) -> WorkingCopy:
        assert self.subtask_files.copy
        return self.subtask_files.copy

    @property
    def workspace(self) -> Path | None:
        return Path(self.assignment.workspace) if self.assignment.workspace else None


class Runner(Protocol):
    async def run(self, attempt: Attempt) -> Any:
        """The output, before it is checked."""


class Worker:
    def __init__(self, node: Node, team: Team, name: str, runner: Runner) -> None:
        self.node = node
        self.team = team
        self.name = name
        self.spec = team.spec.workers[name]
        # Of the code as it was loaded, whatever is on the disk later.
        self.code = code_version.of_worker(team, name) if self.spec.cache else None
        self.output = OutputSchema(team.folder, self.spec.output)
        rule = self.spec.approval
        self.approval = TeamFunction(team.folder, rule, bool) if isinstance(rule, str) else rule
        self.runner = runner

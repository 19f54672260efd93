"""What a job is asked to do. It is data: code comes only from a deployed team folder."""

from typing import Any

from pydantic import Field

from chordal_schemas.model import Record
from chordal_schemas.plan import PlannedSubtask


class Submission(Record):
    goal: str = ""
    input: Any = None
    plan: list[PlannedSubtask] | None = None
    background: str = ""
    """What the supervisor should know beforehand, such as the job that this one follows."""
    origins: list[str] = Field(default_factory=list)
    """The blobs that list the files of the jobs which this one follows, oldest first."""


class Setting(Record):
    """What a job shares with its subtasks and sub-teams."""

    context: dict[str, Any] = Field(default_factory=dict)
    model: str | None = None
    scope: str | None = None
    workspace: str | None = None
    """The id of the blob that lists the job's files."""
    folder: str | None = None
    """Where those files were taken from, on the machine that submitted them."""

"""What a job is asked to do. It is data: code comes only from a deployed team folder."""

from typing import Any

from pydantic import Field

from chordal_schemas.plan import PlannedSubtask
from chordal_schemas.records import Record


class Submission(Record):
    goal: str = ""
    input: Any = None
    plan: list[PlannedSubtask] | None = None
    background: str = ""
    """What the supervisor should know beforehand, such as the job that this one follows."""
    followed: list[tuple[str, str]] = Field(default_factory=list)
    """Each earlier job of the conversation, with the blob that lists what it started from."""


class JobSettings(Record):
    """What a job shares with its subtasks and sub-teams."""

    context: dict[str, Any] = Field(default_factory=dict)
    model: str | None = None
    scope: str | None = None
    workspace: str | None = None
    """The id of the blob that lists the job's files."""
    origin: str | None = None
    """The same for the files as the user gave them, before any job or sub-team changed one."""
    folder: str | None = None
    """Where those files were taken from, on the machine that submitted them."""
    left_out: list[str] = Field(default_factory=list)
    """The credential files that were not taken from there."""
    tried: list[tuple[str, str]] = Field(default_factory=list)
    """For a sub-team's job, the team and id of each earlier job that was given the same work."""

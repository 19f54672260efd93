"""What a team with memory keeps of each job."""

from typing import Any, Literal

from chordal_schemas.job import Usage
from chordal_schemas.records import Record, Time


class Episode(Record):
    id: str
    """The job's."""
    team: str
    scope: str | None
    at: Time
    goal: str
    outcome: Literal["done", "failed"]
    error: str | None
    plan: list[dict[str, Any]]
    """The first subtasks, shortened, each with how it ended. No input or output is kept."""
    subtasks: int
    usage: Usage
    lesson: str | None = None

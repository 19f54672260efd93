"""A new job: as a caller gives it, and once it has been checked."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from chordal.service.diff import JobFiles
from chordal_cluster.store.rows import JobRef
from chordal_cluster.workspace.tree import Changes, Snapshot
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.team.spec import Limits


@dataclass(frozen=True)
class Workspace:
    files: Snapshot
    origin: str | None = None
    """Names where the files came from. The service only stores and compares it."""
    unapplied: Callable[[JobFiles], Awaitable[Changes]] | None = None
    """Which of an earlier job's changes that place still lacks."""


@dataclass(frozen=True)
class JobRequest:
    goal: str = ""
    input: Any = None
    context: Any = None
    plan: Any = None
    """Subtasks, or the name of one of the team's plans."""
    workspace: Workspace | None = None
    limits: Mapping[str, Any] | None = None
    id: str | None = None
    follow: str | None = None
    scope: str | None = None


@dataclass(frozen=True)
class NewJob:
    job: JobRef
    submission: Submission
    job_settings: JobSettings
    limits: Limits
    files: Snapshot

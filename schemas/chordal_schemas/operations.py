"""What `workers`, `erase`, `backup` and the like print, and what a team has spent."""

from datetime import date

from pydantic import Field

from chordal_schemas.records import Record, Time


class QueueLoad(Record):
    """One specialty's queue, or a supervisor's."""

    name: str
    team: str
    queue: str
    processes: int = 0
    slots: int = 0
    busy: int = 0
    """Slots that are running this queue's work."""
    free: int = 0
    """Slots that are running nothing. A process shares its slots between its queues."""
    backlog: int = 0
    """Work that could start now if a slot were free."""
    oldest_wait_seconds: float = 0.0
    sick: list[str] = Field(default_factory=list)
    """Each of its processes that takes no work, with the reason."""


class Erased(Record):
    """How much was removed."""

    team: str
    scope: str | None
    jobs: int = 0
    cache_entries: int = 0
    indexed_files: int = 0
    tokens: int = 0
    alias: str | None = None
    """What the ledger and the audit log now call the scope."""
    lost: list[str] = Field(default_factory=list)
    """Jobs whose copies the store had lost. Their files could not be found, and may remain."""


class Migrated(Record):
    """The stored format before and after. They are the same if there was nothing to do."""

    was: int
    format: int


class BackedUp(Record):
    url: str
    taken_at: Time
    jobs: int
    objects: int
    bytes: int
    missing: list[str]
    """Objects that the store had lost already."""


class Restored(Record):
    taken_at: Time
    paused: list[str]
    """The jobs that had not ended."""
    warnings: list[str]


class DaySpent(Record):
    """What a team's model calls used in one day, by UTC. Lost calls count at their worst case."""

    day: date
    usd: float
    tokens: int


class FileText(Record):
    text: str
    warnings: list[str]
    """What could not be read, and what was assumed."""

"""A nudge to claim one piece of work. It carries only ids."""

from dataclasses import dataclass

from chordal_cluster.store.rows import JobRef


@dataclass(frozen=True)
class Message:
    team: str
    job: str
    number: int
    """Of the subtask in its job, or 0 for the supervisor's turn."""
    worker: str
    round: int
    queue: str
    merge_queue: str
    subtask: str | None = None
    chord: str | None = None
    slot: int | None = None

    @property
    def ref(self) -> JobRef:
        return JobRef(self.team, self.job)

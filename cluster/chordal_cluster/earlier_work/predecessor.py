"""What a new job inherits. A follow-up, a turn, a fork and a chat differ only in this data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from chordal_cluster.repository.base import Base
from chordal_cluster.store.submissions import KeptResults
from chordal_cluster.workspace import tree
from chordal_cluster.workspace.tree import Snapshot, Tree
from chordal_schemas.plan import PlannedSubtask
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.team.spec import Limits
from chordal_schemas.text import valid_text


@dataclass(frozen=True)
class InheritedFiles:
    snapshot: Snapshot
    """What the new job starts with."""
    starts: Sequence[tuple[str, Tree]]
    """Each earlier job and what it started from, oldest first. A diff goes back to the first."""
    sources: Sequence[JobSettings]
    """Of the jobs that they come from. The first names their folder, unless the new job does."""
    base: Base | None = None
    """With the commits that lead to those files, if they came from a repository."""


@dataclass(frozen=True)
class Predecessor:
    """What it leaves empty is not inherited."""

    limits: Limits | None = None
    model: str | None = None
    context: Mapping[str, Any] = field(default_factory=dict)
    """These three yield to what the caller gives."""
    account: str = ""
    history: str | None = None
    """From a caller that keeps the conversation itself, in place of the thread's own record."""
    said: str = ""
    """The part of those two that a person wrote."""
    files: InheritedFiles | None = None
    results: KeptResults | None = None
    rerun: Sequence[PlannedSubtask] = ()
    note: str = ""
    """With `results`: the subtasks that run again, and what a person said of them."""
    family: str | None = None
    """The job whose record of effects is shared. A turn shares its thread's."""
    conversation: str | None = None
    """Turns that give the same share a record of effects, even if they are in other threads."""

    def pass_to(self, submission: Submission, own: JobSettings) -> tuple[Submission, JobSettings]:
        """With its messages, files and results. The files' listings join their snapshot."""
        told = {"background": self.account, "history": self.history, "said_before": self.said}
        asked: dict[str, Any] = {name: valid_text(text) for name, text in told.items() if text}
        settings: dict[str, Any] = {} if self.history is None else {"own_history": True}
        if files := self.files:
            add, source = files.snapshot.add, own if own.folder else files.sources[0]
            asked["followed"] = [(job, add(tree.encode(start))) for job, start in files.starts]
            settings |= {
                "origin": asked["followed"][0][1],
                "workspace": add(tree.encode(files.snapshot.tree)),
                "folder": source.folder,
                "lent": source.lent,
                "base": files.base and files.base.commit,
                "git": files.base and add(files.base.encode()),
                "untrusted": any(each.untrusted for each in (own, *files.sources)),
            }
        if self.results:
            asked |= {"rerun": list(self.rerun), "note": self.note}
            settings["forked_from"] = self.results.job
        return submission.model_copy(update=asked), own.model_copy(update=settings)

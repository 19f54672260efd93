"""How an attempt says that it has failed."""

from dataclasses import KW_ONLY, dataclass

from chordal_cluster.store.subtasks import SubtaskResult


@dataclass(eq=False)
class AttemptFailed(Exception):
    """The message is the next attempt's feedback."""

    text: str
    _: KW_ONLY
    public: str | None = None


@dataclass(eq=False)
class SubtaskFailed(Exception):
    """Another attempt would not help."""

    text: str
    _: KW_ONLY
    fatal: bool = False
    resumable: bool = False
    edits: SubtaskResult | None = None
    """What it had changed by then, from which a redo may go on."""
    reason: str | None = None
    """A person's, which no model may see."""
    higher_limits: dict[str, float] | None = None
    """If it failed at a limit, those with which it could go on."""

"""How an attempt says that it has failed."""

from chordal_cluster.store.subtasks import SubtaskResult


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

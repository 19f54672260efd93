"""What a team's own code is given."""

from collections.abc import Callable
from typing import Any

from pydantic import Field, PrivateAttr

from chordal_schemas.errors import StepError
from chordal_schemas.job import Subtask
from chordal_schemas.records import Record


class Assignment(Record):
    """All that a worker sees of its subtask.

    Its methods are durable steps. After a crash or a wait, a function runs again from its top, and
    each finished step returns its recorded value. In an `async def`, await each.
    """

    instruction: str = ""
    input: Any = None
    criteria: list[str] = Field(default_factory=list)
    results: dict[str, Any] = Field(default_factory=dict)
    """The outputs of the subtasks in `after`, by id."""
    failures: dict[str, str] = Field(default_factory=dict)
    """With `despite_failures`, the errors of those that failed or were skipped."""
    goal: str | None = None
    """The job's goal, for a worker with `sees_goal`."""
    context: dict[str, Any] = Field(default_factory=dict)
    """Facts that the caller vouches for. A model sees only what code returns of them."""
    attempt: int = 1
    feedback: str | None = None
    """Why the last attempt failed."""
    key: str = ""
    """The same on every attempt and redo: use it to make side effects safe to repeat."""
    workspace: str | None = None
    """The path of this subtask's copy of the job's files."""
    _steps: Any = PrivateAttr(None)

    def step(
        self,
        name: str,
        function: Callable[..., Any],
        /,
        *args: Any,
        repeatable: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Runs `function` once, as a tool call. With `repeatable`, a cut-off run is run again."""
        return self._taker().step(name, function, args, kwargs, repeatable)

    def model(self, prompt: str, *, output: Any = None, model: str | None = None) -> Any:
        """One model call. Returns its text, or an instance of `output`, a type or a JSON Schema."""
        return self._taker().model(prompt, output, model)

    def ask(self, question: str) -> Any:
        """Returns a person's answer."""
        return self._taker().ask(question)

    def sleep(self, seconds: float) -> Any:
        """Waits, and holds no slot meanwhile."""
        return self._taker().sleep(seconds)

    def wait_for(self, name: str, timeout: float | None = None) -> Any:
        """Returns the data of the next event of that name, or `None` after `timeout` seconds."""
        return self._taker().wait_for(name, timeout)

    def with_steps(self, steps: Any) -> "Assignment":
        copy = self.model_copy()
        copy._steps = steps
        return copy

    def _taker(self) -> Any:
        if self._steps is None:
            raise StepError(
                "Only a function worker can take steps, with the assignment it is given."
            )
        return self._steps


class Brief(Record):
    """The job, as a `plan` or `merge` function sees it."""

    id: str = ""
    goal: str = ""
    input: Any = None
    context: dict[str, Any] = Field(default_factory=dict)
    workspace: str | None = None
    background: str = ""
    """With `--follow` or in a thread, an account of the earlier jobs."""
    subtasks: list[Subtask] = Field(default_factory=list)

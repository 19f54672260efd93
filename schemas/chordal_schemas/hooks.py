"""What a team's hooks are given. A team file names its own in `hooks`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any


@dataclass(kw_only=True, slots=True)
class Call:
    """With slots, so that setting a field that it lacks is an error, and not ignored."""

    job: str
    subtask: str | None
    """Null for the supervisor's own calls."""
    worker: str
    context: dict[str, Any]
    during: list[AbstractContextManager[Any]] = field(default_factory=list)
    """Add a context manager, such as a timer, to have it entered while the call runs."""

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as stack:
            for each in self.during:
                stack.enter_context(each)
            yield


@dataclass(kw_only=True, slots=True)
class ModelCall(Call):
    messages: list[Any]
    """The whole prompt, as Pydantic AI's messages. A change holds for this call only."""
    provider: str
    model: str
    max_output_tokens: int
    reply: Any = None
    """Pydantic AI's `ModelResponse`, once the model has answered."""

    def replace_text(self, replace: Callable[[str], str]) -> None:
        """Passes every text through `replace`: the prompt's or, once there is one, the reply's.

        That includes tools' results and the texts among their arguments, such as a final answer.
        """
        for message in [self.reply] if self.reply else self.messages:
            # A provider refuses thinking that it has signed, if that is changed.
            for part in (each for each in message.parts if not getattr(each, "signature", None)):
                for name in vars(part).keys() & {"content", "args"}:
                    setattr(part, name, _replaced(getattr(part, name), replace))


def _replaced(value: Any, replace: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _replaced(each, replace) for name, each in value.items()}
    if isinstance(value, list):
        return [_replaced(each, replace) for each in value]
    if not isinstance(value, str):
        return value
    if not isinstance(text := replace(value), str):
        raise TypeError(f"the function given to replace_text returned {type(text).__name__}.")
    return text


@dataclass(kw_only=True, slots=True)
class ToolCall(Call):
    """A call of a tool, or a run of a worker with `repeatable: false`."""

    tool: str
    """For a run, its worker's name."""
    arguments: dict[str, Any]
    """A copy. What runs is what was approved."""
    key: str
    """Its idempotency key."""
    is_effect: bool
    is_built_in: bool = False
    is_same: Callable[[dict[str, Any]], bool]
    """Whether other arguments would make the same call."""
    times_made: Callable[[], int] = lambda: 0
    """How often its attempt has made the same call before."""
    instead: Callable[[], Any] | None = None
    """Set it to a function of no arguments, to run in the tool's place. No later hook is asked."""


class Hooks:
    """Runs around a team's calls. Each method is optional, and may be async.

    Returning `None` changes nothing. Raising stops the call, or withholds its result.
    """

    def before_model(self, call: ModelCall) -> Any:
        """May change `call.messages`."""

    def after_model(self, call: ModelCall, reply: Any) -> Any:
        """May return another `ModelResponse`, or text to replace the reply's own."""

    def before_tool(self, call: ToolCall) -> Any:
        """Runs after approval. Raise `NoEffectError` to refuse the call and tell the model why."""

    def after_tool(self, call: ToolCall, result: str) -> Any:
        """May return other text. For a call that failed, `result` is its error."""

    def before_run(self, call: ToolCall) -> Any:
        """As `before_tool`, for a run of a worker with `repeatable: false`."""

"""What a model's tool is, for an agent and for a supervisor."""

import abc
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from chordal_cluster.team.callables import HIDDEN
from chordal_schemas.journal import Attachment
from chordal_schemas.team.spec import ToolSpec

if TYPE_CHECKING:  # A process with no agent never pays for the model stack.
    from pydantic_ai.tools import ToolDefinition

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Output:
    text: str
    images: Sequence[Attachment] = ()
    value: dict[str, Any] | None = None
    """See `Result.value`."""


@dataclass(frozen=True)
class Saved:
    """What a call has written. See `Result`."""

    files: str | None = None
    repository: str | None = None
    warning: str = ""


class Tool(abc.ABC):
    """`actor` is the `Attempt` or the `Supervisor` whose model has called it."""

    definition: "ToolDefinition"
    spec: ToolSpec
    repeatable = True
    keyed = False
    """It takes an idempotency key, so it may be run again although it has effects."""
    is_built_in = False
    how_to_mark = "give it `repeatable: true` in the team file"

    @abc.abstractmethod
    async def run(self, actor: Any, arguments: Arguments, key: str) -> str | Output:
        """Raises `CodeFailed` or `InputError` if the tool failed."""

    def checked(self, arguments: Arguments) -> Arguments:
        """The arguments as the tool will get them, or an `InputError` for the model."""
        return arguments

    def completed(self, arguments: Arguments) -> Arguments:
        """The same as JSON, with every default, under the names that the model knows."""
        return arguments

    async def try_validators(self, arguments: Arguments) -> None:
        """Runs the team code that `checked` runs, where a crash or a hang is contained."""
        return

    async def why_ask(self, actor: Any, arguments: Arguments) -> str:
        """Why the call needs approval whatever its rule says. Empty if it does not."""
        return ""

    def lock(self, actor: Any) -> contextlib.AbstractAsyncContextManager[Any]:
        """Held from before a call starts until its result is journaled."""
        return contextlib.nullcontext()

    async def save(self, actor: Any) -> Saved:
        """Stores what a call has written. Raises `InputError` if that cannot be kept."""
        return Saved()

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.definition.parameters_json_schema.get("properties", {}))

    @property
    def defaults(self) -> Arguments:
        fields = self.parameters.items()
        return {k: v["default"] for k, v in fields if isinstance(v, dict) and "default" in v}

    def visible(self, arguments: Arguments) -> Arguments:
        """Without the hidden parameters, for which a model's values are not used."""
        return {k: v for k, v in arguments.items() if k not in HIDDEN or k in self.parameters}

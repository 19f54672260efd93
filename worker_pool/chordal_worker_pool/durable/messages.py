"""What code that takes steps and its runner say to each other. Each message gets one answer."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from chordal_schemas.job import RequestKind

if TYPE_CHECKING:  # A function that calls no model never pays for the model stack.
    from pydantic_ai.messages import ModelMessage, ModelResponse
    from pydantic_ai.models import ModelRequestParameters

PLAIN_SETTINGS = ("max_tokens", "temperature", "top_p", "seed", "stop_sequences", "tool_choice")
"""Those of an agent's model settings that any model takes."""


@dataclass(frozen=True)
class ToolStep:
    name: str
    arguments: dict[str, Any]
    repeatable: bool = False
    keyed: bool = False
    needs_approval: bool = False
    schema: dict[str, Any] | None = None
    """Of its parameters, if a model called it. A person may then correct the arguments."""
    is_checked: bool = False
    """Its framework has checked these very arguments, and would not check a correction."""
    is_for_code: bool = False
    """Its result goes to code, and not to a model."""
    is_declared: bool = False
    """Its framework has a person approve some calls of it, so one that repeats is put to them."""


@dataclass(frozen=True)
class OwnModel:
    """The model of a framework's agent. Its own client makes the call."""

    provider: str
    name: str
    base_url: str | None = None
    uncountable: str = ""
    """What in the call has no bound on its cost, if anything."""
    is_default: bool = False
    """The agent names none, and this is its framework's choice. The job's own model goes first."""


@dataclass(frozen=True)
class ModelStep:
    messages: "list[ModelMessage]"
    parameters: "ModelRequestParameters"
    model: OwnModel | str | None = None
    """Or a name, as in the team file. Null for its worker's."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Under Pydantic AI's names. Null where one is not set."""
    reply_schema: dict[str, Any] | None = None


@dataclass(frozen=True)
class Question:
    text: str
    kind: RequestKind = "question"
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    schema: dict[str, Any] | None = None
    """Of the arguments, if a person may correct them."""
    is_for_staff: bool = False
    """A customer may not see or answer it."""
    is_final: bool = False
    """If a person rejects it, the subtask fails."""
    is_only_one: bool = False
    """Its branch asks no other, so it is known again in other words."""


@dataclass(frozen=True)
class Wait:
    event: str | None
    seconds: float | None


@dataclass(frozen=True)
class ValueStep:
    """Records what a framework works out for itself. No hook or person sees it."""

    name: str
    key: Any = None


@dataclass(frozen=True)
class Uncounted:
    """A model call that is about to be sent past the job's budget. It gets no answer."""

    what: str

    @property
    def refusal(self) -> str:
        return (
            f"The job has a budget, and Chordal cannot count {self.what}, so nothing was sent. "
            "Do without that, or give the job no `usd` or `tokens` limit."
        )


@dataclass(frozen=True)
class GiveUp:
    """Fails the subtask with no retry. It gets no answer."""

    why: str
    resumable: bool = False


AnyStep = ToolStep | ModelStep | Question | Wait | ValueStep | Uncounted | GiveUp


@dataclass(frozen=True)
class Take:
    """Answered by `Perform`, or by the journal's `Result` or `Reply`."""

    id: int
    step: AnyStep
    parent: int
    """The number of the step within which it is taken, or 0."""
    branch: str
    """The part of a graph that takes it. A part within it has a name that begins with this one."""


@dataclass(frozen=True)
class Perform:
    number: int
    key: str = ""
    arguments: dict[str, Any] | None = None
    """If a person corrected them."""
    messages: "list[ModelMessage] | None" = None
    """If a hook changed them."""
    max_output_tokens: int | None = None
    stream: bool = False
    timeout: float | None = None


@dataclass(frozen=True)
class Performed:
    """Answered as `Take` is."""

    id: int
    text: str = ""
    value: dict[str, Any] | None = None
    response: "ModelResponse | None" = None
    failed: bool = False
    had_no_effect: bool = False


@dataclass(frozen=True)
class Cancelled:
    """The code no longer waits for the step."""

    id: int


@dataclass(frozen=True)
class Written:
    """More of a reply's text."""

    id: int
    text: str


@dataclass(frozen=True)
class Busy:
    """A branch has begun or ended. Its work is not parked meanwhile, unless that branch waits."""

    branch: str
    is_busy: bool


@dataclass(frozen=True)
class Rewind:
    """Code in a branch has raised, and its framework may run it again from its top."""

    branch: str
    since: int
    """Its steps' ids are higher."""


@dataclass(frozen=True)
class Keep:
    """Journals a framework's checkpoint."""

    scope: str
    data: Any
    at_once: bool = True
    """Otherwise it goes with the next write."""
    ends_node: bool = False


@dataclass(frozen=True)
class Stop:
    """The answer to all, once the work is parked or has failed."""


Message = Take | Performed | Cancelled | Written | Busy | Rewind | Keep

"""The entries of a journal, which is also the transcript. This is a stored format."""

from typing import Annotated, Any, Literal

from pydantic import Field

from chordal_schemas.job import Verdict
from chordal_schemas.records import Record

Outcome = Literal["worked", "failed", "not_run", "replayed"]
StepKind = Literal["tool", "model", "question", "wait", "value"]
NoteReason = Literal["review", "refusal", "person", "page", "steps"]
RESULT_TOOL_NAME = "result"
"""Of the tool that reads what was cut from a prompt."""
# What Chordal puts around a tool's own words, in the text of a `Result`.
FAILED = "The tool failed: "
REPLAYED = "[An earlier attempt made this same call, so it was not run again. It returned:]\n"
UNSURE = " It may have taken effect."
REPEATED = (
    "\n\n[You have repeated the same call and got the same result. "
    "Do something else or finish, or you will be stopped.]"
)


class Call(Record):
    """A tool call. Its arguments are null if they could not be read."""

    tool: str
    arguments: dict[str, Any] | None
    unread: str = ""
    """What the model wrote for them, in that case."""


class Attachment(Record):
    path: str
    blob: str
    media_type: str
    most_tokens: int
    optional: bool = False
    """The model has text to work on, and can go on without this if its server refuses."""


class Opening(Record):
    """The first prompt of a conversation. An agent has at least one for each attempt."""

    kind: Literal["opening"] = "opening"
    attempt: int
    text: str
    attachments: list[Attachment] = Field(default_factory=list)
    material: list[tuple[int, int]] = Field(default_factory=list)
    """Where each input, result or file starts and ends in `text`. These are cut first."""
    results: dict[int, str] = Field(default_factory=dict)
    """By its place in `material`, the subtask that each result is from."""
    part: str = ""
    """Names the conversation, if it is about a pack or about some of the subtask's results."""


class Reply(Record):
    """A model's reply, as pydantic-ai serialises it, with what its provider needs to go on."""

    kind: Literal["reply"] = "reply"
    attempt: int
    model: str
    message: dict[str, Any]
    tokens: int = 0
    """The size of the conversation up to and with this reply; 0 if that is not known."""
    max_output_tokens: int
    """The cap that it was written under."""
    tools: str
    """A digest of the tools that the model was offered."""
    by_fallback: bool = False
    """An agent's own model failed, and its `fallback` wrote this."""
    step: int | None = None
    """The `Step` that it answers. 0 if it was cut off, and asked for again."""
    usage: dict[str, int] | None = None
    native: Any = None
    """For a step: its tokens, and the reply as the framework's own client gave it."""

    @property
    def text(self) -> str:
        return "".join(part["content"] for part in self._parts("text"))

    @property
    def calls(self) -> list[Call]:
        return [
            Call(tool=part["tool_name"], arguments=args)
            if isinstance(args, dict)
            else Call(tool=part["tool_name"], arguments=None, unread=args or "")
            for part in self._parts("tool-call")
            for args in [part.get("args")]
        ]

    @property
    def call_count(self) -> int:
        return len(self._parts("tool-call"))

    @property
    def cut_off(self) -> bool:
        return self.message.get("finish_reason") == "length"

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.call_count)

    @property
    def only_thought(self) -> bool:
        return self.is_empty and bool(self._parts("thinking"))

    def _parts(self, kind: str) -> list[dict[str, Any]]:
        return [part for part in self.message["parts"] if part["part_kind"] == kind]


class Started(Record):
    """A tool that may change something is about to run. With no `Result`, it was cut off."""

    kind: Literal["started"] = "started"
    call: int
    """Its position in the last reply, or the number of its `Step`."""
    key: str | None = None
    arguments: dict[str, Any] | None = None
    """What runs, if a person corrected the call."""
    by: str | None = None
    """Who corrected it."""


class Result(Record):
    kind: Literal["result"] = "result"
    call: int
    text: str
    outcome: Outcome
    files: str | None = None
    """The blob that holds what the call changed in the workspace."""
    repository: str | None = None
    """The blob that lists what git has added to the sandbox's repository, if the call moved it."""
    repeated: bool = False
    """An earlier step made the same call, and got the same result."""
    unsure: bool = False
    """It failed, and may have taken effect."""
    attachments: list[Attachment] = Field(default_factory=list)
    value: dict[str, Any] | None = None
    """What a `Step` gives its code. Never shown. Without it, the code gets the text."""

    @property
    def succeeded(self) -> bool:
        """Now, or when the same call was made before."""
        return self.outcome in ("worked", "replayed")

    @property
    def said(self) -> str:
        """The tool's own words, without those that its other fields put around them."""
        before = {"failed": FAILED, "replayed": REPLAYED}.get(self.outcome, "")
        after = UNSURE * self.unsure + REPEATED * self.repeated
        return self.text.removeprefix(before).removesuffix(after)


class Note(Record):
    """What a model is told in answer to the whole of its last reply."""

    kind: Literal["note"] = "note"
    attempt: int
    reason: NoteReason
    text: str
    chord: str | None = None
    """The chord that a review is of."""
    cut: bool = False
    """The review left part of an output out."""


class Trim(Record):
    """From here on, the model is shown less of some earlier entries."""

    kind: Literal["trim"] = "trim"
    kept: dict[int, int]
    """By position in the journal: how many characters of each text are still shown."""
    before: int = 0
    """The steps before this position are replaced by `summary`."""
    summary: str = ""
    unshown: list[str] = Field(default_factory=list)
    """The blobs of the opening's attachments that are left out."""


class Approved(Record):
    """A person has let the subtask run. That holds for its later attempts too."""

    kind: Literal["approved"] = "approved"
    attempt: int = 1
    shown: list[int] = Field(default_factory=list)
    """The earlier effects in spite of which it was given."""
    by: str | None = None


class Checked(Record):
    """The worker's `check` has run."""

    kind: Literal["checked"] = "checked"
    attempt: int
    status: int
    text: str


class Step(Record):
    """A function or a framework's agent has begun a step. A `Result` or a `Reply` ends it."""

    kind: Literal["step"] = "step"
    attempt: int
    number: int
    """A later attempt that takes the step again gives it the same."""
    does: StepKind
    name: str
    scope: str
    """The assignment, the step and the branch within which it was taken."""
    branch: str = ""
    digest: str
    """With its scope, this is how it is known when its code runs again."""
    likeness: str | None = None
    """A digest that leaves out what a prompt may say differently each time."""
    arguments: dict[str, Any] | None = None
    text: str = ""


class Checkpoint(Record):
    """Part of a framework's own state, which only it reads."""

    kind: Literal["checkpoint"] = "checkpoint"
    attempt: int
    scope: str
    data: Any


Entry = Annotated[
    Opening | Reply | Started | Result | Note | Trim | Approved | Checked | Step | Checkpoint,
    Field(discriminator="kind"),
]


class Resolution(Record):
    """What a person said to a request."""

    verdict: Verdict
    text: str = ""
    """A model may be told this."""
    reason: str | None = None
    """Only staff may see this."""
    by: str | None = None
    as_staff: bool | None = None
    """They answer in their own name a question that was put to a customer."""
    arguments: str | None = None
    """The call's corrected arguments, as JSON text, which Lua passes on unchanged."""
    backup: int | None = None
    """They were told that the job is restored from a backup, which was taken at this time."""

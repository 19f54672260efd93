"""What work proposes to do, and the request that puts it to a person."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from chordal_cluster.store.rows import dumps
from chordal_schemas.job import RequestKind


@dataclass(frozen=True)
class Proposal:
    """A call, a worker's run or a plan, as the record keeps it if it runs or is rejected."""

    digests: Sequence[str]
    tool: str | None = None
    source: str | None = None
    """Tells apart two tools of one name."""
    is_effect: bool = False
    arguments: dict[str, Any] | None = None
    """With their defaults."""
    given: dict[str, Any] | None = None
    """Without."""
    original: dict[str, Any] | None = None
    """What the model gave, if a person corrected that."""

    def entry(self) -> dict[str, Any]:
        entry = {"digests": list(self.digests), "tool": self.tool, "source": self.source}
        entry = {name: value for name, value in entry.items() if value is not None}
        return entry | {"listed": self.is_effect, "corrected": self.original is not None}

    def content(self) -> str | None:
        content = {"arguments": self.arguments, "given": self.given, "original": self.original}
        return None if self.arguments is None else dumps(content)


@dataclass(frozen=True)
class NewRequest:
    """A request to open. `about` names its subject within this piece of work."""

    about: str
    kind: RequestKind
    text: str
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    """As the person is shown them."""
    expires: float | None = None
    given: dict[str, Any] | None = None
    """As the model gave them, without defaults. Null if `arguments` are to run as they are."""
    parameters: dict[str, Any] | None = None
    """The tool's schema, which a correction must match."""
    proposal: Proposal | None = None
    """What the record keeps if it is rejected."""
    shows: Sequence[int] = ()
    """The numbers of the earlier effects that it shows."""
    unknown: int | None = None
    """The one of them whose outcome it asks for."""
    follows_other: bool = False
    """That one is another call."""
    replaces: tuple[str, str] | None = None
    """The subject of an approval on which nothing could run, and why. Not stored."""
    approvers: str | None = None
    """Its tool's own group."""

    @property
    def since_backup(self) -> bool:
        """It asks whether this very call was made, after the backup that its job comes from."""
        is_effect = self.proposal is not None and self.proposal.is_effect
        return is_effect and self.kind == "escalation" and self.unknown is None

    def body(self) -> str:
        apart = ("about", "expires", "shows", "unknown", "replaces", "approvers")
        fields = {name: value for name, value in vars(self).items() if name not in apart}
        # The proposal's arguments are the request's own.
        own = self.proposal and vars(self.proposal) | {"arguments": None, "given": None}
        return dumps(fields | {"proposal": own})

    @classmethod
    def read(
        cls, about: str, body: str, earlier: str = "", unknown: str = "", kind: str = ""
    ) -> "NewRequest":
        """A restore may have changed the `kind` that its `body` has."""
        fields = {k: v for k, v in json.loads(body).items() if k in cls.__dataclass_fields__}
        fields["kind"] = kind or fields["kind"]
        if proposal := fields.get("proposal"):
            arguments = {name: fields.get(name) for name in ("arguments", "given")}
            fields["proposal"] = Proposal(**proposal | arguments)
        shows = [*map(int, earlier.split())]
        return cls(about, shows=shows, unknown=int(unknown) if unknown else None, **fields)

"""Who may use the server, and the pages in which it lists things."""

from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from chordal_schemas.records import Record, Time

Role = Literal["user", "approver", "viewer", "operator"]
T = TypeVar("T")


class Token(Record):
    """All that is known of a token. The token itself is not stored."""

    name: str
    role: Role
    scope: str | None = None
    context: dict[str, Any] = Field(default_factory=dict)
    groups: list[str] = Field(default_factory=list)
    """An approver's."""
    created_at: Time
    expires_at: Time | None = None


class NewToken(Record):
    name: str
    role: Role
    token: str
    """It is shown only this once."""
    expires_at: Time | None = Field(None, exclude_if=lambda moment: moment is None)


class Page(Record, Generic[T]):
    items: list[T]
    next: str | None
    """Give this as `cursor` for the next page. It is null on the last."""

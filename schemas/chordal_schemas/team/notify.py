"""What a team file may say of who is told when a job ends or needs a person."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from chordal_schemas.records import StrictRecord
from chordal_schemas.team.values import Name, Variable
from chordal_schemas.team.web import HttpUrl, OptionalUrl


class AddressSpec(StrictRecord):
    url: str = Field(repr=False)
    """As Apprise takes it."""
    group: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, data: object) -> object:
        return {"url": data} if isinstance(data, str) else data


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str | dict) else given


class NotifySpec(StrictRecord):
    function: str | None = None
    url: HttpUrl | None = None
    secret_env: Variable | None = None
    """These two make a webhook."""
    to: Annotated[list[AddressSpec], BeforeValidator(_as_list)] = Field(default_factory=list)
    console_url: OptionalUrl = None
    arguments: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_function(cls, data: object) -> object:
        if isinstance(data, list) or (isinstance(data, str) and "://" in data):
            raise ValueError("takes addresses under `to`, as in notify: {to: [URL]}.")
        return {"function": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _has_a_receiver(self) -> Self:
        if (self.url is None) != (self.secret_env is None):
            raise ValueError(
                "needs both `url` and `secret_env` for a webhook. Put Slack or mail under `to`."
            )
        if not (self.function or self.url or self.to):
            raise ValueError("needs `to`, a `function`, or a webhook's `url`.")
        return self

    def addresses_for(self, group: str | None) -> list[AddressSpec]:
        """The group's, or else those of no group. Failing those, all hear what is for anyone."""
        own, general = ([e for e in self.to if e.group == wanted] for wanted in (group, None))
        return own or general or ([] if group else self.to)

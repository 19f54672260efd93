"""The kinds of value that several parts of a team file take."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

NAME = r"\w[\w-]{0,99}"


def _name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError("a name has up to 100 letters, digits, dashes and underscores.")
    return name


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, but is {str(value).lower()}.")
    return value


def _variable(name: str) -> str:
    # The value is not repeated in the error, since it may be the key itself.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("should be the name of an environment variable, not the key.")
    return name


Name = Annotated[str, AfterValidator(_name)]
Variable = Annotated[str, AfterValidator(_variable)]
Count = Annotated[int, Field(ge=1, le=10**14), BeforeValidator(_not_a_flag)]
Seconds = Annotated[float, Field(gt=0, le=10**9), BeforeValidator(_not_a_flag)]
Dollars = Annotated[float, Field(ge=0, le=10**6), BeforeValidator(_not_a_flag)]
Megabytes = Annotated[float, Field(gt=0, le=10**6), BeforeValidator(_not_a_flag)]
Tokens = Annotated[int, Field(ge=0, le=10**13), BeforeValidator(_not_a_flag)]
Priority = Literal["low", "normal", "high"]

"""Mistakes in written data, each with the place where it stands."""

import types
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from chordal_schemas.errors import InputError
from chordal_schemas.text import clip, suggestion

Place = tuple[str | int, ...]
M = TypeVar("M", bound=BaseModel)
MOST_SHOWN = 10


@dataclass(frozen=True)
class Mistake:
    place: Place
    text: str


class MistakesError(InputError):
    def __init__(self, mistakes: Sequence[Mistake]) -> None:
        self.mistakes = list(mistakes[:MOST_SHOWN])
        more = len(mistakes) - MOST_SHOWN
        if more > 0:
            self.mistakes.append(Mistake(mistakes[MOST_SHOWN].place, f"and {more:,} more."))
        super().__init__("\n".join(mistake.text for mistake in self.mistakes))


def validated(model: type[M], data: object) -> M:
    """`data` as a `model`, or a `MistakesError` in plain words."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        found = [_explain(model, each) for each in error.errors(include_url=False)]
        # A value that fits no member of a union is reported once for each member.
        first = {mistake.place: mistake for mistake in reversed(found)}
        raise MistakesError(list(reversed(first.values()))) from None


def _explain(model: type[BaseModel], error: ErrorDetails) -> Mistake:
    place, fields = _follow(model, error["loc"])
    name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    name = clip(name.lstrip("."), 200) or "The top level"
    match error["type"]:
        case "extra_forbidden":
            return Mistake(
                place, f"{name} is not a known field. {suggestion(name_of(place), fields)}"
            )
        case "missing":
            return Mistake(place, f"{name} is missing.")
        case "value_error":
            return Mistake(place, f"{name}: {error['msg'].removeprefix('Value error, ')}")
        case "model_type" | "dict_type":
            wanted = "should be a mapping of names to values"
        case _:
            wanted = error["msg"].replace("Input should", "should", 1)
    return Mistake(place, f"{name}: {wanted}, but is {clip(repr(error['input']), 60)}.")


def name_of(place: Place) -> str:
    return str(place[-1]) if place else ""


def _follow(model: type[BaseModel], location: Place) -> tuple[Place, list[str]]:
    """`location` without the labels of union members, and the fields beside its last step."""
    kind: Any = model
    place: list[str | int] = []
    fields: list[str] = []
    for step in location:
        children = _children(kind)
        if len(children) > 1 or step == "[key]":
            break
        place.append(step)
        kind = children[0]
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            known = {field.alias or name: field for name, field in kind.model_fields.items()}
            fields = list(known)
            kind = known[step].annotation if isinstance(step, str) and step in known else Any
        else:
            kind = (typing.get_args(kind) or (Any,))[-1]
    return tuple(place), fields


def _children(kind: Any) -> list[Any]:
    if typing.get_origin(kind) is typing.Annotated:
        return _children(typing.get_args(kind)[0])
    if typing.get_origin(kind) in (typing.Union, types.UnionType):
        return [each for each in typing.get_args(kind) if each is not type(None)]
    return [kind]

"""Mistakes in written data, each with the place where it stands."""

import contextlib
import itertools
import types
import typing
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, PydanticCustomError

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
    def __init__(self, mistakes: Iterable[Mistake]) -> None:
        """It reads no more of them than it shows, so a generator need not find them all."""
        self.mistakes = list(itertools.islice(mistakes, MOST_SHOWN + 1))
        for more in self.mistakes[MOST_SHOWN:]:
            self.mistakes[MOST_SHOWN] = Mistake(more.place, "There are more mistakes.")
        super().__init__("\n".join(mistake.text for mistake in self.mistakes))


def refuse(mistakes: Iterable[Mistake]) -> None:
    """Raises if there are any."""
    if (error := MistakesError(mistakes)).mistakes:
        raise error


def validated(model: type[M], data: object, at: Place = ()) -> M:
    """`data` as a `model`, or a `MistakesError` in plain words. It stands `at` that place."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise MistakesError(_explain_all(model, error, at)) from None


@contextlib.contextmanager
def known_fields(known: list[str]) -> Iterator[None]:
    """For a model that is chosen by its data: what a field of its own that is unknown may mean."""
    try:
        yield
    except ValidationError as error:
        found: list[Any] = error.errors()
        for each in found:
            if each["type"] == "extra_forbidden" and len(each["loc"]) == 1:
                each["type"] = PydanticCustomError("extra_forbidden", "", {"known": known})
        raise ValidationError.from_exception_data(error.title, found) from None


def _explain_all(model: type[BaseModel], error: ValidationError, at: Place) -> Iterator[Mistake]:
    """A value that fits no member of a union is reported once for each member."""
    seen = set()
    for each in error.errors(include_url=False):
        if (mistake := _explain(model, each, at)).place not in seen:
            seen.add(mistake.place)
            yield mistake


def _explain(model: type[BaseModel], error: ErrorDetails, at: Place) -> Mistake:
    place, fields = _follow(model, error["loc"])
    place = (*at, *place)
    name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    name = clip(name.lstrip("."), 200) or "The top level"
    match error["type"]:
        case "extra_forbidden":
            hint = suggestion(str(error["loc"][-1]), error.get("ctx", {}).get("known", fields))
            return Mistake(place, f"{name} is not a known field. {hint}")
        case "missing":
            return Mistake(place, f"{name} is missing.")
        case "value_error":
            return Mistake(place, f"{name}: {error['msg'].removeprefix('Value error, ')}")
        case "model_type" | "dict_type":
            wanted = "should be a mapping of names to values"
        case _:
            wanted = error["msg"].replace("Input should", "should", 1)
    return Mistake(place, f"{name}: {wanted}, but is {clip(repr(_start_of(error['input'])), 60)}.")


def _start_of(value: object, depth: int = 3) -> object:
    """Enough of it for one line."""
    if isinstance(value, dict):
        first = itertools.islice(value.items(), 20 if depth else 0)
        return {_start_of(key): _start_of(each, depth - 1) for key, each in first}
    if isinstance(value, list):
        return [_start_of(each, depth - 1) for each in value[: 30 if depth else 0]]
    return value[:200] if isinstance(value, str) else value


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

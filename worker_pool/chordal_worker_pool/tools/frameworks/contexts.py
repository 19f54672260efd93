"""The job's `context`, as the dependencies or the run context of another framework's code."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import typing
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from chordal_cluster.steps.output_schema import problems_in
from chordal_cluster.team import callables
from chordal_schemas.errors import NoEffectError


def type_taken_by(function: Any) -> Any:
    """The `T` of a first parameter such as `RunContext[T]`. Null if it has none."""
    with contextlib.suppress(Exception):
        [_, *others] = inspect.signature(function).parameters
        [first] = callables.signature(function, others).parameters.values()
        if "Context" in typing.get_origin(first.annotation).__name__:
            return typing.get_args(first.annotation)[0]
    return None


def as_type(kind: Any, context: dict[str, Any]) -> Any:
    context = copy.deepcopy(context)
    if kind in (None, type(None), object, Any) or isinstance(kind, typing.TypeVar):
        return context or None if kind is type(None) else context
    try:
        if kind in (str, int, float, bool) and len(context) == 1:
            return TypeAdapter(kind).validate_python(*context.values())
        if _is_plain_class(kind):
            return kind(**context)
        return _adapter(kind).validate_python([context])[0]
    except ValidationError as error:
        why = "; ".join(each.removeprefix("0.") for each in problems_in(error))
    except Exception as error:
        why = str(error)
    name = getattr(kind, "__name__", kind)
    raise NoEffectError(f"The job's `context` cannot be made into a {name}: {why}")


def _is_plain_class(kind: Any) -> bool:
    with contextlib.suppress(TypeError):
        is_data = dataclasses.is_dataclass(kind) or issubclass(kind, BaseModel | dict)
        return not is_data and kind.__module__ != "builtins"
    return False


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """In a list, since only then can a dataclass be allowed a field such as a database client."""
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))

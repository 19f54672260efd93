"""Records what a step raised, so that the same `except` handles it when the code runs again."""

import contextlib
import functools
import json
import sys
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import PydanticCustomError

from chordal_schemas import size_limits
from chordal_schemas.errors import InputError, StepError
from chordal_schemas.journal import Result

RAISED = "raised"
LARGEST_PART = 100_000
OF_OS_ERROR = "errno", "strerror", "filename"


@dataclass(frozen=True)
class RecordedResponse:
    """Stands for the `response` of an HTTP client's error."""

    status_code: int
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


def as_value(error: Exception) -> dict[str, Any]:
    """Its classes, its arguments, and those of its attributes that are data."""
    own = {name: getattr(error, name) for name in OF_OS_ERROR if isinstance(error, OSError)}
    fields = {}
    for name, each in (vars(error) | own | {"args": error.args}).items():
        with contextlib.suppress(InputError):
            if _is_data(each) and not (name in own and each is None):
                fields[name] = size_limits.plain(each, name, LARGEST_PART)
    fields.setdefault("args", [str(error)])
    classes = [[each.__module__, each.__qualname__] for each in type(error).__mro__]
    value: dict[str, Any] = {RAISED: classes, "fields": fields}
    if isinstance(error, ValidationError):
        value["invalid"] = [error.title, json.loads(error.json(include_context=False))]
    with contextlib.suppress(Exception):
        response = vars(error)["response"]
        value["response"] = [int(response.status_code), response.text[:LARGEST_PART]]
    return value


def _is_data(value: object) -> bool:
    """To convert anything else might run code, or use an iterator up."""
    if isinstance(value, dict | list | tuple):
        return all(map(_is_data, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float)


def rebuilt(result: Result) -> Exception:
    """As the nearest of its classes that this process has loaded. It imports nothing."""
    value = result.value or {}
    if "invalid" in value:
        title, problems = value["invalid"]
        for each in problems:
            each |= {"type": PydanticCustomError(each["type"], "{m}", {"m": each["msg"]})}
        return ValidationError.from_exception_data(
            title, [e | {"loc": (*e["loc"],)} for e in problems]
        )
    response = {"response": RecordedResponse(*value["response"])} if "response" in value else {}
    for module, name in value[RAISED]:
        with contextlib.suppress(Exception):
            kind: Any = functools.reduce(getattr, name.split("."), sys.modules[module])
            if isinstance(error := kind.__new__(kind), Exception) and kind is not Exception:
                for field, each in (value["fields"] | response).items():
                    object.__setattr__(error, field, each)
                str(error)  # Some cannot be worded without what was left out.
                return error
    return StepError(result.said)

"""Records what a step raised, so that the same `except` catches it when the code runs again."""

import contextlib
import functools
import sys
from typing import Any

from chordal_schemas import size_limits
from chordal_schemas.errors import InputError, StepError
from chordal_schemas.journal import Result

RAISED = "raised"
LARGEST_PART = 100_000


def as_value(error: Exception) -> dict[str, Any]:
    """Its class, its arguments, and those of its attributes that are JSON."""
    fields = {}
    for name, each in {**vars(error), "args": error.args}.items():
        with contextlib.suppress(InputError):
            fields[name] = size_limits.plain(each, name, LARGEST_PART) if _is_data(each) else None
    fields["args"] = fields.get("args") or [str(error)][: len(error.args)]
    classes = [[each.__module__, each.__qualname__] for each in type(error).__mro__]
    return {RAISED: classes, "fields": fields}


def _is_data(value: object) -> bool:
    """To convert anything else might run code, or use an iterator up."""
    if isinstance(value, dict | list | tuple):
        return all(map(_is_data, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float)


def rebuilt(result: Result) -> Exception:
    """As the nearest of its classes that this process has loaded. It imports nothing."""
    assert result.value
    for module, name in result.value[RAISED]:
        with contextlib.suppress(Exception):
            kind: Any = functools.reduce(getattr, name.split("."), sys.modules[module])
            if isinstance(error := kind.__new__(kind), Exception) and kind is not Exception:
                fields = dict(result.value["fields"])
                error.args = tuple(fields.pop("args"))
                vars(error).update(fields)
                str(error)  # Some cannot be worded without what was left out.
                return error
    return StepError(result.said)

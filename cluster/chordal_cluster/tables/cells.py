"""How the cells of a job's table are searched, filtered and sorted.

A column is "input.NAME" or "output.NAME". An input or output that is no object has no NAME. A
condition is text that the cell has, or starts with one of `COMPARISONS`.
"""

import functools
import operator
import re
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json

from chordal_schemas.errors import InputError
from chordal_schemas.text import clip

SIDES = ("input", "output")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
}


def column(written: str) -> tuple[str, str]:
    side, _, name = written.partition(".")
    if side not in SIDES:
        raise InputError(f'There is no column "{clip(written, 80)}".')
    return side, name


def fields(stored: str) -> dict[str, Any]:
    """Of an input or an output, as JSON. It is empty if there is none."""
    value = from_json(stored) if stored else {}
    return value if isinstance(value, dict) else {"": value}


def text(value: Any) -> str:
    """As a person reads it."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return ", ".join(f"{name}: {text(each) or 'none'}" for name, each in value.items())
    if isinstance(value, list):
        return ("; " if value and isinstance(value[0], dict) else ", ").join(map(text, value))
    return (
        "" if value is None else "yes" if value is True else "no" if value is False else str(value)
    )


def searched(plain: str, *stored: str) -> str:
    values = (text(value) for each in stored for value in fields(each).values())
    return "\n".join([plain, *values]).casefold()


def _key(shown: str) -> float | str | None:
    return float(shown) if NUMBER.fullmatch(shown) else shown.casefold() or None


def sort_key(stored: str, name: str) -> float | str | None:
    """A CSV file's numbers are text, and must still sort as numbers."""
    return _key(text(fields(stored).get(name)).strip()[:200])


@functools.lru_cache(8)
def _test(condition: str) -> Callable[[str], bool]:
    sign = next((each for each in COMPARISONS if condition.startswith(each)), None)
    if sign is None:
        return lambda shown: condition.casefold() in shown.casefold()
    compare, written = COMPARISONS[sign], condition.removeprefix(sign).strip()
    if sign in ("=", "!="):
        # A long number is an id, and two of those may be the same float.
        wanted = _key(written) if len(written) < 16 else written.casefold()
        return lambda shown: compare(_key(shown) if len(written) < 16 else shown.casefold(), wanted)
    limit = _key(written) or (0.0 if written else "")
    return lambda shown: type(key := _key(shown)) is type(limit) and compare(key, limit)


def meets(stored: str, name: str, condition: str) -> bool:
    return _test(condition.strip())(text(fields(stored).get(name)).strip())

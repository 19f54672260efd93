"""Checks the arguments that several commands take."""

from collections.abc import Mapping
from typing import Any

from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.text import valid_text

NEWEST = 500
"""How many a list holds, unless its caller says."""


def name(what: str, given: str | None) -> str | None:
    if given is not None and not (isinstance(given, str) and 0 < len(given) <= 500):
        raise InputError(f"The {what} should be text of 1 to 500 characters.")
    return given and valid_text(given)


def context(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError('The context should be a JSON object, such as {"customer": "c-7"}.')
    return dict(size_limits.plain(dict(given or {}), "The context", size_limits.CONTEXT_BYTES))

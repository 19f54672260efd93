"""Checks the arguments that several commands take."""

import calendar
import contextlib
import re
from collections.abc import Mapping
from datetime import date
from typing import Any

from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.text import clip, valid_text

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


def days(since: object, until: object) -> tuple[date, date]:
    """The first and the last. A month stands for all its days."""
    first = date.min if since is None else _day(since, is_last=False)
    last = date.max if until is None else _day(until, is_last=True)
    if first > last:
        raise InputError(f"The first day, {first}, is after the last, {last}.")
    return first, last


def _day(given: object, is_last: bool) -> date:
    if found := re.fullmatch(r"(\d{4})-(\d\d?)(?:-(\d\d?))?", str(given).strip()):
        with contextlib.suppress(ValueError):
            year, month = int(found[1]), int(found[2])
            end = calendar.monthrange(year, month)[1] if is_last else 1
            return date(year, month, int(found[3] or end))
    shown = clip(str(given), 40)
    raise InputError(f'"{shown}" is no day or month. Write 2027-01-15 or 2027-01, by UTC.')

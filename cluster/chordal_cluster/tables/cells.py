"""How the cells of a job's table are searched, filtered and sorted.

A column is "input.NAME" or "output.NAME". An input or output that is no object has no NAME. A
condition is text that the cell has, or starts with one of `COMPARISONS`.
"""

import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

from pydantic_core import from_json

from chordal_cluster.extraction.tables import dates, numbers
from chordal_cluster.extraction.tables.numbers import Exact
from chordal_cluster.tables import columns
from chordal_schemas.errors import InputError
from chordal_schemas.text import clip

Key = int | float | str | None
SIDES = ("input", "output")
LONGEST_KEY = 200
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


def _key(shown: str) -> Key:
    # A long number is an id, and two of those may be the same float.
    is_number = NUMBER.fullmatch(shown) and not (shown.isdigit() and len(shown) > 15)
    return float(shown) if is_number else shown.casefold() or None


class Column:
    """A column's cells, read as `SQL` reads them: 1.234,50 is a number, and 15.01.2026 a day."""

    def __init__(self, name: str, values: Iterable[Any]) -> None:
        self.name = f'"{clip(name, 40)}"' if name else "The column"
        self.shown = [Exact(e) if type(e) in (int, float) else text(e).strip() for e in values]
        self.notes: list[str] = []
        """What was assumed in the sorts and comparisons so far."""

    def _keys(self, limit: str = "") -> tuple[list[Key], Key]:
        """Of the cells, and of a value that is written as they are."""
        cells = [each if len(each) <= LONGEST_KEY else each[:LONGEST_KEY] for each in self.shown]
        is_day = bool(dates.readings(limit))
        if days := columns.of_dates(cells + [limit] * is_day, "month", sure=False):
            self._note(days)
            keys: list[Key] = [e if str(e)[:4].isdigit() else None for e in days.values]
            return keys[: len(cells)], keys[-1] if is_day else limit or None
        self._note(typed := columns.of_numbers(cells, ".", sure=False, is_sheet=False))
        keys = [
            e if isinstance(e, int | float) else _key(c)
            for e, c in zip(typed.values, cells, strict=True)
        ]
        if typed.kind == "TEXT" or not limit:
            return keys, _key(limit)
        marks = ",." if numbers.decimal_mark(cells) == "," else ".,"
        read = next((e for mark in marks if (e := numbers.number(limit, mark)) is not None), None)
        if read is not None and str(read) != limit:
            self.notes.append(f"{self.name} is compared with {read}.")
        return keys, _key(limit) if read is None else read

    def _note(self, read: columns.Column) -> None:
        told = (each for each in read.notes if each.startswith(("is ambiguous", "is text")))
        self.notes += [f"{self.name} {each}" for each in told]

    def order(self, descending: bool) -> list[int]:
        """The cells' places. Numbers come before words, and empty cells always last."""
        keys, _ = self._keys()
        filled = [place for place, key in enumerate(keys) if key is not None]
        filled.sort(key=lambda at: (isinstance(keys[at], str), keys[at]), reverse=descending)
        return filled + [place for place, key in enumerate(keys) if key is None]

    def meets(self, condition: str) -> list[bool]:
        condition = condition.strip()
        if (sign := next((e for e in COMPARISONS if condition.startswith(e)), None)) is None:
            return [condition.casefold() in each.casefold() for each in self.shown]
        compare, written = COMPARISONS[sign], condition.removeprefix(sign).strip()
        keys, limit = self._keys(written)
        if sign in ("=", "!="):
            same = [
                (bool(written) and key == limit) or shown.casefold() == written.casefold()
                for key, shown in zip(keys, self.shown, strict=True)
            ]
            return [compare(each, True) for each in same]
        is_text = isinstance(limit := "" if limit is None else limit, str)
        return [e is not None and isinstance(e, str) == is_text and compare(e, limit) for e in keys]

"""How the cells of a job's table are searched, filtered and sorted.

A column is "input.NAME" or "output.NAME". An input or output that is no object has no NAME. A
condition is text that the cell has, or starts with one of `COMPARISONS`.
"""

import contextlib
import operator
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from pydantic_core import from_json

from chordal_cluster.extraction.tables import dates, numbers
from chordal_cluster.extraction.tables.numbers import Exact
from chordal_schemas.errors import InputError
from chordal_schemas.text import clip, counted, listed

SIDES = ("input", "output")
NUMBER, DATE, TEXT = range(3)
Key = tuple[int, Any]
"""One of those kinds, and a value."""
LONGEST_KEY = 200
CODE = re.compile(r"0[0-9]+|[0-9]+[Ee][0-9]+")
"""It equals only itself."""
ZONED = re.compile(r".{16}.*(Z|[-+][0-9:]+)")
"""An ISO time with its zone."""
NO_SECONDS = re.compile(r"(?<= [0-9]{2}:[0-9]{2})(?!:)")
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


def _in_utc(key: Key | None) -> Key | None:
    if key and key[0] == DATE and ZONED.fullmatch(key[1]):
        with contextlib.suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(key[1]).astimezone(UTC)
            return DATE, str(time.replace(tzinfo=None))
    return key


class Column:
    """A column's cells by their values: 1.234,50 is a number, and 15.01.2026 a date."""

    def __init__(self, name: str, values: Iterable[Any]) -> None:
        self.name = f'"{clip(name, 40)}"' if name else "the column"
        self.shown = [Exact(e) if type(e) in (int, float) else text(e).strip() for e in values]
        self.notes: list[str] = []
        """What was assumed or left out, in the sorts and comparisons so far."""

    def _keys(self, limit: str = "") -> tuple[list[Key | None], Key | None]:
        """Of the cells, and of a value that is read as they are."""
        filled = [each for each in dict.fromkeys(self.shown) if each]
        has_dates = any(map(dates.readings, filled[:1000]))
        days = self._dates(filled, limit) if has_dates else {}
        mark = self._decimal_mark(filled)

        def key(cell: str, marks: str) -> Key | None:
            if cell in days:
                return DATE, days[cell]
            for each in marks if len(cell) < 40 else "":
                if (number := numbers.number(cell, each)) is not None and abs(number) < 2**63:
                    return NUMBER, number
            if re.fullmatch(r"0[0-9]{1,17}", cell):
                return NUMBER, int(cell)
            return (TEXT, cell[:LONGEST_KEY].casefold()) if cell else None

        keys = {each: key(each, mark) for each in filled}
        is_period = days and re.fullmatch(r"[0-9]{4}(-[0-9]{2})?", limit)
        read = (DATE, limit) if is_period else key(limit, f"{mark}.,")
        return [*map(keys.get, self.shown)], read

    def _dates(self, cells: list[str], limit: str) -> dict[str, str]:
        read = {cell: found for cell in cells if (found := dates.readings(cell))}
        proven = dates.proven_orders(read)
        doubtful = next((cell for cell, each in read.items() if len({*each.values()}) > 1), "")
        is_dotted = bool(dates.DOTTED.search(doubtful))
        order: dates.Order = next(iter(proven), "day" if is_dotted else "month")
        if doubtful and len(proven) != 1 and not (is_dotted and order == "day"):
            self.notes.append(f'In {self.name}, "{doubtful}" is read with the {order} first.')
        days = {cell: each.get(order) or next(iter(each.values())) for cell, each in read.items()}
        if limit not in days and (typed := dates.readings(limit)):
            first = "day" if dates.DOTTED.search(limit) else order
            days[limit] = typed.get(first) or next(iter(typed.values()))
            if len({*typed.values()}) > 1:
                self.notes.append(f'"{limit}" is read as {days[limit]}.')
        return {cell: NO_SECONDS.sub(":00", day.replace("T", " ")) for cell, day in days.items()}

    def _in_one_zone(self, keys: list[Key | None]) -> list[Key | None]:
        if len({bool(ZONED.fullmatch(e[1])) for e in keys if e and e[0] == DATE}) > 1:
            self.notes.append(f"In {self.name}, a date or time with no zone is taken as UTC.")
        return [*map(_in_utc, keys)]

    def _decimal_mark(self, cells: list[str]) -> str:
        typed = [each for each in cells[:2000] if not isinstance(each, Exact) and len(each) < 40]
        amounts = [*filter(numbers.is_number, typed)]
        mark = numbers.decimal_mark(amounts)
        if not mark and (doubtful := next((e for e in amounts if re.search("[.,]", e)), None)):
            self.notes.append(f"In {self.name}, a point is read as the decimal mark: {doubtful}.")
        if len(units := sorted({unit for e in amounts for unit in numbers.UNIT.findall(e)})) > 1:
            self.notes.append(f"In {self.name}, amounts in {listed(units, 5)} are taken as alike.")
        return mark or "."

    def order(self, descending: bool) -> list[int]:
        """The cells' places. Numbers come first, then dates, words and empty cells."""
        keys = self._in_one_zone(self._keys()[0])
        filled = {place: key for place, key in enumerate(keys) if key}
        by_value = sorted(filled, key=filled.__getitem__, reverse=descending)
        empty = [place for place, key in enumerate(keys) if not key]
        return sorted(by_value, key=lambda place: filled[place][0]) + empty

    def meets(self, condition: str) -> list[bool]:
        condition = condition.strip()
        if (sign := next((e for e in COMPARISONS if condition.startswith(e)), None)) is None:
            return [condition.casefold() in each.casefold() for each in self.shown]
        compare, written = COMPARISONS[sign], condition.removeprefix(sign).strip()
        keys, limit = self._keys(written)
        if _in_utc(limit) != limit:
            *keys, limit = self._in_one_zone([*keys, limit])
        kind, wanted = limit or (TEXT, "")
        # A day stands for all its times.
        values = [
            None if not e or e[0] != kind else e[1][: len(wanted)] if kind == DATE else e[1]
            for e in keys
        ]
        if kind == NUMBER and re.search("[.,]", written) and str(wanted) != written:
            self.notes.append(f'"{written}" is read as {wanted}.')
        if sign in ("=", "!="):
            is_by_text = kind == TEXT or CODE.fullmatch(written)
            same = (
                shown.casefold() == written.casefold()
                or (not is_by_text and value == wanted and not CODE.fullmatch(shown))
                for shown, value in zip(self.shown, values, strict=True)
            )
            return [compare(each, True) for each in same]
        others, alike = values.count(None) - keys.count(None), len(values) - values.count(None)
        if kind == TEXT and others > alike and re.match(r"\W*[0-9]", written):
            what = "cannot be read as a number or a date"
            self.notes.append(f'"{clip(written, 40)}" {what}, so no row matches.')
            return [False] * len(values)
        if others:
            what = ("a number", "a date", "words")[kind]
            self.notes.append(
                f"Left out: {counted(others, 'cell')} with something other than {what}."
            )
        return [each is not None and compare(each, wanted) for each in values]

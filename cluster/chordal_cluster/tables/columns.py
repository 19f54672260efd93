"""Reads a column of a table as dates or numbers, if that is what it holds."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from chordal_cluster.extraction.tables import dates
from chordal_cluster.extraction.tables.headers import MISSING
from chordal_cluster.extraction.tables.numbers import UNIT, Exact, decimal_mark, number

Value = int | float | str | None
LEAST_SHARE = 0.8


@dataclass(frozen=True)
class Column:
    kind: str
    values: Sequence[Value]
    notes: list[str]


def of_dates(cells: Sequence[str], usual: dates.Order, sure: bool) -> Column | None:
    """`usual` decides a column such as 01/02/2026 that reads both ways; `sure` if it is known."""
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    if not any(map(dates.readings, filled[:100])):
        return None
    read = {cell: dates.readings(cell) for cell in dict.fromkeys(filled)}
    strays = [cell for cell in filled if not read[cell]]
    if len(strays) > len(filled) * (1 - LEAST_SHARE) + 1e-9:
        return None

    notes = []
    proven = dates.proven_orders(read)
    doubtful = next((cell for cell, each in read.items() if len(set(each.values())) > 1), None)
    if doubtful and len(proven) > 1:
        note = (
            f'is text that does not sort by date, since it has both "{proven["day"]}" and '
            f'"{proven["month"]}", which leaves "{doubtful}" ambiguous.'
        )
        return _text(cells, note)
    order = next(iter(proven), usual)
    if doubtful and not proven:
        if dates.DOTTED.search(doubtful):
            order = "day"
        elif not sure:
            notes.append(
                f'is ambiguous: "{doubtful}" was read with the {order} first, as '
                f"{read[doubtful][order]}."
            )
    if strays:
        notes.append(
            f'has no date in {len(strays):,} of its cells, such as "{strays[0][:40]}". Leave '
            "those out of sorting and comparisons with date(column) IS NOT NULL."
        )
    iso = {cell: each.get(order) or next(iter(each.values()), cell) for cell, each in read.items()}
    return Column("TEXT", [iso.get(cell) for cell in cells], notes)


def of_numbers(cells: Sequence[str], usual_mark: str, sure: bool, is_sheet: bool) -> Column:
    """`usual_mark` decides a column such as 1,234 that reads both ways; `sure` if it is known."""
    own_mark = decimal_mark(cells)
    mark = own_mark or usual_mark
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    read = {cell: number(cell, mark) for cell in dict.fromkeys(filled)}
    strays = [cell for cell in filled if read[cell] is None]
    if _are_codes(read, is_sheet) or not filled or len(strays) > len(filled) / 2:
        return _text(cells)
    if len(strays) > len(filled) * (1 - LEAST_SHARE) + 1e-9:
        note = f'is text, since it holds cells such as "{strays[0][:40]}" among its numbers.'
        return _text(cells, note)
    units = sorted({unit for cell in read for unit in UNIT.findall(cell) if read[cell] is not None})
    if len(units) > 1:
        return _text(cells, f"is text, since it mixes units: {', '.join(units)}.")

    notes = []
    if units:
        notes.append(f"is in {units[0]}, which was left off its numbers.")
    if units == ["%"] and (plain := next((e for e in read if read[e] and "%" not in e), None)):
        notes.append(f'also has numbers with no %, such as "{plain}", which were not scaled.')
    if strays:
        notes.append(
            f'has text in {len(strays):,} of its cells, such as "{strays[0][:40]}". Leave those '
            "out of sums and comparisons with typeof(column) != 'text'."
        )
    if any(value in (math.inf, -math.inf) for value in read.values()):
        notes.append("holds infinite values. Leave them out with abs(column) < 1e308.")
    typed = (c for c, v in read.items() if v is not None and not isinstance(c, Exact))
    doubtful = next((cell for cell in typed if re.search("[.,]", cell)), None)
    if doubtful and not own_mark and not sure:
        notes.append(f'is ambiguous: "{doubtful}" was read as {read[doubtful]}.')
    values = [cell if read.get(cell, 0) is None else read.get(cell) for cell in cells]
    whole = not any(isinstance(value, float) for value in read.values())
    return Column("INTEGER" if whole else "REAL", values, notes)


def _are_codes(read: dict[str, int | float | None], is_sheet: bool) -> bool:
    """Postcodes, phone numbers, clauses and the like, which as numbers would lose something."""
    if any(re.fullmatch(r"0[0-9]+|\+[0-9]{9,}", cell) for cell in read):
        return True
    if all(cell.isdigit() for cell in read) and any(len(cell) > 18 for cell in read):
        return True
    # A sheet says which cells are text. Those may be numbers too, but not 1.1 beside 1.10.
    if not is_sheet or any(isinstance(cell, Exact) for cell in read):
        return False
    values = [value for value in read.values() if value is not None]
    return len(set(values)) < len(values) or any(re.fullmatch(r"\d+[Ee]\d+", e) for e in read)


def _text(cells: Sequence[str], *notes: str) -> Column:
    return Column("TEXT", [cell or None for cell in cells], list(notes))

"""Makes a table, with named and typed columns, of a CSV file or of a workbook's sheet."""

import csv
import itertools
import re
from dataclasses import dataclass
from pathlib import Path

from chordal_cluster.extraction import numbers, plain_text, tables, xlsx
from chordal_cluster.extraction.tables import Row
from chordal_schemas.errors import InputError, Unreadable
from chordal_worker_pool.tools.sql import columns, dates
from chordal_worker_pool.tools.sql.columns import Column

MOST_BYTES = 100 * 2**20


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    notes: list[str]
    """What was left out or assumed in reading it."""


def of_csv(file: Path, shown: str) -> Table:
    csv.field_size_limit(MOST_BYTES)
    # DOS ended a file with this mark, and some exports still do.
    if (text := plain_text.decode(_content(file, shown).removesuffix(b"\x1a"))) is None:
        raise InputError(f"{shown} is not a text file.")
    try:
        lines, rows, delimiter = tables.parse(text)
    except tables.UnclosedQuote as why:
        raise InputError(f"{shown}:{why.line}: {why}.") from None
    if not rows:
        raise InputError(f"{shown} is empty.")
    return of_rows(lines, rows, delimiter, shown)


def sheets(file: Path, shown: str) -> list[xlsx.Sheet]:
    try:
        found = xlsx.sheets(_content(file, shown))
    except Unreadable as why:
        raise InputError(f"{shown}: {why}.") from None
    if not found:
        raise InputError(f"{shown} is empty.")
    return found


def _content(file: Path, shown: str) -> bytes:
    if file.stat().st_size > MOST_BYTES:
        raise InputError(f"{shown} is larger than the limit of {MOST_BYTES // 2**20} MB.")
    return file.read_bytes()


def of_rows(lines: list[int], rows: list[Row], delimiter: str, shown: str) -> Table:
    notes = []
    if start := tables.header_row(rows):
        notes.append(f"The text above the header on line {lines[start]} was skipped.")
    header = rows[start]
    if tables.is_data(header):
        notes.append("It seems to have no header, so its columns are numbered.")
        header, start = [""] * len(header), start - 1
    rows, lines = rows[start + 1 :], lines[start + 1 :]
    for line, row in zip(lines, rows, strict=True):
        if any(row[len(header) :]):
            raise InputError(
                f"{shown}:{line}: this row has {len(row)} cells, but the header has {len(header)}. "
                f"A cell that holds {delimiter!r} needs quotes."
            )
    if repeated := rows.count(header):
        notes.append(f"{repeated} repeats of the header were skipped.")
        rows = [row for row in rows if row != header]
    last = next(filter(None, rows[-1])) if rows else ""
    if re.fullmatch(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt):?", last):
        notes.append(f'Its last row, "{last}", seems to be a total. Leave it out of sums.')
    elif len(rows) > 1 and sum(map(bool, rows[-1])) == 1 < min(map(len, rows[:-1])) - 1:
        notes.append(f'Its last row holds only "{last[:60]}", and may be a footnote.')
    return Table(_columns(header, rows, delimiter), notes)


def _columns(header: Row, rows: list[Row], delimiter: str) -> dict[str, Column]:
    sample = [cell for row in rows[:1000] for cell in row]
    mark = numbers.decimal_mark(sample)
    # Where commas part the cells, they are hardly ever the decimal mark too.
    usual, sure = mark or ("," if delimiter == ";" else "."), bool(mark) or delimiter == ","
    orders = dates.proven_orders({cell: dates.readings(cell) for cell in set(sample)})
    order: dates.Order = "day" if usual == "," else "month"
    if order_is_sure := len(orders) == 1:
        (order,) = orders
    found: dict[str, Column] = {}
    for i, written in enumerate(header):
        cells = [row[i] if i < len(row) else "" for row in rows]
        if written or any(cells):
            name = unique(" ".join(written.split()) or f"column{i + 1}", list(found))
            as_dates = columns.of_dates(cells, order, order_is_sure)
            found[name] = as_dates or columns.of_numbers(cells, usual, sure)
    return found


def unique(name: str, taken: list[str]) -> str:
    """SQL's names ignore case."""
    lower = {each.lower() for each in taken}
    names = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
    return next(each for each in names if each.lower() not in lower)

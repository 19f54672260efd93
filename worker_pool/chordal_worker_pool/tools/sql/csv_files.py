"""Reads a CSV file as people and spreadsheets save it."""

import csv
import io
import itertools
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from chordal_cluster.extraction import plain_text
from chordal_schemas.errors import InputError
from chordal_worker_pool.tools.sql import numbers
from chordal_worker_pool.tools.sql.numbers import Column

MOST_BYTES = 100 * 2**20
DELIMITERS = "\t;,|"
SAMPLE_ROWS = 100
MOST_TITLE_ROWS = 10
Row = list[str]


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    notes: list[str]
    """What was left out or assumed in reading it."""


def read(file: Path, shown: str) -> Table:
    if file.stat().st_size > MOST_BYTES:
        raise InputError(f"{shown} is larger than the limit of {MOST_BYTES // 2**20} MB.")
    csv.field_size_limit(MOST_BYTES)
    # DOS ended a file with this mark, and some exports still do.
    if (text := plain_text.decode(file.read_bytes().removesuffix(b"\x1a"))) is None:
        raise InputError(f"{shown} is not a text file.")
    if declared := re.match(r'"?sep=(.)"?\r?\n', text):
        text = "\n" + text[declared.end() :]
    delimiter = declared[1] if declared else max(DELIMITERS, key=lambda each: _fit(text, each))
    lines, rows = _rows(text, delimiter, shown)
    if not rows:
        raise InputError(f"{shown} is empty.")

    notes = []
    if start := _header_row(rows):
        notes.append(f"The text above the header on line {lines[start]} was skipped.")
    header = rows[start]
    if _is_data(header):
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


def _fit(text: str, delimiter: str) -> tuple[float, int]:
    """How evenly a delimiter parts the first rows. csv.Sniffer is thrown by titles and prose."""
    reader = csv.reader(io.StringIO(text[:200_000], ""), delimiter=delimiter, skipinitialspace=True)
    widths = Counter(map(len, itertools.islice(filter(any, reader), SAMPLE_ROWS)))
    fits = [(count, width) for width, count in widths.items() if width > 1]
    count, width = max(fits, default=(0, 0))
    if delimiter != "," and count <= widths.total() / 2 and widths[1] >= count:
        return -1, 0  # It only occurs in the text of some cells.
    return count, width


def _rows(text: str, delimiter: str, shown: str) -> tuple[list[int], list[Row]]:
    """The rows that hold anything, and the line on which each starts."""
    # An unclosed quote swallows the rest of the file, and with it this last row.
    end = "\ue000"
    source = io.StringIO(f"{text}\n{end}", "")
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    lines, rows, line = [], [], 1
    for cells in reader:
        if any(row := [cell.strip().replace("\r\n", "\n") for cell in cells]):
            lines.append(line)
            rows.append(row)
        line = reader.line_num + 1
    if rows.pop() != [end]:
        raise InputError(f"{shown}:{lines[-1]}: a quote opens in this row and is never closed.")
    return lines[:-1], rows


def _header_row(rows: list[Row]) -> int:
    """Titles fill a cell or two of a wider table."""
    filled = [sum(map(bool, row)) for row in rows[:SAMPLE_ROWS]]
    width = Counter(map(len, rows[:SAMPLE_ROWS][::-1])).most_common(1)[0][0]
    for number, row in enumerate(rows[:MOST_TITLE_ROWS]):
        comment = row[0].startswith("# ") and len(row) != width
        sparse = filled[number] <= 2 and filled[number] * 2 <= max(filled)
        # A table's corner is often blank, and a title's is not.
        narrow = len(row) < width and filled[number] <= 2 and len(rows) > number + 2
        if not comment and not narrow and not (sparse and (row[0] or max(filled) > 2)):
            return number
    return 0


def _is_data(header: Row) -> bool:
    """Years may head columns; other numbers hardly do."""
    cells = [cell for cell in header if cell and not re.fullmatch("(19|20)[0-9]{2}", cell)]
    return bool(cells) and sum(numbers.number(c, ".") is not None for c in cells) * 2 >= len(cells)


def _columns(header: Row, rows: list[Row], delimiter: str) -> dict[str, Column]:
    mark = numbers.decimal_mark([cell for row in rows[:1000] for cell in row])
    # Where commas part the cells, they are hardly ever the decimal mark too.
    usual, sure = mark or ("," if delimiter == ";" else "."), bool(mark) or delimiter == ","
    columns: dict[str, Column] = {}
    for i, written in enumerate(header):
        cells = [row[i] if i < len(row) else "" for row in rows]
        if written or any(cells):
            name = unique(" ".join(written.split()) or f"column{i + 1}", list(columns))
            columns[name] = numbers.column(cells, usual, sure)
    return columns


def unique(name: str, taken: list[str]) -> str:
    """SQL's names ignore case."""
    lower = {each.lower() for each in taken}
    names = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
    return next(each for each in names if each.lower() not in lower)

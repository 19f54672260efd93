"""Takes the rows of totals out of a table, so that a sum does not count their numbers twice."""

import itertools
import math
import re

from chordal_cluster.extraction.tables import numbers
from chordal_cluster.extraction.tables.grid import Row
from chordal_cluster.extraction.tables.headers import cell_at, filled, is_value
from chordal_cluster.extraction.tables.layout import Table
from chordal_schemas.text import listed

WORDS = (
    r"(?:sub-?|sous-)?tota(?:l[es]?|al|ux|lt)|sum(?:me|ma|a)?|zwischensumme|(?:ins)?gesamt\w*"
    "|razem|ogółem|toplam|celkem|összesen|yhteensä|σύνολο|итого|всего"
)
LABEL = re.compile(rf"(?i)^\W*(?:grand )?(?:{WORDS})\b|\b(?:{WORDS})\W*$|[合小总總][计計]|합계")
STEMS = re.compile("tota|sum|gesamt|razem|ogó|toplam|celkem|össz|yhte|σύν|итог|всег|[计計계]")
"""A quick test, since every row takes it."""


def leave_out(table: Table, mark: str) -> None:
    """Only a row whose numbers do add up is left out. `mark` is the usual decimal mark."""
    labels = {i: label for i, row in enumerate(table.rows) if (label := _label(row))}
    if len(table.rows) > 2 and _is_bare(table.rows[-1], table.rows[-2]):
        labels.setdefault(len(table.rows) - 1, "")
    sure: dict[int, int] = {}
    for column in range(len(table.header)) if labels else []:
        if any(is_value(cell_at(table.rows[i], column)) for i in labels):
            cells = [cell_at(row, column) for row in table.rows]
            for i, count in _sums(cells, labels, numbers.decimal_mark(cells) or mark).items():
                sure[i] = max(sure.get(i, 0), count)
    # One row may equal the next by chance.
    if max(sure.values(), default=0) < 2:
        sure = {}
    if sure:
        table.notes.append(
            f"Rows that add up others were left out: {_named(table, labels, [*sure])}."
        )
    if doubtful := [i for i, label in labels.items() if label and i not in sure]:
        named = _named(table, labels, doubtful)
        table.notes.append(f"Each of these rows may be a total, to leave out of sums: {named}.")
    table.drop(set(sure))


def _label(row: Row) -> str:
    if not STEMS.search("".join(row).lower()) or filled(row) < 2:
        return ""
    found = next((cell for cell in row if len(cell) <= 60 and LABEL.search(cell)), "")
    return found if found and any(is_value(cell) or cell[:1] == "=" for cell in row) else ""


def _is_bare(row: Row, above: Row) -> bool:
    """Numbers alone, below a row that has words too."""
    return all(map(is_value, filter(None, row))) and not all(map(is_value, filter(None, above)))


def _sums(cells: list[str], labels: dict[int, str], mark: str) -> dict[int, int]:
    """The labelled rows that equal a run of the others, each with how many numbers the run has.

    A run lies just above or below its total, and ends at another such row or at the table's end.
    """
    values = [numbers.number(cell, mark) or 0 for cell in cells]
    plain = [0 if i in labels or math.isinf(value) else value for i, value in enumerate(values)]
    before = [0, *itertools.accumulate(plain)]
    counts = [0, *itertools.accumulate(map(bool, plain))]
    edges = [0, *sorted(labels), len(cells)]
    found: dict[int, int] = {}
    for place, i in enumerate(edges[1:-1], 1):
        for edge in {0, len(cells), *edges[max(place - 50, 0) : place + 2]}:
            low, high = sorted((edge, i))
            count = counts[high] - counts[low]
            # Each number may have been rounded to two places.
            is_equal = abs(before[high] - before[low] - values[i]) <= 0.0051 * min(count, 10)
            if values[i] and count and is_equal:
                found[i] = max(found.get(i, 0), count)
    return found


def _named(table: Table, labels: dict[int, str], rows: list[int]) -> str:
    return listed(
        (f'"{labels[i]}" on line {table.lines[i]}'.removeprefix('"" on ') for i in sorted(rows)), 10
    )

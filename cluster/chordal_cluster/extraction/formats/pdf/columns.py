"""Works out the columns of a table from where its spans stand."""

import itertools
import re
from dataclasses import dataclass, field, replace

from chordal_cluster.extraction.formats.pdf.spans import Span

Row = list[Span]
AMOUNT = re.compile(r"\W*(?:[A-Z]{1,3}\W*)?\d[\d\W]*(?:[^\W\d]{1,3}\W*)?|\W{0,2}[-\u2013\u2014]")
"""With its currency, CR or DR. A dash stands for none."""


@dataclass(eq=False)
class Column:
    left: float
    right: float
    rows: set[int] = field(default_factory=set)
    """Those that have a cell in it."""
    has_header: bool = False
    has_values: bool = False
    leaning: int = 0
    """Above 0 if its values are of a kind that is set to the right."""

    def add(self, other: "Column") -> None:
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        self.rows |= other.rows
        self.has_header |= other.has_header
        self.has_values |= other.has_values
        self.leaning += other.leaning


def has_amounts(row: Row) -> bool:
    return any(AMOUNT.fullmatch(each.text) for each in row)


def overlap(one: Column | Span, other: Column | Span) -> bool:
    return one.left < other.right and other.left < one.right


def fit(rows: list[Row], columns: list[Column]) -> bool:
    """Whether these rows go on from a table with those columns."""

    def fits(row: Row) -> bool:
        places = [[i for i, each in enumerate(columns) if overlap(each, span)] for span in row]
        taken = [each[0] for each in places if each]
        return max(map(len, places)) == 1 and len(set(taken)) == len(taken) >= max(len(row) - 1, 2)

    return sum(map(fits, rows[:20])) > len(rows[:20]) * 0.7


def of(rows: list[Row], known: list[Column]) -> list[Column]:
    """Each of `rows` has several spans. `known` are the columns of the table's earlier rows."""
    columns = [replace(each, rows={-1}) for each in known]
    # With no amounts, a header cannot be told from a row, and is taken to be the first.
    first = 0 if known else next((i for i, row in enumerate(rows) if has_amounts(row)), 1)
    # The fullest come first, so that a cell that spans two columns does not join them.
    for number, row in sorted(enumerate(rows), key=lambda each: -len(each[1])):
        for span in row:
            is_value, is_right = number >= first, span.is_rtl or AMOUNT.fullmatch(span.text)
            leaning = is_value * (1 if is_right else -1)
            _add(columns, Column(span.left, span.right, {number}, not is_value, is_value, leaning))
    _join_headers(columns)
    return columns


def _add(columns: list[Column], cell: Column) -> None:
    over = [each for each in columns if overlap(each, cell)]
    if len(over) == 2 and over[0].rows.isdisjoint(over[1].rows):
        over[0].add(over[1])
        columns.remove(over.pop())
    if len(over) == 1 and over[0].rows >= cell.rows and over[0].left < cell.left:
        over.pop().right = cell.left  # It was too wide, since this row has two cells in it.
    if not over:
        columns.append(cell)
        columns.sort(key=lambda each: each.left)
    elif len(over) == 1:
        over[0].add(cell)


def _join_headers(columns: list[Column]) -> None:
    """Values may stand clear of their header: amounts to its right, and words on either side."""
    pairs = []
    for left, right in itertools.pairwise(columns):
        # The first column of a table often has no header.
        for header, values in [(left, right), (right, left)][: 1 if left is columns[0] else 2]:
            rank = 1 if values.leaning <= 0 else 0 if header is left else 2
            pairs.append((rank, right.left - left.right, header, values))
    for *_, header, values in sorted(pairs, key=lambda each: each[:2]):
        if header.has_header and not (header.has_values or values.has_header) and values in columns:
            header.add(values)
            columns.remove(values)


def cells(row: Row, columns: list[Column]) -> list[str]:
    """Or only its text, for a line that stands in no one column."""
    found = [""] * len(columns)
    for span in row:
        over = [i for i, each in enumerate(columns) if overlap(each, span)]
        if len(row) == 1 and len(over) != 1:
            return [span.text]
        over = over or [min(range(len(columns)), key=lambda i: abs(columns[i].left - span.left))]
        at = over[-1] if AMOUNT.fullmatch(span.text) else over[0]
        found[at] = f"{found[at]}  {span.text}".strip()
    return found

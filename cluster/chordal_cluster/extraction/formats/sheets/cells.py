"""Gathers a workbook's cells as text, within limits, with what a person would see beside them."""

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats.cell_values import Worded
from chordal_cluster.extraction.reading import Part, Reading
from chordal_cluster.extraction.tables.grid import Grid, Row
from chordal_cluster.extraction.tables.headers import YEAR
from chordal_schemas.errors import Unreadable
from chordal_schemas.text import listed

MOST_CELLS = 5_000_000
"""With the empty ones above and to the left of those that are filled."""
MOST_CHARACTERS = 50_000_000


class Workbook:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self.sheets: list[Sheet] = []
        self.cells = self.characters = 0

    def sheet(self, name: str, is_hidden: bool = False) -> "Sheet":
        self.cells += self.sheets[-1].cells if self.sheets else 0
        self.sheets.append(Sheet(self, name, is_hidden))
        return self.sheets[-1]

    def reading(self) -> Reading:
        filled = [sheet for sheet in self.sheets if sheet.grid.rows or any(sheet.beside)]
        parts = [sheet.part() for sheet in filled]
        return Reading(
            parts, [*self.notes, *(e for sheet in filled for e in sheet.notes())], "workbook"
        )


class Sheet:
    def __init__(self, book: Workbook, name: str, is_hidden: bool) -> None:
        self._book, self._is_hidden = book, is_hidden
        self.grid = Grid([], [], name)
        self._has_merged_number = False
        self._worded: dict[tuple[int, str], str] = {}
        self.cells = self._width = self._seen = 0
        self.beside: list[str] = []
        """Comments, text boxes, and markers for what is drawn over the cells."""
        self.merged: list[tuple[int, int, int]] = []
        """The first and last row, and the first column from 0, of each merged cell."""
        self.hidden_rows: set[int] = set()
        self.hidden_columns: set[int] = set()

    def add(self, line: int, row: Row) -> None:
        """`row` starts at column A."""
        self._seen += len(row) or 1
        while row and not row[-1]:
            row.pop()
        if row:
            self._width = max(self._width, len(row))
            self.cells = line * self._width
            self.grid.lines.append(line)
            self.grid.rows.append(row)
            self._book.characters += sum(map(len, row))
            for x, cell in enumerate(row):
                if isinstance(cell, Worded):
                    self._worded.setdefault((x, cell.words), cell)
        if max(self._book.cells + self.cells, self._seen) > MOST_CELLS:
            raise Unreadable(
                f'it is too large: with the sheet "{self.grid.name}", it spans over '
                f"{MOST_CELLS:,} cells. Split it, or delete any stray cells far from the data"
            )
        if self._book.characters > MOST_CHARACTERS:
            raise Unreadable(
                f"it is too large: it has over {MOST_CHARACTERS:,} characters. Split it"
            )

    def comment(self, cell: str, comment: str) -> None:
        self.beside.append(f"{cell}: {comment}")

    def part(self) -> Part:
        rows = dict(zip(self.grid.lines, self.grid.rows, strict=True))
        for row in rows.values():
            row += [""] * (self._width - len(row))
        for first, last, column in self.merged:
            below = [rows[n] for n in range(first + 1, min(last, self.cells) + 1) if n in rows]
            if first in rows and below and any(rows[first][column : column + 1]):
                value = rows[first][column]
                # A number that leads its row is a key, such as an order's, and no amount.
                is_key = value.isdigit() and (
                    YEAR.fullmatch(value) or not any(rows[first][:column])
                )
                label = value if is_key else markup.repeated(value)
                self._has_merged_number |= not label
                for row in below:
                    row[column] = label
        return Part("\n".join(filter(None, self.beside)), sheet=self.grid)

    def notes(self) -> list[str]:
        rows = [str(line) for line in self.grid.lines if line in self.hidden_rows]
        used = (i for i in sorted(self.hidden_columns) if i < self._width)
        columns = [column_name(i) for i in used if any(any(r[i : i + 1]) for r in self.grid.rows)]
        worded = [
            f'{e} in column {column_name(x)} with "{words}"'
            for (x, words), e in self._worded.items()
        ]
        said = {
            f"shows numbers with words, such as {listed(worded, 10)}": worded,
            "is hidden, and is read too": self._is_hidden,
            f"has hidden rows, which are read too: {listed(rows)}": rows,
            f"has hidden columns, which are read too: {listed(columns)}": columns,
            "has a number that spans rows, and is given only in the first": self._has_merged_number,
        }
        return [f'The sheet "{self.grid.name}" {what}.' for what, is_so in said.items() if is_so]


def column_name(index: int) -> str:
    return (column_name(index // 26 - 1) if index > 25 else "") + chr(ord("A") + index % 26)

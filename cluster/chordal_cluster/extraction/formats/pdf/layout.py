"""Writes a page's spans as a person reads them: by rows, with each value in its column."""

import itertools
import re
from dataclasses import dataclass, field

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats.pdf import spans
from chordal_cluster.extraction.formats.pdf.spans import HYPHEN, Span

Row = list[Span]
LIST_MARK = re.compile(
    r"[^\w\s]|o|\(?(\d{1,2}(\.\d{1,2})*|[a-zA-Z]|[ivx]{1,4})[.)]|\d\.\d\d?(\.\d+)*|\[[x ]]"
)
NUMBER = re.compile(r"\W{0,3}\d[\d\W]*")
MOST_LINES_BETWEEN = 6
"""Of a single span each, between two rows of one table."""


@dataclass
class Column:
    left: float
    right: float
    rows: dict[int, str] = field(default_factory=dict)
    """The text that each row has in it."""

    def holds(self, span: Span) -> bool:
        return _overlap(self, span)


def _overlap(one: Column | Span, other: Span) -> bool:
    return one.left < other.right and other.left < one.right


class Layout:
    """It remembers the last table's columns, since a table may go on with some of them empty."""

    def __init__(self) -> None:
        self._columns: list[Column] = []

    def text(self, found: list[Span]) -> str:
        lines: list[str] = []
        for region in _regions(found):
            rows, last = _rows(region), Row()
            for start, end in _blocks(rows):
                for row, line in zip(rows[start:end], self._lines(rows[start:end]), strict=True):
                    is_apart = last and last[0].baseline - row[0].baseline > 1.9 * row[0].size
                    is_in_table = end - start > 1 and row is not rows[start]
                    lines += ["", line] if is_apart and not is_in_table else [line]
                    last = row
            lines.append("")
        # A split word is made whole, so that it can be found.
        text = re.sub(
            f"{HYPHEN}\n(?=[a-z\xdf-\u024f\u03ac-\u045f])(\\S+) ?", "\\1\n", "\n".join(lines)
        )
        return markup.tidy(text.replace(HYPHEN, "-"))

    def _lines(self, rows: list[Row]) -> list[str]:
        wide = [row for row in rows if len(row) > 1]
        known = [Column(each.left, each.right) for each in self._columns]
        goes_on = sum(_fits(row, known) for row in wide) > len(wide) * 0.7
        if len(wide) < 2 and not (goes_on and any(NUMBER.fullmatch(each.text) for each in rows[0])):
            return ["  ".join(each.text for each in _as_read(row)) for row in rows]
        columns = _columns(rows, known if goes_on else [])
        self._columns = columns if len(columns) > 2 else self._columns
        cells = [_cells(row, columns) for row in rows]
        table = [row for row in cells if len(row) > 1]
        widths = [min(max(map(len, column)), 40) for column in zip(*table, strict=True)]
        step = -1 if _is_right_to_left([each for row in wide for each in row]) else 1
        return [
            markup.table_row([*map(str.ljust, row, widths)][::step]) if len(row) > 1 else row[0]
            for row in cells
        ]


def _is_right_to_left(found: list[Span]) -> bool:
    words = [each for each in found if not NUMBER.fullmatch(each.text)]
    return sum(each.is_right_to_left for each in words) * 2 > len(words)


def _as_read(row: Row) -> Row:
    return row[::-1] if _is_right_to_left(row) else row


def _regions(found: list[Span]) -> list[list[Span]]:
    """Columns of prose are read in the order of their drawing, and all else across the page."""
    flows: list[list[Span]] = []
    for last, each in itertools.pairwise([None, *found]):
        assert each
        if last is None or each.baseline > last.baseline + each.size * 1.5:
            flows.append([])
        flows[-1].append(each)
    regions: list[list[Span]] = []
    for flow in flows:
        if regions and not (len(flow) > 2 and _is_next_column(regions[-1], flow)):
            regions[-1] += flow
        else:
            regions.append(flow)
    return regions


def _is_next_column(before: list[Span], flow: list[Span]) -> bool:
    low = max(min(each.baseline for each in side) for side in (before, flow)) - 1
    high = max(each.baseline for each in flow) + flow[0].size
    return all(_is_prose([e for e in side if low <= e.baseline <= high]) for side in (before, flow))


def _is_prose(found: list[Span]) -> bool:
    """Long lines, many of which start in the middle of a sentence."""
    long = [each.text for each in found if len(each.characters) >= 18]
    wrapped = sum(text[0].isalpha() and not text[0].isupper() for text in long)
    is_most = sum(map(len, long)) > 0.6 * sum(len(each.text) for each in found)
    return len(long) >= 3 and is_most and wrapped * 4 >= len(long)


def _rows(found: list[Span]) -> list[Row]:
    rows: list[Row] = []
    for each in sorted(found, key=lambda each: -each.baseline):
        first = rows[-1][0] if rows else None
        # A raised character may have been drawn apart from its line.
        if first and first.baseline - each.baseline < 0.55 * min(max(first.size, each.size), 14):
            rows[-1].append(each)
        else:
            rows.append([each])
    return [_with_list_mark(_neighbours_joined(row)) for row in rows]


def _neighbours_joined(row: Row) -> Row:
    """What was drawn out of turn, but touches. A wider gap between two such is a cell's edge."""
    found: Row = []
    for each in sorted(row, key=lambda each: each.left):
        gap = (each.left - found[-1].right) / each.size if found else 1
        is_rtl = found and (found[-1].is_right_to_left or each.is_right_to_left)
        if -0.3 < gap < (spans.GAP if is_rtl else 0.4) and found[-1].takes(each):
            each.characters[0].is_after_typed_space = gap > spans.SPACE
            found[-1].add(each)
        else:
            found.append(each)
    return found


def _with_list_mark(row: Row) -> Row:
    is_near = len(row) == 2 and row[1].left - row[0].right < row[1].size * 4
    if is_near and LIST_MARK.fullmatch(row[0].text) and not NUMBER.fullmatch(row[1].text):
        row[1].characters[0].is_after_typed_space = True
        row[0].add(row.pop())
    return row


def _blocks(rows: list[Row]) -> list[tuple[int, int]]:
    """Where each starts and ends. A block is one line, or the rows of what may be a table."""
    blocks, start = [], 0
    while start < len(rows):
        end = wide = start
        usual = 8.0
        for i in range(start + 1, len(rows)) if len(rows[start]) > 1 else []:
            drop = (rows[i - 1][0].baseline - rows[i][0].baseline) / rows[i][0].size
            if i - wide > MOST_LINES_BETWEEN + 1 or drop > min(max(usual * 1.5, 2.3), 8):
                break
            if len(rows[i]) == 1 and sum(_overlap(rows[i][0], each) for each in rows[wide]) > 1:
                break
            usual = drop if i == start + 1 else max(usual, drop)
            if len(rows[i]) > 1:
                end = wide = i
            elif end == i - 1 and rows[i][0].left > rows[wide][0].right:
                is_total = NUMBER.fullmatch(rows[i][0].text)
                end = i if is_total or drop < 1.5 else end  # Or else the rest of a cell.
        blocks.append((start, start := end + 1))
    return blocks


def _fits(row: Row, columns: list[Column]) -> bool:
    places = [[i for i, each in enumerate(columns) if each.holds(span)] for span in row]
    taken = [each[0] for each in places if each]
    return max(map(len, places)) == 1 and len(set(taken)) == len(taken) >= max(len(row) - 1, 2)


def _columns(rows: list[Row], columns: list[Column]) -> list[Column]:
    """The fullest rows come first, so that a cell that spans two columns does not join them."""
    for each in columns:
        each.rows[-1] = ""  # They are known to differ.
    for number, row in sorted(enumerate(rows), key=lambda each: -len(each[1])):
        for span in row if len(row) > 1 else []:
            over = [each for each in columns if each.holds(span)]
            if len(over) == 2 and over[0].rows.keys().isdisjoint(over[1].rows):
                _join(columns, over[0], over.pop())
            if not over:
                columns.append(Column(span.left, span.right, {number: span.text}))
                columns.sort(key=lambda each: each.left)
            elif len(over) == 1 and number in over[0].rows and over[0].left < span.left:
                # The column was too wide: this row has two cells in it.
                before = row[row.index(span) - 1]
                columns.append(
                    Column(span.left, max(span.right, over[0].right), {number: span.text})
                )
                over[0].right = min(over[0].right, max(before.right, over[0].left + 1), span.left)
                columns.sort(key=lambda each: each.left)
            elif len(over) == 1:
                over[0].left, over[0].right = (
                    min(over[0].left, span.left),
                    max(over[0].right, span.right),
                )
                over[0].rows[number] = span.text
    _join_headers(columns)
    return columns


def _join_headers(columns: list[Column]) -> None:
    """Numbers are often set to the right of their header, and words to the left of theirs."""
    for each in list(columns):
        if each in columns and each.rows:
            are_numbers = sum(map(bool, map(NUMBER.fullmatch, each.rows.values()))) * 2 > len(
                each.rows
            )
            at = columns.index(each) + (-1 if are_numbers else 1)
            header = columns[at].rows if 0 <= at < len(columns) else {}
            is_header = len(set(header.values()) - {""}) <= 1 and not any(
                map(NUMBER.fullmatch, header.values())
            )
            if (
                header
                and is_header
                and min(header) < min(each.rows)
                and header.keys().isdisjoint(each.rows)
            ):
                _join(columns, columns[at], each)


def _join(columns: list[Column], kept: Column, other: Column) -> None:
    kept.left, kept.right = min(kept.left, other.left), max(kept.right, other.right)
    kept.rows |= other.rows
    columns.remove(other)


def _cells(row: Row, columns: list[Column]) -> list[str]:
    """Or only its text, for a line that stands in no one column."""
    cells = [""] * len(columns)
    for span in row:
        over = [i for i, each in enumerate(columns) if each.holds(span)]
        if len(row) == 1 and len(over) != 1:
            return [span.text]
        near = min(range(len(columns)), key=lambda i: abs(columns[i].left - span.left))
        # A number is set to the right of its column.
        at = near if not over else over[-1] if NUMBER.fullmatch(span.text) else over[0]
        cells[at] = f"{cells[at]}  {span.text}".strip()
    return [cell.replace(HYPHEN, "-") for cell in cells]

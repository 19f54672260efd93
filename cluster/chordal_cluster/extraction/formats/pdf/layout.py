"""Writes a page's spans as a person reads them: by rows, with each value in its column."""

import bisect
import re
from collections import deque
from collections.abc import Iterator, Sequence

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.formats.pdf import columns, spans
from chordal_cluster.extraction.formats.pdf.characters import HYPHEN, Box
from chordal_cluster.extraction.formats.pdf.columns import AMOUNT, Column, Row, has_amounts
from chordal_cluster.extraction.formats.pdf.spans import Span
from chordal_cluster.extraction.tables.numbers import UNIT

LIST_MARK = re.compile(
    r"[^\w\s]|o|\(?(\d{1,2}(\.\d{1,2})*|[a-zA-Z]|[ivx]{1,4})[.)]|\d\.\d\d?(\.\d+)*|\[[x ]]"
)
BOXES = (markup.checkbox(True), markup.checkbox(False))
MOST_LINES_BETWEEN = 6
"""Of a single span each, between two rows of one table."""
WIDEST_PADDING = 40
LONG_LINE = 18


class Layout:
    """It remembers the last tables' columns, since one may go on with some of them empty."""

    def __init__(self) -> None:
        self._tables: deque[list[Column]] = deque(maxlen=5)

    def text(self, found: list[Span], edges: Sequence[Box] = ()) -> str:
        """`edges` are the upright lines that may bound a table's cells."""
        lines: list[str] = []
        for region in _regions(found):
            rows = [_with_cells_widened(row, edges) for row in _rows(region)]
            for start, end in _blocks(rows):
                is_apart = not start or _drop(rows, start) > 1.9
                lines += [""] * is_apart + self._lines(rows[start:end])
        return markup.tidy("\n".join(lines))

    def _lines(self, rows: list[Row]) -> list[str]:
        wide = [row for row in rows if len(row) > 1]
        known = next((each for each in self._tables if columns.fit(wide, each)), [])
        if len(wide) < 2 and not (known and has_amounts(wide[0])):
            return ["  ".join(each.text for each in row[:: _step([row])]) for row in rows]
        found = columns.of(wide, known)
        if known:
            self._tables.remove(known)
        if len(found) > 2:
            self._tables.appendleft(found)
        cells = [columns.cells(row, found) for row in rows]
        table = zip(*(row for row in cells if len(row) > 1), strict=True)
        widths, step = [min(max(map(len, each)), WIDEST_PADDING) for each in table], _step(wide)
        return [
            markup.table_row([*map(str.ljust, row, widths)][::step]) if len(row) > 1 else row[0]
            for row in cells
        ]


def with_words_joined(pages: list[str]) -> list[str]:
    """A hyphen at a line's end is dropped only in a document that is seen to split its words."""
    split = re.compile(rf"(?<![\w@./-])([^\W\d]+){HYPHEN}\n([^\W\dA-Z]+)(?![\w@-])(\S*)\s?")
    words = set(re.findall(r"[\w-]+", " ".join(pages).lower()))
    pairs = [(a.lower(), b) for page in pages for a, b, _ in split.findall(page)]
    splits_words = any(a + b in words for a, b in pairs)

    def whole(found: re.Match[str]) -> str:
        is_own = not splits_words or f"{found[1].lower()}-{found[2]}" in words
        return f"{found[1]}{'-' * is_own}{found[2]}{found[3]}\n"

    return [split.sub(whole, page).replace(HYPHEN, "-") for page in pages]


def _step(rows: list[Row]) -> int:
    """-1 if they are read from right to left."""
    words = [each for row in rows for each in row if not AMOUNT.fullmatch(each.text)]
    return -1 if sum(each.is_rtl for each in words) * 2 > len(words) else 1


def _regions(found: list[Span]) -> list[list[Span]]:
    """Columns of prose are read in the order of their drawing, and all else across the page."""
    flows: list[list[Span]] = []
    for each in found:
        if not flows or each.baseline > flows[-1][-1].baseline + each.size * 1.5:
            flows.append([])
        flows[-1].append(each)
    regions: list[list[Span]] = []
    for flow in flows:
        has_long_lines = sum(len(each.characters) >= LONG_LINE for each in flow) >= 3
        if regions and not (has_long_lines and _is_next_column(regions[-1][-1000:], flow)):
            regions[-1] += flow
        else:
            regions.append(flow)
    return regions


def _is_next_column(before: list[Span], flow: list[Span]) -> bool:
    low = max(min(each.baseline for each in side) for side in (before, flow)) - 1
    high = max(each.baseline for each in flow) + flow[0].size
    return all(_is_prose([e for e in side if low <= e.baseline <= high]) for side in (before, flow))


def _is_prose(found: list[Span]) -> bool:
    """Long lines, many of which start in the middle of a sentence, or end one."""
    long = [each.text for each in found if len(each.characters) >= LONG_LINE]
    wrapped = sum((e[0].isalpha() and not e[0].isupper()) or e.endswith(".") for e in long)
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
    return [_with_neighbours_joined(sorted(row, key=lambda each: each.left)) for row in rows]


def _with_neighbours_joined(row: Row) -> Row:
    """What touches but was drawn out of turn, a list's mark, and a currency at its cell's left."""
    found = row[:1]
    for number, each in enumerate(row[1:], 1):
        last, is_amount = found[-1], AMOUNT.fullmatch(each.text)
        gap = (each.left - last.right) / each.size
        touches = -0.3 < gap < (spans.GAP if last.is_rtl or each.is_rtl else 0.4)
        is_item = len(row) == 2 and gap < 4 and not is_amount and LIST_MARK.fullmatch(last.text)
        is_price = is_amount and UNIT.fullmatch(last.text) and last.text[-1] in "$£€¥"
        # A check box belongs to the nearer of the labels beside it.
        near = row[max(number - 2, 0) : number] if last.text in BOXES else row[number : number + 2]
        other = (near[1].left - near[0].right) / each.size if near[1:] else 2
        is_choice = (last.text in BOXES) != (each.text in BOXES) and gap < min(other, 2)
        if (touches and last.takes(each)) or is_item or is_price or is_choice:
            last.add(each, with_space=gap > spans.SPACE or is_choice)
        else:
            found.append(each)
    return found


def _with_cells_widened(row: Row, edges: Sequence[Box]) -> Row:
    """Where a table is ruled, a span is as wide as its cell, however it is aligned in that."""
    y = row[0].baseline + row[0].size / 3
    xs = sorted({round((e.left + e.right) / 2) for e in edges if e.bottom < y < e.top})
    places = [bisect.bisect(xs, (each.left + each.right) / 2) for each in row]
    for each, at in zip(row, places, strict=True) if len(xs) > 2 else []:
        if 0 < at < len(xs) and places.count(at) == 1:
            each.left, each.right = min(each.left, xs[at - 1] + 2), max(each.right, xs[at] - 2)
    return row


def _drop(rows: list[Row], at: int) -> float:
    """From the row above, in font sizes."""
    return (rows[at - 1][0].baseline - rows[at][0].baseline) / rows[at][0].size


def _blocks(rows: list[Row]) -> Iterator[tuple[int, int]]:
    """Where each starts and ends. A block is one line, or the rows of what may be a table."""
    start = 0
    while start < len(rows):
        yield start, (start := _end_of_table(rows, start) if len(rows[start]) > 1 else start + 1)


def _end_of_table(rows: list[Row], start: int) -> int:
    """It may end too soon at no cost, since the rest then goes on in the same columns."""
    last = wide = start
    usual, is_apart, has_values = 8.0, False, has_amounts(rows[start])
    for at in range(start + 1, len(rows)):
        row, drop = rows[at], _drop(rows, at)
        if at - wide > MOST_LINES_BETWEEN + 1 or drop > 8:
            break
        is_apart |= drop > max(usual * 1.5, 2.3)
        usual = drop if at == start + 1 else max(usual, drop)
        if len(row) == 1:
            is_apart |= sum(columns.overlap(row[0], each) for each in rows[wide]) > 1
            is_inside = last == at - 1 and row[0].left > rows[wide][0].right and not is_apart
            last = at if is_inside and (has_amounts(row) or drop < 1.5) else last
        elif (is_apart and has_values) if has_amounts(row) else (is_apart or has_values):
            break  # Values stay with the header above them, and words may be another's header.
        else:
            last = wide = at
            is_apart, has_values = False, has_values or has_amounts(row)
    return last + 1

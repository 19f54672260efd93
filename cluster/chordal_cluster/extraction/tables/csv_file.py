"""Finds the rows of a CSV file as people and spreadsheets save it."""

import csv
import io
import itertools
import re
import unicodedata
from collections import Counter

from chordal_cluster.extraction.tables.grid import Grid, Row
from chordal_schemas.errors import Unreadable

DELIMITERS = "\t;,|"
SAMPLE_ROWS = 100


class UnclosedQuote(Unreadable):
    def __init__(self, line: int) -> None:
        super().__init__("a quote opens in this row and is never closed")
        self.line = line


def parse(text: str) -> Grid:
    csv.field_size_limit(max(len(text) + 10, csv.field_size_limit()))
    # A chat's answer comes in a Markdown fence. Its lines are emptied, so that none moves.
    text = re.sub(r"(?m)^```\w*$", "", text) if text.lstrip().startswith("```") else text
    text = unicodedata.normalize("NFC", text).replace("\u00a0", " ")
    if declared := re.match(r'"?sep=(.)"?\r?\n', text):
        text = "\n" + text[declared.end() :]
    delimiter = declared[1] if declared else max(DELIMITERS, key=lambda each: _fit(text, each))
    return Grid(*_rows(text, delimiter), delimiter=delimiter)


def _fit(text: str, delimiter: str) -> tuple[float, int]:
    """How evenly a delimiter parts the first rows. csv.Sniffer is thrown by titles and prose."""
    reader = csv.reader(io.StringIO(text[:200_000], ""), delimiter=delimiter, skipinitialspace=True)
    widths = Counter(map(len, itertools.islice(filter(any, reader), SAMPLE_ROWS)))
    fits = [(count, width) for width, count in widths.items() if width > 1]
    count, width = max(fits, default=(0, 0))
    if delimiter != "," and count <= widths.total() / 2 and widths[1] >= count:
        return -1, 0  # It only occurs in the text of some cells.
    return (-1, 0) if delimiter == "," and _is_one_column(text) else (count, width)


def _is_one_column(text: str) -> bool:
    """Whether its commas are those of sentences, typed below a name and with no quotes."""
    rows = [*filter(any, csv.reader(io.StringIO(text[:200_000], "")))]
    in_prose = [bool(re.match(r" |\d{3} ", cell)) for row in rows for cell in row[1:]]
    if sum(in_prose) * 2 <= len(in_prose) or len(rows[0]) > 1:
        return False
    runs = (len([*run]) for width, run in itertools.groupby(map(len, rows)) if width > 1)
    return max(runs) * 2 <= len(rows)


def _rows(text: str, delimiter: str) -> tuple[list[int], list[Row]]:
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
        raise UnclosedQuote(lines[-1])
    return lines[:-1], rows

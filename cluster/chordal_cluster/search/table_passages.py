"""Cuts a table into passages of whole rows, in which each value has its column's name."""

from collections.abc import Callable, Iterator

from chordal_cluster.extraction import tables
from chordal_cluster.extraction.tables import Row
from chordal_cluster.search import passages
from chordal_cluster.search.passages import SIZE
from chordal_schemas.search import Passage
from chordal_schemas.text import clip

LONGEST_ROW = 5 * SIZE


def split(
    lines: list[int], rows: list[Row], heading: str, clean: Callable[[str], str]
) -> Iterator[Passage]:
    """`clean` sees each row before any of it is cut off."""
    held, first = "", 0
    for line, text in _named(lines, rows, clean):
        if held and len(held) + len(text) >= SIZE:
            yield Passage(held, heading, first)
            held = ""
        if len(text) > LONGEST_ROW:
            # The start of a row usually says what it is about.
            start = clip(text, 100)
            for i, piece in enumerate(passages.split(text)):
                yield Passage(f"{start} {piece.text}" if i else piece.text, heading, line)
        else:
            held, first = (f"{held}\n{text}", first) if held else (text, line)
    if held:
        yield Passage(held, heading, first)


def _named(
    lines: list[int], rows: list[Row], clean: Callable[[str], str]
) -> Iterator[tuple[int, str]]:
    start = tables.header_row(rows) if rows else 0
    # A header alone has no values to name, and is still worth finding.
    has_header = len(rows) > start + 1 and not tables.is_data(rows[start])
    header = rows[start] if has_header else []
    names = {
        i: f"{clip(' '.join(clean(name).split()), 100)}: " for i, name in enumerate(header) if name
    }
    for number, (line, row) in enumerate(zip(lines, rows, strict=True)):
        if row != header:
            labels = names if number > start else {}
            text = " | ".join(labels.get(i, "") + cell for i, cell in enumerate(row) if cell)
            yield line, " ".join(clean(text).split())

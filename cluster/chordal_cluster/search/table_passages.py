"""Cuts a table into passages of whole rows, in which each value has its column's name."""

from collections.abc import Callable, Iterator

from chordal_cluster.extraction.tables import layout
from chordal_cluster.extraction.tables.grid import Grid
from chordal_cluster.search import passages
from chordal_cluster.search.passages import SIZE
from chordal_schemas.search import Passage
from chordal_schemas.text import clip

LONGEST_ROW = 5 * SIZE


def split(grid: Grid, heading: str, clean: Callable[[str], str]) -> Iterator[Passage]:
    """`clean` sees each row before any of it is cut off."""
    held, first = "", 0
    for line, text in (row for each in layout.tables(grid) for row in _named(each, clean)):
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


def _named(table: layout.Table, clean: Callable[[str], str]) -> Iterator[tuple[int, str]]:
    names = {i: f"{clip(clean(name), 100)}: " for i, name in enumerate(table.header) if name}
    # A header alone has no values to name, and is still worth finding.
    plain = table.around if table.rows else [*table.around, (table.line, table.header)]
    rows = [(line, row, names) for line, row in zip(table.lines, table.rows, strict=True)]
    for line, row, labels in sorted([*rows, *((*each, {}) for each in plain)], key=lambda e: e[0]):
        text = " | ".join(labels.get(i, "") + cell for i, cell in enumerate(row) if cell)
        yield line, " ".join(clean(text).split())

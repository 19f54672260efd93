"""Reads a table file as a list of rows, each an object. A cell stays the text that it is."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from chordal_cluster.extraction import formats, plain_text
from chordal_cluster.extraction.data_files.json_parser import parse_json
from chordal_cluster.extraction.tables import headers
from chordal_cluster.tables import table_files
from chordal_cluster.tables.table_files import WrittenTable
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.text import clip, listed

JSON_LINES = (".jsonl", ".ndjson")
ENDINGS = (*formats.CSV, *formats.WORKBOOKS, *JSON_LINES)
MOST_CELLS = 5_000_000
"""Counted by their separators, before the file is parsed."""


@dataclass(frozen=True)
class Rows:
    rows: list[dict[str, Any]]
    warnings: list[str]
    """What was left out or assumed."""


def is_table(name: str) -> bool:
    return name.lower().endswith(ENDINGS)


def may_be_forms(names: Collection[str]) -> bool:
    """Several workbooks are more often forms, such as invoices, than parts of one table."""
    return len(names) > 1 and any(each.lower().endswith(formats.WORKBOOKS) for each in names)


def split_choice(name: str) -> tuple[str, str]:
    """In book.xlsx#Orders, the file and which of its tables."""
    file, _, choice = name.rpartition("#")
    return (file, choice) if is_table(file) and not is_table(name) else (name, "")


def read(name: str, content: bytes, choice: str = "") -> Rows:
    tables = each_table(name, content)
    filled = [each for each in tables.values() if each.rows] or list(tables.values())
    if choice in tables or (not choice and len(filled) == 1):
        return tables.get(choice) or filled[0]
    names = listed(f"{name}#{each}" for each in tables)
    if choice:
        raise InputError(f'{name} has no table "{clip(choice, 80)}". It holds these: {names}.')
    raise InputError(f"{name} holds these tables, so name one of them: {names}.")


def each_table(name: str, content: bytes) -> dict[str, Rows]:
    """By its sheet's name or, where that does not tell it from another, by its number."""
    ending = PurePosixPath(name).suffix.lower()
    if len(content) > size_limits.PLAN_BYTES:
        raise size_limits.too_large(name, size_limits.PLAN_BYTES)
    if ending not in formats.WORKBOOKS and sum(map(content.count, b",;\t|\n")) > MOST_CELLS:
        raise size_limits.too_many_values(name, MOST_CELLS)
    if ending in JSON_LINES:
        return {"1": Rows(_json_lines(name, content), [])}
    tables = table_files.as_written(name if ending in ENDINGS else "table.csv", content, name)
    sheets = [each.sheet for each in tables]
    return {
        each.sheet if each.sheet and sheets.count(each.sheet) == 1 else str(n): _rows(name, each)
        for n, each in enumerate(tables, 1)
    }


def _rows(name: str, table: WrittenTable) -> Rows:
    cells = zip(*(map(str, each) for each in table.columns.values()), strict=True)
    rows = [dict(zip(table.columns, each, strict=True)) for each in cells]
    notes, names = [*table.notes], " | ".join(table.columns)
    if _may_be_a_row(table.columns):
        notes.append(
            f'Its first line, "{clip(names, 60)}", was taken for the header. If that is a row, '
            "put a line with the columns' names above it."
        )
    return Rows(rows, [f"{name}: {note}" for note in notes])


def _may_be_a_row(columns: dict[str, list[str]]) -> bool:
    """Whether a header over nothing but words has a sentence in it, or one of its own cells."""
    if any(
        headers.USUAL_NAME.fullmatch(n) or any(map(headers.is_value, cells[:10]))
        for n, cells in columns.items()
    ):
        return False
    return any(len(name.split()) > 2 or name in cells for name, cells in columns.items())


def _json_lines(name: str, content: bytes) -> list[dict[str, Any]]:
    try:
        text = plain_text.decode_unicode(content)
    except UnicodeDecodeError:
        raise InputError(f"{name}: this is not UTF-8 text. Save it as UTF-8.") from None
    rows = []
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        try:
            row = parse_json(f"{name}:{number}", line) if line.strip() else None
        except json.JSONDecodeError as error:
            raise InputError(f"{name}:{number}: this line is not JSON: {error.msg}.") from None
        if line.strip() and not isinstance(row, dict):
            raise InputError(f"{name}:{number}: a row should be an object, not {clip(line, 60)}.")
        rows += [] if row is None else [row]
    return rows

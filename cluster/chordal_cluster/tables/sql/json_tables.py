"""Types the columns of JSON rows: a group's results, or a JSONL file's."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from chordal_cluster.tables import rows, table_files
from chordal_cluster.tables.columns import Column
from chordal_cluster.tables.table_files import Table
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.text import as_text

MOST_COLUMNS = 2000
"""SQLite's limit."""


def of_results(file: Path) -> Table:
    """Its first line has the columns, and how many of them are the items' own. Then come rows."""
    with file.open("rb") as lines:
        names, of_items = json.loads(next(lines))
        values: list[Sequence[Any]] = [*zip(*map(json.loads, lines), strict=True)]
    return _table(dict(zip(names, values or [()] * len(names), strict=True)), names[:of_items])


def of_json_lines(file: Path, shown: str) -> Table:
    if file.stat().st_size > size_limits.PLAN_BYTES:
        raise size_limits.too_large(shown, size_limits.PLAN_BYTES)
    read = rows.read(shown, file.read_bytes()).rows
    if not (keys := dict.fromkeys(key for row in read for key in row)):
        raise InputError(f"{shown} is empty.")
    if len(keys) > MOST_COLUMNS or len(keys) * len(read) > rows.MOST_CELLS:
        raise InputError(f"{shown} has too many different keys to be a table: {len(keys):,}.")
    found: dict[str, Sequence[Any]] = {}
    for key in keys:
        found[table_files.unique(key, list(found))] = [row.get(key) for row in read]
    return _table(found, list(found))


def _table(found: dict[str, Sequence[Any]], as_written: list[str]) -> Table:
    """The text in the columns `as_written` is typed as a CSV file's would be."""
    written = {
        name: [each or "" for each in found[name]]
        for name in as_written
        if all(each is None or isinstance(each, str) for each in found[name])
    }
    typed = table_files.typed(written, ",")
    return Table("", 1, {name: typed.get(name) or _column(found[name]) for name in found}, [])


def _column(values: Sequence[Any]) -> Column:
    kinds = {type(each) for each in values if each is not None}
    if kinds <= {int, bool} and all(abs(each or 0) < 2**63 for each in values):
        return Column("INTEGER", values, ["holds 1 for true, and 0 for false."] * (bool in kinds))
    if kinds <= {int, float} and float in kinds:
        return Column("REAL", [each if each is None else float(each) for each in values], [])
    return Column("TEXT", [each if each is None else as_text(each) for each in values], [])

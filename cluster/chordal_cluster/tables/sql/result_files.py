"""Types the columns of a group's results, as another process has written them to a file.

Its first line has the columns, and how many of them are the items' own. Each other line is a row.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from chordal_cluster.tables import table_files
from chordal_cluster.tables.columns import Column
from chordal_cluster.tables.table_files import Table
from chordal_schemas.text import as_text


def read(file: Path) -> Table:
    with file.open("rb") as lines:
        names, of_items = json.loads(next(lines))
        values: list[Sequence[Any]] = [*zip(*map(json.loads, lines), strict=True)]
    found = dict(zip(names, values or [()] * len(names), strict=True))
    # A row's cells are text as they were written, and are typed as its file's would be.
    written = {
        name: [each or "" for each in found[name]]
        for name in names[:of_items]
        if all(each is None or isinstance(each, str) for each in found[name])
    }
    typed = table_files.typed(written, ",")
    return Table("", 1, {name: typed.get(name) or _column(found[name]) for name in names}, [])


def _column(values: Sequence[Any]) -> Column:
    kinds = {type(each) for each in values if each is not None}
    if kinds <= {int, bool} and all(abs(each or 0) < 2**63 for each in values):
        return Column("INTEGER", values, ["holds 1 for true, and 0 for false."] * (bool in kinds))
    if kinds <= {int, float} and float in kinds:
        return Column("REAL", [each if each is None else float(each) for each in values], [])
    return Column("TEXT", [each if each is None else as_text(each) for each in values], [])

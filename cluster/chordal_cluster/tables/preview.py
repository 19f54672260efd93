"""A table in a few lines, for a model that will name it and never copy it."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from chordal_schemas.text import as_text, clip, counted, listed

ROWS = 3
MOST_COLUMNS = 30
CELL = 120


def of(name: str, columns: Sequence[str], count: int, rows: Iterable[Mapping[str, Any]]) -> str:
    lines = [f"{name}: {counted(count, 'row')}, with the columns {listed(columns, MOST_COLUMNS)}."]
    size = max(CELL * 4 // max(len(columns), 4), 30)
    for row in itertools.islice(rows, ROWS):
        shown = (each for each in columns[:MOST_COLUMNS] if row.get(each) is not None)
        lines.append("  " + as_text({each: _short(row[each], size) for each in shown}))
    return "\n".join(lines)


def _short(value: Any, size: int) -> Any:
    return clip(as_text(value), size) if isinstance(value, str | list | dict) else value

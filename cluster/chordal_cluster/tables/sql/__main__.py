"""Reads an order on stdin, and prints the result for the model. A failure exits with 2."""

import json
import sys
from pathlib import Path

from chordal_cluster.tables.sql import queries
from chordal_schemas.errors import InputError

order = json.load(sys.stdin)
paths = {name: Path(order[name]) for name in ("workspace", "cache", "rows") if name in order}
try:
    text = queries.answer(
        paths.get("workspace"),
        order.get("path", ""),
        order["query"],
        Path.cwd(),
        paths.get("cache", Path.cwd()),
        results={name: Path(file) for name, file in order["results"].items()},
        rows_file=paths.get("rows"),
    )
    status = 0
except InputError as error:
    text, status = str(error), error.exit_status
sys.stdout.buffer.write(text.encode(errors="replace"))
sys.exit(status)

"""Reads an order on stdin, and prints the result for the model. A failure exits with 2."""

import json
import sys
from pathlib import Path

from chordal_cluster.tables.sql import queries
from chordal_schemas.errors import InputError

order = json.load(sys.stdin)
try:
    workspace, cache = Path(order["workspace"]), Path(order["cache"])
    text = queries.answer(workspace, order["path"], order["query"], Path.cwd(), cache)
    status = 0
except InputError as error:
    text, status = str(error), error.exit_status
sys.stdout.buffer.write(text.encode(errors="replace"))
sys.exit(status)

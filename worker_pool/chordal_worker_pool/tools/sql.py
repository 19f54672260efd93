"""SQL: reads the workspace's SQLite, CSV and Excel files."""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

from chordal_cluster.programs import runner
from chordal_cluster.tables import sql
from chordal_cluster.tables.sql.queries import SECONDS
from chordal_cluster.workspace.tools import paths
from chordal_schemas.errors import InputError
from chordal_worker_pool.worker import Attempt

SECONDS_TO_LOAD = 90


async def query(attempt: Attempt, query: str = "", path: str = "") -> str:
    """Run one read-only SQLite query over the workspace's CSV, Excel and SQLite files. Returns CSV.

    Start with an empty query, which lists the tables and their columns. A CSV file is a table
    named after it: data/sales.csv is sales. So is each sheet. The tables of shop.db are shop.orders
    and so on, or plain orders if it is the only database. Tables of different files can be joined.
    Put column names in double quotes, and text in single quotes. Dates in CSV files and sheets
    become '2026-03-14'.

    Args:
        query: One SELECT statement, or nothing to list the tables.
        path: A file or folder of the workspace to keep to. By default, all of it.
    """
    node, workspace = attempt.node, attempt.copy.folder
    order = {"workspace": str(workspace), "path": path and paths.spelled(path), "query": query}
    order["cache"] = str(attempt.copy.cache_folder)
    # In a process of its own, a query can be killed, and cannot take the worker's memory or GIL.
    command = [sys.executable, "-P", "-m", sql.__name__]
    limit = SECONDS + SECONDS_TO_LOAD
    with tempfile.TemporaryDirectory(dir=node.scratch, ignore_cleanup_errors=True) as scratch:
        try:
            async with asyncio.timeout(limit):
                ended = await runner.run(node, command, Path(scratch), json.dumps(order).encode())
        except TimeoutError:
            raise InputError(f"The query was stopped after {limit} s.") from None
    if ended.status == InputError.exit_status:
        raise InputError(ended.stdout)
    if ended.status:
        raise InputError(ended.failure("The query's process"))
    return ended.stdout

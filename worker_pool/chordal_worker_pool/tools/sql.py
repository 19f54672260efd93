"""SQL: reads the workspace's SQLite, CSV and Excel files, and the tables of a subtask's `after`."""

import contextlib

from chordal_cluster.tables import results
from chordal_cluster.tables.results import ResultTable
from chordal_cluster.tables.sql import process
from chordal_cluster.workspace.tools import paths
from chordal_worker_pool.worker import Attempt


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
    if path:
        return await process.answer(attempt.node, query, [], attempt.copy, paths.spelled(path))
    async with tables_of(attempt) as tables:
        return await process.answer(attempt.node, query, [*tables.values()], attempt.copy)


def tables_of(attempt: Attempt) -> contextlib.AbstractAsyncContextManager[dict[str, ResultTable]]:
    """Each has only the rows that the subtask comes after."""
    return results.read(attempt.jobs, attempt.lease.job, attempt.work.needs, attempt.node.scratch)

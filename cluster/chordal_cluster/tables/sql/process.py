"""Starts a query's process. There it can be killed, and cannot take its caller's memory or GIL."""

import asyncio
import contextlib
import json
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import Any

from chordal_cluster import event_loops
from chordal_cluster.programs import runner
from chordal_cluster.store.rows import dumps
from chordal_cluster.tables.results import ResultTable
from chordal_cluster.tables.sql.queries import SECONDS
from chordal_cluster.workspace.working_copy import WorkingCopy
from chordal_schemas.errors import InputError

SECONDS_TO_LOAD = 90


async def answer(
    host: runner.Host,
    query: str,
    tables: Sequence[ResultTable],
    copy: WorkingCopy,
    path: str = "",
) -> str:
    """For a model: the first rows, with notes. The query may read the files of `copy` too."""
    files = {"workspace": str(copy.folder), "cache": str(copy.cache_folder)}
    async with _ended(host, query, tables, path=path, **files) as (text, _):
        return text


@contextlib.asynccontextmanager
async def all_rows(
    host: runner.Host, query: str, tables: Sequence[ResultTable]
) -> AsyncIterator[tuple[list[str], Iterator[list[Any]]]]:
    """The result's columns and its rows."""
    async with _ended(host, query, tables, rows="rows") as (_, folder):
        with (folder / "rows").open("rb") as lines:
            rows = map(json.loads, lines)
            yield next(rows), rows


@contextlib.asynccontextmanager
async def _ended(
    host: runner.Host, query: str, tables: Sequence[ResultTable], **order: Any
) -> AsyncIterator[tuple[str, Path]]:
    """What the process printed, and its folder."""
    command, limit = [sys.executable, "-P", "-m", str(__package__)], SECONDS + SECONDS_TO_LOAD
    with tempfile.TemporaryDirectory(dir=host.scratch, ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        given = await event_loops.in_thread(lambda: _handed_over(tables, query, folder))
        text = json.dumps(order | {"query": query, "results": given})
        try:
            async with asyncio.timeout(limit):
                ended = await runner.run(host, command, folder, text.encode())
        except TimeoutError:
            raise InputError(f"The query was stopped after {limit} s.") from None
        if ended.status == InputError.exit_status:
            raise InputError(ended.stdout)
        if ended.status:
            raise InputError(ended.failure("The query's process"))
        yield ended.stdout, folder


def _handed_over(tables: Sequence[ResultTable], query: str, folder: Path) -> dict[str, str]:
    """A file for each. See `json_tables`. One that the query does not name gets no rows."""
    files = {}
    for number, table in enumerate(tables):
        with (path := folder / f"table-{number}").open("w", encoding="utf-8") as file:
            print(dumps([table.columns, len(table.item_columns)]), file=file)
            is_named = not query.strip() or table.name.lower() in query.lower()
            file.writelines(f"{dumps(row)}\n" for row in (table.rows() if is_named else ()))
        files[table.name] = str(path)
    return files

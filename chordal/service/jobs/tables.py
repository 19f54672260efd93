"""Gives a group's results as a table: as rows, or written out in a format."""

import asyncio
import contextlib
import logging
import tempfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store import ids
from chordal_cluster.tables import export, results
from chordal_cluster.tables.results import ResultTable
from chordal_schemas.errors import InputError, NotFoundError
from chordal_schemas.text import clip, counted, listed, suggestion

log = logging.getLogger("chordal.tables")
Table = tuple[list[str], Iterator[list[Any]]]
"""Its columns and its rows."""


@dataclass
class _Caller:
    """Runs a query's process, which ends by itself if this one dies."""

    id: str
    scratch: Path

    def guarding(self, program: int) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


async def rows(
    cluster: ClusterHandle, job: str, group: str | None = None, sql: str | None = None
) -> list[dict[str, Any]]:
    async with _table(cluster, job, group, sql) as (columns, found):
        return await asyncio.to_thread(lambda: [dict(zip(columns, e, strict=True)) for e in found])


async def write(
    cluster: ClusterHandle, job: str, group: str | None, sql: str | None, kind: str, file: IO[bytes]
) -> None:
    """`kind` is one of `export.WRITERS`."""
    async with _table(cluster, job, group, sql) as table:
        await asyncio.to_thread(export.write, kind, *table, file)


@contextlib.asynccontextmanager
async def _table(
    cluster: ClusterHandle, job: str, group: str | None, sql: str | None
) -> AsyncIterator[Table]:
    if sql is not None and not sql.strip():
        raise InputError("The query is empty.")
    stored = await cluster.load(job, subtasks=False, outputs=False)
    numbers, jobs = range(1, stored.size + 1), await cluster.jobs()
    async with results.read(jobs, stored.ref, numbers, None, stored.places, False) as tables:
        if not tables:
            raise NotFoundError(f"Job {stored.ref.id} has no table, since it has run no `each`.")
        for warning in stored.shown.warnings:
            log.warning("%s", warning)
        if unended := max(each.unended for each in tables.values()):
            text = "Job %s is %s, and %s still to run. So this table is not complete."
            log.warning(text, stored.ref.id, stored.shown.state, f"has {counted(unended, 'item')}")
        if sql is None:
            table = _chosen(tables, group)
            yield table.columns, table.rows()
            return
        from chordal_cluster.tables.sql import process

        if group is not None:
            _chosen(tables, group)
        with tempfile.TemporaryDirectory(prefix="chordal-") as scratch:
            caller = _Caller(ids.fresh(), Path(scratch))
            async with process.all_rows(caller, sql, list(tables.values())) as found:
                yield found


def _chosen(tables: dict[str, ResultTable], group: str | None) -> ResultTable:
    if group is None:
        if len(own := [name for name, each in tables.items() if not each.is_redo]) != 1:
            raise InputError(f"The job has several tables, so name one: {listed(own or tables)}.")
        return tables[own[0]]
    if found := results.named(tables, group):
        return found
    raise NotFoundError(f'The job has no group "{clip(group, 80)}". {suggestion(group, tables)}')

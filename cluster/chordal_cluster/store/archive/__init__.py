"""Moves ended jobs from Redis to the object store. See lib/archive.lua."""

import asyncio
import contextlib
import functools
import gzip
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from chordal_cluster import event_loops
from chordal_cluster.store import ids
from chordal_cluster.store.cluster_store import path_of
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.errors import ChordalError
from chordal_schemas.team.spec import TeamSpec

QUICKLY_ZIPPED = 2**15
"""Bytes. For so few, a thread would cost more than it saves."""
LOADED_SECONDS = 2, 60
"""The least and the most for which a job stays once it is loaded back."""
COUNT_SECONDS = 0.5, 10
"""The same, between two looks for blobs to move or to delete."""


@dataclass(frozen=True)
class Due:
    jobs: list[tuple[Literal["archive", "delete"], str]]
    is_to_count: bool
    is_listed: bool
    """The jobs that ended before there was a store have been found."""
    has_trash: bool
    has_waiters: bool
    has_error: bool


@dataclass(frozen=True)
class ArchiveStatus:
    overdue: int
    """Ended jobs that should have left Redis by now."""
    waiting: int
    """Pieces of work that wait for the store."""
    error: str | None = None


class Archive:
    def __init__(self, connection: Connection, spec: TeamSpec) -> None:
        self._connection, self._spec = connection, spec
        self._named: dict[str, Any] = {
            "team": spec.name,
            "archive_ms": round(spec.archive_seconds * 1000),
        }
        self._run: Callable[..., Any] = functools.partial(connection.run, **self._named)

    async def take(self, room: int, busy: Collection[str], is_counting: bool) -> Due:
        def within(limits: tuple[float, float]) -> int:
            return round(sorted([*limits, self._spec.archive_seconds])[1] * 1000)

        waits = {"loaded_ms": within(LOADED_SECONDS), "count_ms": within(COUNT_SECONDS)}
        given = {"room": room, "busy": list(busy), "is_counting": is_counting}
        return Due(**await self._run("archive/take", **given | waits))

    async def list_ended(self) -> None:
        await self._connection.store.require()  # From then on, each job is listed as it ends.
        await self._connection.scan("archive/list_ended", **self._named)

    async def move(self, job: str) -> None:
        """It does nothing if the job is needed in Redis after all."""
        store, team, parts = await self._connection.store.require(), self._spec.name, 0
        named: dict[str, Any] = self._named | {"job": job, "copy": ids.fresh()[:8]}
        dump = functools.partial(self._connection.run_raw, "archive/dump", (), **named)
        at: dict[str, Any] | None = None
        try:
            while at or not parts:
                page, raw = await dump(part=parts + 1, at=at, notifies=bool(self._spec.notify))
                if page is None:
                    break
                at, parts = dict(page).get("at"), parts + 1
                paths = (path_of(team, f"{job}.{named['copy']}.{n}") for n in (parts, 0))
                zipped: Iterable[bytes] = map(_zipped, raw)
                if len(raw[0] or b"") > QUICKLY_ZIPPED:
                    zipped = await event_loops.in_thread(list, zipped)
                await store.put(dict(zip(paths, zipped, strict=False)))
        except (ChordalError, asyncio.CancelledError):
            with contextlib.suppress(ChordalError):
                await self._run("archive/commit", 1, parts=parts, is_given_up=True, **named)
            raise
        if parts:
            await self._run("archive/commit", parts=parts, is_given_up=page is None, **named)

    async def wake_waiters(self) -> None:
        await (await self._connection.store.require()).check()
        while await self._run("archive/wake"):
            pass

    async def report(self, error: str | None) -> None:
        await self._run("archive/report", error=error)

    async def status(self) -> ArchiveStatus:
        return ArchiveStatus(**await self._run("archive/status"))


def _zipped(content: bytes | None) -> bytes:
    return gzip.compress(content or b"", compresslevel=3)

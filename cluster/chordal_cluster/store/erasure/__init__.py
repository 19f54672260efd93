"""Removes a scope, or cached results, from Redis and the store. Each step can be run again."""

import asyncio
import contextlib
import math
import time
from collections.abc import Sequence
from typing import cast

from chordal_cluster.store import ids, trash
from chordal_cluster.store.blobs import collect
from chordal_cluster.store.jobs import PAGE, Jobs
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import JobRef
from chordal_schemas.errors import NotFoundError, StateError

REMEMBERED_DAYS = 90
"""A worker that starts within this time of an erase still drops its copies."""


class Erasure:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._jobs = Jobs(connection)
        self.lost: list[str] = []
        """Erased jobs whose files could not be found, since the store had lost their copies."""

    async def jobs(self, team: str, scope: str) -> int:
        """Cancel and delete the scope's jobs, with their files and episodes."""
        erased: set[str] = set()
        while page := await self._jobs.newest(team, scope, PAGE):
            await asyncio.gather(*(self._job(JobRef(team, each.id)) for each in page))
            erased |= {each.id for each in page}
        return len(erased)

    async def _job(self, job: JobRef) -> None:
        with contextlib.suppress(StateError, NotFoundError):  # It has ended, or gone, already.
            await self._jobs.cancel(job)
        with contextlib.suppress(StateError):  # It was resumed just now. The next page has it.
            if await self._jobs.delete(job):
                self.lost.append(job.id)

    async def objects(self, team: str, seconds: float = math.inf) -> None:
        """Delete from the object store all that only the team's deleted jobs had there.

        It waits for that long while another process is deleting them, and then raises.
        """
        if await self._connection.store.find() is None:
            return
        await collect.run(self._connection, team, only_unused=True)
        deadline = time.monotonic() + seconds
        while (left := await trash.empty(self._connection, team)).objects:
            if left.is_backing_up:
                raise StateError("A backup is reading them.")
            if time.monotonic() > deadline:
                raise StateError("It has not managed to so far.")
            await asyncio.sleep(0.05)

    async def effects(self, team: str, scope: str) -> None:
        """Remove what the scope's threads remember of their deleted turns."""
        found = await self._connection.run("erasure/prefixes", team=team, scope=scope)
        await self._connection.purge([found["effects"]])

    async def cache(self, team: str, scope: str | None) -> int:
        """Of one scope, or else of all."""
        scope_id = scope and ids.of_scope(team, scope)
        found = await self._connection.run("erasure/prefixes", team=team, scope_id=scope_id)
        return await self._connection.purge([found["cache"]])

    async def indexes(self, team: str, indexes: Sequence[str], scope: str) -> int:
        """Returns the number of files that they held."""
        named = {"team": team, "scope": scope, "indexes": dict.fromkeys(indexes, True)}
        return sum(await self._connection.scan("erasure/erase_index", **named))

    async def announce(
        self, team: str, addresses: Sequence[str], scope: str, scope_ids: Sequence[str]
    ) -> None:
        """Remove the last traces of deleted jobs, and tell workers to drop their copies."""
        named = {"team": team, "addresses": addresses, "scope": scope, "scope_ids": scope_ids}
        await self._connection.run("erasure/erase_traces", None, keep_days=REMEMBERED_DAYS, **named)

    async def name(self, team: str, scope: str, by: str) -> str | None:
        """Take it out of the ledger and the audit log. Returns its new name, if they had it."""
        named = {"team": team, "scope": scope, "alias": f"erased-{ids.fresh()}", "by": by}
        return cast(str | None, await self._connection.run("erasure/erase_name", None, **named))

    async def announced(self, since: int) -> tuple[dict[str, float], int]:
        """The seconds since each erase, by the id of its scope, and the next call's `since`."""
        page = await self._connection.run("erasure/read_erased", since=since)
        return {name: ms / 1000 for name, ms in dict(page["found"]).items()}, int(page["now"])

    async def created(self, jobs: Sequence[str]) -> dict[str, str]:
        """When each was made, for those that have not been deleted. Each is `team:id`."""
        return dict(await self._connection.run("erasure/read_created", jobs=jobs))

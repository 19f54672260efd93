"""Writes a backup into an empty Redis. Until that is done, no other script runs there."""

import contextlib
import functools
from collections.abc import AsyncIterator

from chordal_cluster.store import ids
from chordal_cluster.store.pages import pages
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import JobRef
from chordal_schemas.errors import ChordalError, RedisFullError, StateError

REFUSALS = {
    "not empty": (
        "This Redis has jobs, tokens or an index, which a restore would replace. Restore into an "
        "empty one. For the local cluster, move CHORDAL_HOME away first, or set another."
    ),
    "running": "Supervisors or workers are running on this Redis. Stop them first.",
}
OVERTAKEN = "Another restore into this Redis has begun, so this one has stopped."


class Restore:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._id, self._parts = connection, ids.fresh(), 0
        self._run = functools.partial(connection.run, id=self._id)

    @contextlib.asynccontextmanager
    async def begun(self) -> AsyncIterator["Restore"]:
        """One that fails leaves Redis empty. One that is killed leaves it closed, for the next."""
        has_data = bool(await self._connection.scan("restores/find_data"))
        if refusal := await self._run("restores/begin", has_data=has_data):
            raise StateError(f"{REFUSALS[refusal]} Nothing was changed.")
        try:
            await self._clear()
            yield self
        except BaseException:
            with contextlib.suppress(ChordalError):
                await self._clear()
                await self._run("restores/finish")
            raise

    async def _clear(self) -> None:
        while await self._connection.scan("restores/clear", id=self._id):
            pass

    async def is_current(self) -> bool:
        """Otherwise another has begun, and the store's folder is that one's."""
        return bool(await self._run("restores/write", part=0))

    async def write(self, rows: bytes) -> None:
        self._parts += 1
        write = functools.partial(self._connection.run_raw, id=self._id, part=self._parts)
        try:
            if not (await write("restores/write", [rows]))[0]:
                raise StateError(OVERTAKEN)
        except RedisFullError:
            raise RedisFullError("The backup does not fit in Redis. Raise its maxmemory.") from None

    async def finish(self, taken_at: int, by: str, reason: str) -> list[JobRef]:
        """Returns the jobs that had not ended, which are now paused."""
        jobs = list(await self._run("restores/unfinished"))
        for page in pages(jobs, 50):
            await self._run("restores/pause", jobs=page, taken_at=taken_at)
        if not await self._run("restores/finish", taken_at=taken_at, by=by, reason=reason):
            raise StateError(OVERTAKEN)
        return [JobRef(*each) for each in sorted(jobs)]

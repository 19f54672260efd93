"""A team's blobs in Redis, as `Objects`."""

import functools
from collections.abc import AsyncIterator, Mapping, Sequence

from chordal_cluster.store.pages import pages
from chordal_cluster.store.redis.connection import Connection

PAGE = 1000


class RedisObjects:
    def __init__(self, connection: Connection, team: str) -> None:
        self._run = functools.partial(connection.run_raw, team=team)
        self.elsewhere: dict[str, str] = {}
        """For each blob that was read and is not here, the name of its object in the store."""

    async def put(self, contents: Mapping[str, bytes]) -> None:
        """They expire unless a job takes them up."""
        await self._run("blobs/put", list(contents.values()), ids=list(contents))

    async def read(self, blobs: Sequence[str]) -> AsyncIterator[dict[str, bytes | None]]:
        done = 0
        while page := list(blobs[done : done + PAGE]):
            objects, raw = await self._run("blobs/read", (), ids=page)
            self.elsewhere |= objects
            done += len(raw)
            yield dict(zip(page, raw, strict=False))

    async def missing(self, blobs: Sequence[str]) -> list[str]:
        found = [(await self._run("blobs/missing", (), ids=page))[0] for page in pages(blobs, PAGE)]
        return [blob for page in found for blob in page]

"""File contents in Redis, stored once per team and freed with the last job that uses them."""

import hashlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence

from chordal_cluster.store.connection import Connection
from chordal_schemas.errors import NotFoundError

PAGE = 1000
BATCH_BYTES = 8 * 2**20


def blob_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:40]


class Blobs:
    def __init__(self, connection: Connection, team: str) -> None:
        self._connection = connection
        self._team = team

    async def put(self, contents: Mapping[str, Callable[[], bytes]]) -> None:
        """Upload those that Redis lacks. Each is read only when its turn comes."""
        every = list(contents)
        for start in range(0, len(every), PAGE):
            page = every[start : start + PAGE]
            missing = await self._connection.run("missing_blobs", team=self._team, ids=page)
            batch: dict[str, bytes] = {}
            size = 0
            for blob in missing:
                batch[blob] = contents[blob]()
                size += len(batch[blob])
                if size > BATCH_BYTES or blob == missing[-1]:
                    raw = list(batch.values())
                    await self._connection.run_raw("put_blobs", raw, team=self._team, ids=[*batch])
                    batch, size = {}, 0

    async def read(self, wanted: Sequence[str]) -> AsyncIterator[dict[str, bytes]]:
        """The contents, a batch at a time."""
        done = 0
        while page := list(wanted[done : done + PAGE]):
            _, raw = await self._connection.run_raw("read_blobs", (), team=self._team, ids=page)
            if None in raw:
                raise NotFoundError("A file of the job's workspace is missing from Redis.")
            done += len(raw)
            yield {blob: content or b"" for blob, content in zip(page, raw, strict=False)}

    async def read_one(self, blob: str) -> bytes:
        return next(iter([batch[blob] async for batch in self.read([blob])]))

"""File contents in Redis, stored once per team and freed with the last job that uses them."""

import functools
import hashlib
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence

from chordal_cluster.store.lease import Lease
from chordal_cluster.store.pages import batches, pages
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.errors import NotFoundError
from chordal_schemas.size_limits import MB

PAGE = 1000
BATCH_BYTES = 8 * MB


def blob_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:40]


class Blobs:
    def __init__(self, connection: Connection, team: str) -> None:
        self._run = functools.partial(connection.run_raw, team=team)

    async def put(self, contents: Mapping[str, Callable[[], bytes]]) -> None:
        """Upload those that Redis lacks. Each is read only as it is sent."""
        for page in pages(list(contents), PAGE):
            missing, _ = await self._run("blobs/missing", (), ids=page)
            for batch in batches(missing, lambda blob: contents[blob](), BATCH_BYTES):
                await self._run("blobs/put", list(batch.values()), ids=list(batch))

    async def read(self, wanted: Sequence[str]) -> AsyncIterator[dict[str, bytes]]:
        """The contents, a batch at a time."""
        done = 0
        while page := list(wanted[done : done + PAGE]):
            _, raw = await self._run("blobs/read", (), ids=page)
            if None in raw:
                raise NotFoundError("A file of the job's workspace is missing from Redis.")
            done += len(raw)
            yield {blob: content or b"" for blob, content in zip(page, raw, strict=False)}


async def keep_blobs(
    lease: Lease, wanted: Iterable[str], read: Callable[[str], bytes] | None
) -> bool:
    """Make blobs the job's own. False if Redis lacks some, and there is no way to `read`."""
    for page in pages(list(wanted), PAGE):
        missing = list(await lease.write("blobs/keep", ids=page))
        if missing and read is None:
            return False
        for batch in batches(missing, read, BATCH_BYTES) if read else ():
            await lease.write("blobs/keep", list(batch.values()), ids=list(batch))
    return True

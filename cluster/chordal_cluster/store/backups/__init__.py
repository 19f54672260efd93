"""Reads Redis as it was at one moment, while work goes on, and names the objects it needs."""

import asyncio
import contextlib
import functools
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any

import redis

from chordal_cluster.objects.object_store import ObjectStore
from chordal_cluster.store import ids
from chordal_cluster.store.blobs.counts import Counts
from chordal_cluster.store.cluster_store import path_of
from chordal_cluster.store.redis import access
from chordal_cluster.store.redis.batches import borrowed
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.redis.replication import exchange
from chordal_schemas.errors import ChordalError, RedisUnavailableError, StateError

LEASE_SECONDS = 15
CUT_OFF = "The backup was cut off from Redis, so it is not whole. Take it again."


class Snapshot:
    """Until it ends, no object leaves the store."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._id = connection, ids.fresh()
        self._run = functools.partial(connection.run, id=self._id, ms=LEASE_SECONDS * 1000)
        self._facts: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
        self._copied = ""
        self.taken_at = 0

    @contextlib.asynccontextmanager
    async def taken(self) -> AsyncIterator["Snapshot"]:
        async def renew() -> None:
            while True:
                await asyncio.sleep(LEASE_SECONDS / 5)
                with contextlib.suppress(ChordalError):
                    await self._run("backups/renew")

        await self._connection.check_access(access.DUMPS)
        await self._begin()
        renewing = asyncio.create_task(renew())
        try:
            yield self
            if not await self._run("backups/renew"):
                raise RedisUnavailableError(CUT_OFF)
        finally:
            renewing.cancel()
            with contextlib.suppress(ChordalError):
                await self._run("backups/renew", ms=None)
                await self._drop_copies()

    async def _begin(self) -> None:
        """It waits out the lease of one that was killed."""
        deadline = asyncio.get_running_loop().time() + LEASE_SECONDS + 1
        while isinstance(said := await self._run("backups/begin"), str):
            if said == "busy" and asyncio.get_running_loop().time() > deadline:
                raise StateError("Another backup of this Redis is under way. Wait for it to end.")
            await asyncio.sleep(0.2 * (said == "busy"))
        self.taken_at, self._copied = said["taken_at"], said["keys"]

    async def _drop_copies(self) -> None:
        while await self._run("backups/drop_copies"):
            pass

    async def rows(self) -> AsyncIterator[bytes]:
        """Any of them may be joined. See lib/dumps.lua."""
        try:
            # A cursor holds only on the server that gave it, which one connection proves.
            async with borrowed(self._connection.redis.connection_pool) as link:
                async for rows in self._dumped(link, ["SCAN"], ["MATCH", "chordal:*"], False):
                    yield rows
                await self._run("backups/renew", has_read=True)
                async for rows in self._dumped(link, ["SSCAN", self._copied], [], True):
                    yield rows
                await _ask(link, "PING")
        except (redis.RedisError, OSError):
            raise RedisUnavailableError(CUT_OFF) from None
        await self._drop_copies()

    async def _dumped(
        self, link: Any, scan: list[str], options: list[str], copies: bool
    ) -> AsyncIterator[bytes]:
        place = None
        while place != b"0":
            place, found = await _ask(link, *scan, place or 0, *options, "COUNT", 500)
            names, cursor = [each.decode() for each in found], None
            while names:
                given: dict[str, Any] = {
                    "id": self._id,
                    "names": names,
                    "cursor": cursor,
                    "copies": copies,
                }
                page, raw = await self._connection.run_raw("backups/dump", (), None, **given)
                if page is None:
                    raise RedisUnavailableError(CUT_OFF)
                names, cursor = names[page["done"] :], page.get("cursor")
                for team, kind, values in page["facts"]:
                    self._facts[team][kind] |= values
                yield raw[0] or b""

    @property
    def jobs(self) -> int:
        """How many the `rows` have, without sub-teams'."""
        totals = (pair for facts in self._facts.values() for pair in facts["totals"].items())
        return sum(int(count) for name, count in totals if name.startswith("jobs:"))

    async def objects(self, store: ObjectStore) -> list[str]:
        """The paths of those that the `rows` need."""
        paths = []
        for team, facts in self._facts.items():
            names, users = list(facts["parts"]), defaultdict[str, int](int)
            async for name, counts in Counts(store, team, facts["counts"].get("root")).nodes():
                names.append(name)
                users.update(counts)
            for blob, change in facts["changes"].items():
                users[blob] += int(change)
            used = (b for b, count in users.items() if count > 0 and b not in facts["in_redis"])
            names += (facts["names"].get(blob, blob) for blob in used)
            paths += [path_of(team, name) for name in names]
        return paths


async def _ask(link: Any, *command: object) -> Any:
    if not link.is_connected:  # It would connect again, perhaps to another server.
        raise redis.ConnectionError
    if isinstance(reply := (await exchange(link, [command]))[0], Exception):
        raise reply
    return reply

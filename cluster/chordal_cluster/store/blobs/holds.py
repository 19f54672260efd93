"""Keeps blobs from the trash while they are put in the object store, and until a job has them."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from chordal_cluster.objects.object_store import ObjectStore
from chordal_cluster.store import ids
from chordal_cluster.store.blobs.counts import Counts
from chordal_cluster.store.blobs.in_redis import PAGE
from chordal_cluster.store.cluster_store import path_of
from chordal_cluster.store.pages import pages
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.errors import ChordalError, LostObjectError

RENEW_SECONDS = 10


class Hold:
    """If its process stops for a minute it lapses, and the script that is shown its `id` knows."""

    def __init__(self, connection: Connection, store: ObjectStore, team: str) -> None:
        self.id, self._store, self._team = ids.fresh(), store, team
        self._run = functools.partial(connection.run, team=team, hold=self.id)
        self._is_new = True
        self._objects: dict[str, str] = {}
        self._lost: set[str] = set()
        self._mended: set[str] = set()
        self.moved: list[str] = []
        """Blobs that leave Redis when it ends."""

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator["Hold"]:
        async def renew() -> None:
            while True:
                await asyncio.sleep(RENEW_SECONDS)
                with contextlib.suppress(ChordalError):
                    await self._run("blobs/hold", ids=())

        renewing = asyncio.create_task(renew())
        try:
            yield self
        finally:
            renewing.cancel()
            with contextlib.suppress(ChordalError):
                await self._run("blobs/release", moved=self.moved, mended=self._mended)

    async def add(self, blobs: Sequence[str], even_if_stored: bool = False) -> dict[str, Any]:
        """Returns the `objects` of those that may lack a content, and the `root` of the counts."""
        found: dict[str, Any] = {"objects": {}}
        for page in pages(blobs, PAGE) if blobs else [()]:
            said = await self._run("blobs/hold", ids=page, is_new=self._is_new, all=even_if_stored)
            self._is_new = False
            found["objects"] |= said["objects"] if said else {}
            self._lost.update(said["lost"] if said else ())
            found["root"] = said and said.get("root")
        self._objects |= found["objects"]
        return found

    async def missing(self, blobs: Sequence[str]) -> list[str]:
        """Holds them all, and returns those that must be `put`."""
        found = await self.add(blobs)
        unsure, root = found["objects"], found["root"]
        while True:
            try:
                used = await Counts(self._store, self._team, root).used(unsure)
                return [blob for blob in unsure if blob not in used or blob in self._lost]
            except LostObjectError:
                if root == (root := (await self.add(()))["root"]):
                    return list(unsure)

    async def put(self, contents: Mapping[str, bytes]) -> None:
        named = {self._objects[b]: each for b, each in contents.items() if b in self._objects}
        await self._store.put({path_of(self._team, name): each for name, each in named.items()})
        self._mended |= self._lost & contents.keys()

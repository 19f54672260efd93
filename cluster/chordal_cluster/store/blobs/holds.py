"""Keeps blobs from the trash while they are put in the object store, and until a job has them."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Sequence

from chordal_cluster.objects import Objects
from chordal_cluster.objects.object_store import ObjectStore
from chordal_cluster.store import ids
from chordal_cluster.store.blobs.counts import Counts
from chordal_cluster.store.blobs.in_redis import PAGE
from chordal_cluster.store.blobs.in_store import StoreObjects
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
        self._root: str | None = None
        self._names: dict[str, str] = {}
        self._lost: set[str] = set()
        self._mends: set[str] = set()
        self.objects: Objects = StoreObjects(store, team, self._names)
        """It takes those that `add` or `missing` has returned."""
        self.moved: list[str] = []
        """Blobs that leave Redis when it ends."""

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator["Hold"]:
        async def renew() -> None:
            while True:
                await asyncio.sleep(RENEW_SECONDS)
                with contextlib.suppress(ChordalError):
                    await self._run("blobs/hold", ids=())

        renewing, mended = asyncio.create_task(renew()), set[str]()
        try:
            yield self
            mended = self._mends
        finally:
            renewing.cancel()
            with contextlib.suppress(ChordalError):
                await self._run("blobs/release", moved=self.moved, mended=mended)

    async def add(self, blobs: Sequence[str], even_if_used: bool = False) -> list[str]:
        """Holds them, and returns those that Redis does not know to have a content."""
        unsure: list[str] = []
        for page in pages(blobs, PAGE) if blobs else [()]:
            if said := await self._run(
                "blobs/hold", ids=page, is_new=self._is_new, all=even_if_used
            ):
                unsure += said["unsure"]
                self._names.update(said["objects"])
                self._lost.update(said["lost"])
                self._root = said.get("root")
            self._is_new = False
        return unsure

    async def unused(self, blobs: Sequence[str]) -> list[str]:
        """Holds them all, and returns those that no job has."""
        unsure = await self.add(blobs)
        while True:
            try:
                used = await Counts(self._store, self._team, root := self._root).used(unsure)
                return [blob for blob in unsure if blob not in used]
            except LostObjectError:
                await self.add(())
                if root == self._root:
                    raise

    async def missing(self, blobs: Sequence[str]) -> list[str]:
        """Holds them all, and returns those that must be put in `objects`."""
        try:
            unused = await self.unused(blobs)
        except LostObjectError:
            unused = list(self._names)
        self._mends = self._lost
        return list(dict.fromkeys([*unused, *self._lost]))

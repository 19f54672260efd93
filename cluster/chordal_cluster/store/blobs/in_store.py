"""A team's blobs in the object store, as `Objects`."""

from collections.abc import AsyncIterator, Mapping, Sequence

from chordal_cluster import event_loops
from chordal_cluster.objects import blob_id
from chordal_cluster.objects.object_store import ObjectStore
from chordal_cluster.store.cluster_store import path_of


class StoreObjects:
    def __init__(self, store: ObjectStore, team: str, names: Mapping[str, str]) -> None:
        """`names` has each blob's object, as Redis has given it."""
        self._store, self._team, self._names = store, team, names

    def path(self, blob: str) -> str:
        return path_of(self._team, self._names[blob])

    async def put(self, contents: Mapping[str, bytes]) -> None:
        await self._store.put({self.path(blob): each for blob, each in contents.items()})

    async def read(self, blobs: Sequence[str]) -> AsyncIterator[dict[str, bytes | None]]:
        by_path = {self.path(blob): blob for blob in blobs}

        def checked(batch: dict[str, bytes | None]) -> dict[str, bytes | None]:
            found = {by_path[path]: content for path, content in batch.items()}
            return {b: c if c is not None and blob_id(c) == b else None for b, c in found.items()}

        async for batch in self._store.read(list(by_path)):
            yield await event_loops.in_thread(checked, batch)

"""The files that a subtask was given, as they were when its job started."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store.blobs import Blobs
from chordal_cluster.workspace import tree
from chordal_cluster.workspace.tree import Tree
from chordal_schemas.errors import NotFoundError
from chordal_schemas.text import clip

MOST = 5


@dataclass(frozen=True)
class Documents:
    blobs: Blobs
    files: Tree

    @classmethod
    async def of(cls, cluster: ClusterHandle, listing: str | None) -> "Documents":
        blobs = Blobs(await cluster.connection(), cluster.team.name)
        files = await asyncio.to_thread(tree.decode, await blobs.get(listing)) if listing else {}
        return cls(blobs, files)

    def named_in(self, *values: Any) -> list[str]:
        """The first few that stand whole among these values, or inside them."""
        names = (each.removeprefix("./") for each in _texts(values))
        return [*dict.fromkeys(each for each in names if each in self.files)][:MOST]

    async def read(self, path: str) -> bytes:
        if path not in self.files:
            raise NotFoundError(f'There is no file "{clip(path, 200)}".')
        return await self.blobs.get(self.files[path].blob)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)

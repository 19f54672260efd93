"""How many jobs use each blob, kept in the object store so that old files cost Redis nothing.

It is a tree of objects, by the first letters of the blobs' ids. A change writes new objects in
place of those that it touches, and Redis holds only the name of the root.
"""

import asyncio
import gzip
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from chordal_cluster.objects.object_store import ObjectStore
from chordal_cluster.store import ids
from chordal_cluster.store.cluster_store import path_of, unzipped
from chordal_schemas.errors import LostObjectError

LEAF_BLOBS = 2000


@dataclass
class Update:
    root: str | None = None
    written: dict[str, bytes] = field(default_factory=dict)
    """The new objects, which are not stored yet."""
    replaced: list[str] = field(default_factory=list)
    unused: set[str] = field(default_factory=set)
    """Those of the changed blobs that no job uses."""


class Counts:
    """It raises `LostObjectError` if the root has been replaced and deleted meanwhile."""

    def __init__(self, store: ObjectStore, team: str, root: str | None) -> None:
        self._store, self._team, self._root = store, team, root

    async def _node(self, name: str | None) -> dict[str, Any]:
        """It has either `counts` by blob, or the nodes `below` it by letter."""
        if name is None:
            return {"counts": {}}
        if text := await unzipped(await self._store.get(path_of(self._team, name))):
            return dict(json.loads(text))
        raise LostObjectError(
            f"The store has lost {path_of(self._team, name)}, which says which files are in use. "
            "No file can be deleted until you put it back, or restore a backup."
        )

    async def used(self, blobs: Iterable[str]) -> set[str]:
        async def look(name: str | None, wanted: list[str], depth: int) -> set[str]:
            if "counts" in (node := await self._node(name)):
                return node["counts"].keys() & wanted  # type: ignore[no-any-return]
            shares = _by_letter(wanted, depth).items()
            looks = (look(node["below"].get(letter), each, depth + 1) for letter, each in shares)
            return set().union(*await asyncio.gather(*looks))

        return await look(self._root, wanted, 0) if (wanted := list(blobs)) else set()

    async def nodes(self) -> AsyncIterator[tuple[str, Mapping[str, int]]]:
        """The name of each, with the counts that it holds itself."""
        for name in (names := [self._root] if self._root else []):
            node = await self._node(name)
            names += node.get("below", {}).values()
            yield name, node.get("counts", {})

    async def changed(self, changes: Mapping[str, int]) -> Update:
        update = Update()

        def new(node: dict[str, Any]) -> str | None:
            if not any(node.values()):
                return None
            name = f"{ids.fresh()}.counts"
            update.written[name] = gzip.compress(json.dumps(node).encode(), compresslevel=1)
            return name

        def leaf(counts: dict[str, int], depth: int) -> str | None:
            if len(counts) <= LEAF_BLOBS:
                return new({"counts": counts})
            shares = _by_letter(counts, depth).items()
            below = {at: leaf({b: counts[b] for b in each}, depth + 1) for at, each in shares}
            return new({"below": below})

        async def change(name: str | None, blobs: list[str], depth: int) -> str | None:
            if "counts" in (node := await self._node(name)):
                counts = node["counts"] | {b: node["counts"].get(b, 0) + changes[b] for b in blobs}
                update.unused.update(blob for blob in blobs if counts[blob] <= 0)
                counts = {blob: count for blob, count in counts.items() if count > 0}
                made = name if counts == node["counts"] else leaf(counts, depth)
            else:
                shares = _by_letter(blobs, depth)
                each = (change(node["below"].get(at), shares[at], depth + 1) for at in shares)
                below = node["below"] | dict(zip(shares, await asyncio.gather(*each), strict=True))
                below = {letter: child for letter, child in below.items() if child}
                made = name if below == node["below"] else new({"below": below})
            update.replaced += [name] if name and name != made else []
            return made

        update.root = await change(self._root, list(changes), 0)
        return update


def _by_letter(blobs: Iterable[str], depth: int) -> dict[str, list[str]]:
    found = defaultdict(list)
    for blob in blobs:
        found[blob[depth]].append(blob)
    return found

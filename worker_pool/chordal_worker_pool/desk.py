"""A subtask's files: what it starts from, its private copy, and the changes that it hands back."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wcmatch import glob

from chordal_cluster.store import rows
from chordal_cluster.store.blobs import Blobs
from chordal_cluster.store.lease import Lease, Product
from chordal_cluster.workspace import merging, tree, working_copy
from chordal_cluster.workspace.merging import Layer
from chordal_cluster.workspace.shelf import Shelf
from chordal_cluster.workspace.tree import Changes, Tree
from chordal_cluster.workspace.working_copy import WorkingCopy
from chordal_schemas.bounds import valid_text
from chordal_schemas.journal import Result

GLOB = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB
MOST_NAMED = 50


class Desk:
    def __init__(self, shelf: Shelf, lease: Lease) -> None:
        self.shelf = shelf
        self.blobs = Blobs(lease.connection, lease.home)
        self._lease = lease
        self.start: Tree = {}
        """The job's files, with the changes of earlier rounds and of its dependencies."""
        self.files: Tree = {}
        """As it has made them."""
        self.conflicts = ""
        self.copy: WorkingCopy | None = None

    @property
    def is_bare(self) -> bool:
        return not (self._lease.setting.workspace or self.files)

    async def prepare(self) -> None:
        lease, shelf, blobs = self._lease, self.shelf, self.blobs
        layers, own = await self._layers()
        given = await shelf.tree(blobs, lease.setting.workspace)
        merged = await merging.merge(shelf, blobs, given, layers)
        self.start = self.files = _narrowed(merged.files, lease.subtask.files)
        shown = {path: told for path, told in merged.conflicts.items() if self._shows(path)}
        self.conflicts = merging.Merged(self.start, shown).account()
        if own:
            redone = await merging.merge(shelf, blobs, merged.files, own)
            self.files = _narrowed(redone.files, lease.subtask.files)

    def _shows(self, path: str) -> bool:
        return self._lease.subtask.files is None or path in self.start

    async def _layers(self) -> tuple[list[Layer], list[Layer]]:
        """Others' changes, and those of what it redoes if it asked to come after that."""
        lease = self._lease
        layers, own = [], []
        if lease.start:
            await self.shelf.fetch(self.blobs, [lease.start])
            layers = [Layer(*each) for each in json.loads(self.shelf.read(lease.start))]
        if lease.after_changes:
            found = await lease.jobs.ancestors(lease.job, lease.message.number)
            by_number, earlier = {row["number"]: row for row in found}, set(layers)
            for number in merging.in_order({n: rows.needs_of(r) for n, r in by_number.items()}):
                row = by_number[number]
                if "changes" not in row or (layer := Layer(row["id"], row["changes"])) in earlier:
                    continue
                if "replaced" not in row:
                    layers.append(layer)
                elif lease.lineage[-1:] == [number]:
                    own.append(layer)
        return layers, own

    @asynccontextmanager
    async def laid_out(self) -> AsyncIterator[WorkingCopy]:
        """A copy on disk, with all that the journal says was written."""
        written = [e.files for e in self._lease.journal if isinstance(e, Result) and e.files]
        for changes in await self.shelf.changes(self.blobs, written):
            self.files = tree.patched(self.files, changes)
        async with working_copy.of(self.shelf, self.blobs, self.files) as self.copy:
            yield self.copy

    async def save(self) -> str | None:
        """Store what was written since the last time. Returns its blob, for the journal."""
        return await self._keep(await self._scan())

    async def _scan(self) -> Changes:
        if self.copy is None:
            return {}
        changes = await self.copy.scan()
        self.files = self.copy.files
        return changes

    async def _keep(self, changes: Changes) -> str | None:
        if not changes:
            return None
        blob = self.shelf.put(tree.encode(changes))
        await self._lease.keep({blob, *tree.blobs_in(changes)}, self.shelf.read)
        return blob

    async def product(self, output: object) -> Product:
        await self._scan()
        changes = {} if self.files is self.start else tree.diff(self.start, self.files)
        named = [valid_text(path) for path in list(changes)[:MOST_NAMED]]
        return Product(output, await self._keep(changes), named)

    async def hand_down(self) -> str | None:
        """The blob that lists its files, for a sub-team's job."""
        if self.is_bare:
            return None
        given = await self.shelf.tree(self.blobs, self._lease.setting.workspace)
        listing = self.shelf.put(tree.encode(self.files))
        made = tree.blobs_in(tree.diff(given, self.files))
        await self._lease.keep({listing, *made}, self.shelf.read)
        return listing

    async def adopt(self, product: Product) -> bool:
        """Take up a cached result's files. False if they went with the job that made them."""
        if product.changes is None:
            return True
        if not await self._lease.keep([product.changes], None):
            return False
        [changes] = await self.shelf.changes(self.blobs, [product.changes])
        return await self._lease.keep(tree.blobs_in(changes), None)


def _narrowed(files: Tree, wanted: list[str] | None) -> Tree:
    """Each of `wanted` is a file, a folder or a pattern."""
    if wanted is None or "." in wanted:
        return files
    chosen = {name: files[name] for name in wanted if name in files}
    if others := [name for name in wanted if name not in files]:
        folders = tuple(f"{name}/" for name in others)
        patterns = [name for name in others if re.search(r"[*?\[{]", name)]
        matched = set(glob.globfilter(list(files), patterns, flags=GLOB)) if patterns else set()
        chosen |= {p: file for p, file in files.items() if p in matched or p.startswith(folders)}
    return chosen

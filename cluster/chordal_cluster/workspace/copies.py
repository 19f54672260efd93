"""Gives each piece of work a private copy of the job's files, in the process's scratch folder."""

import asyncio
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from chordal_cluster import loops
from chordal_cluster.store.blobs import Blobs
from chordal_cluster.workspace import tree
from chordal_cluster.workspace.tree import Tree
from chordal_schemas.errors import InputError

KEPT_BYTES = 2**30


class Copies:
    """Each blob is fetched once, and kept until the process is idle and holds too much."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._folder = scratch / "blobs"
        self._folder.mkdir()
        self._sizes: Counter[str] = Counter()
        self._fetching = asyncio.Lock()
        self._users = 0

    async def _fetch(self, blobs: Blobs, wanted: set[str]) -> None:
        def keep(batch: dict[str, bytes]) -> None:
            for blob, content in batch.items():
                (self._folder / blob).write_bytes(content)
                self._sizes[blob] = len(content)

        async with self._fetching:
            async for batch in blobs.read(list(wanted - self._sizes.keys())):
                await asyncio.to_thread(keep, batch)

    async def tree(self, blobs: Blobs, blob: str) -> Tree:
        await self._fetch(blobs, {blob})
        return tree.decode((self._folder / blob).read_bytes())

    @asynccontextmanager
    async def of(self, blobs: Blobs, files: Tree) -> AsyncIterator[Path]:
        folder = Path(tempfile.mkdtemp(prefix="workspace-", dir=self._scratch))
        self._users += 1
        try:
            await self._fetch(blobs, {file.blob for file in files.values()})
            await loops.in_thread(lambda: write(folder, files, self._folder))
            yield folder
        finally:
            self._users -= 1
            if not self._users and not self._fetching.locked() and self._sizes.total() > KEPT_BYTES:
                while self._sizes:
                    (self._folder / self._sizes.popitem()[0]).unlink()
            asyncio.get_running_loop().run_in_executor(None, shutil.rmtree, folder, True)


def write(folder: Path, files: Tree, blobs: Path) -> None:
    """Write `files` into an empty folder. A tree comes from Redis, so its paths are checked."""
    parents = {os.path.dirname(name) for name in files}
    for name in files:
        if {"", ".", "..", ".git"} & set(name.lower().split("/")):
            raise InputError(f'The workspace has a file at "{name}", which is not allowed.')
    # Folders first: a link can then never stand where another file's parent should.
    for parent in parents:
        os.makedirs(f"{folder}/{parent}", exist_ok=True)
    for name, file in files.items():
        with open(f"{blobs}/{file.blob}", "rb", buffering=0) as source:
            content = source.readall()
        if file.mode == tree.LINK:
            os.symlink(content, os.fsencode(f"{folder}/{name}"))
            continue
        mode = 0o755 if file.mode == tree.EXECUTABLE else 0o644
        with open(
            os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb"
        ) as copy:
            copy.write(content)

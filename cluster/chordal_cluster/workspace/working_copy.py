"""A private copy of a tree, in which one piece of work reads and writes."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path

from chordal_cluster import event_loops
from chordal_cluster.store.blobs import Blobs
from chordal_cluster.workspace import git, tree
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.tree import Changes, File, Tree

# What running code leaves behind, which no project wants back, whatever its .gitignore says.
DEBRIS = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
SETTLED_NS = 2 * 10**9
Stamp = tuple[int, int, int, int]


@asynccontextmanager
async def of(
    blob_cache: BlobCache, blobs: Blobs, files: Tree, rules: Tree | None = None
) -> AsyncIterator["WorkingCopy"]:
    """`rules` are .gitignore files that count, although the copy does not have them."""
    rules = rules or {}
    folder = Path(tempfile.mkdtemp(prefix="workspace-", dir=blob_cache.scratch))
    try:
        await blob_cache.fetch(blobs, (file.blob for file in (*files.values(), *rules.values())))
        yield await event_loops.in_thread(lambda: WorkingCopy(folder, files, blob_cache, rules))
    finally:
        asyncio.get_running_loop().run_in_executor(None, shutil.rmtree, folder, True)


def write(folder: Path, files: Tree, blob_cache: BlobCache) -> dict[str, Stamp]:
    """Write `files` into an empty folder."""
    for name in files:
        tree.check_path(name)
    # Folders first: a link can then never stand where another file's parent should.
    for parent in {os.path.dirname(name) for name in files}:
        os.makedirs(f"{folder}/{parent}", exist_ok=True)
    # Dated in the past, so that a write in the same tick of the clock still shows.
    past = time.time_ns() - 2 * SETTLED_NS
    stamps = {}
    for name, file in files.items():
        if file.mode == tree.LINK:
            os.symlink(blob_cache.read(file.blob), os.fsencode(f"{folder}/{name}"))
            continue
        mode = 0o755 if file.mode == tree.EXECUTABLE else 0o644
        descriptor = os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            content = memoryview(blob_cache.read(file.blob))
            while content:
                content = content[os.write(descriptor, content) :]
            os.utime(descriptor, ns=(past, past))
            stamps[name] = _stamp(os.fstat(descriptor))
        finally:
            os.close(descriptor)
    return stamps


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode


class WorkingCopy:
    def __init__(self, folder: Path, files: Tree, blob_cache: BlobCache, rules: Tree) -> None:
        self.folder = folder
        self.files = files
        """As of the last scan."""
        self.wanted: set[str] = set()
        """Written on purpose, so kept although .gitignore names them."""
        self.ignored: set[str] = set()
        """The new files that .gitignore kept out of the last scan."""
        self._rules = rules
        self.turn = asyncio.Lock()
        self._shelf = blob_cache
        self._stamps = write(folder, files, blob_cache)
        self._dates = {name: stamp[:2] for name, stamp in self._stamps.items()}

    async def scan(self) -> Changes:
        """What has changed since the last scan. Its contents are put in the blob cache."""
        before, self.files = self.files, await event_loops.in_thread(self._read)
        return tree.diff(before, self.files)

    def _read(self) -> Tree:
        found = self._listed()
        tree.check_size({name: status.st_size for name, status in found.items()})
        files = {}
        for name, status in found.items():
            if name in self.files and self._stamps.get(name) == _stamp(status):
                files[name] = self.files[name]
            elif (mode := tree.mode_of(status)) == tree.LINK:
                if target := tree.inner_target(self.folder, name, tree.SEEN_AT):
                    files[name] = File(mode, self._shelf.put(os.fsencode(target)))
            elif mode:
                files[name] = File(mode, self._shelf.put(tree.read_file(self.folder, name)))
                settled = time.time_ns() - status.st_mtime_ns > SETTLED_NS
                self._stamps[name] = _stamp(status) if settled else (0, 0, 0, 0)
        return files

    def _listed(self) -> dict[str, os.stat_result]:
        known = self.files.keys() | self.wanted
        found = dict(self._walk())
        new = [name for name in found if name not in known]
        debris = {name for name in new if not DEBRIS.isdisjoint(name.split("/"))}
        # A file that was moved keeps its size and date, and is not lost wherever it went.
        gone = {self._dates.get(name) for name in self.files if name not in found}
        made = [name for name in new if name not in debris and _stamp(found[name])[:2] not in gone]
        self.ignored = self._ignored(made)
        for name in debris | self.ignored:
            del found[name]
        self._dates = {name: _stamp(status)[:2] for name, status in found.items()}
        return found

    def _ignored(self, names: list[str]) -> set[str]:
        found = git.ignored(self.folder, names)
        if names and self._rules:
            with tempfile.TemporaryDirectory(dir=self._shelf.scratch) as aside:
                write(Path(aside), self._rules, self._shelf)
                found |= git.ignored(Path(aside), names)
        return found

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        for prefix in (waiting := [""]):
            with os.scandir(f"{self.folder}/{prefix}") as entries:
                for entry in entries:
                    if tree.is_forbidden(entry.name):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(f"{prefix}{entry.name}/")
                    else:
                        yield prefix + entry.name, entry.stat(follow_symlinks=False)

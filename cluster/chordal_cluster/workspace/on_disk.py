"""Writes a tree's files into a folder, and tells which of them nothing has touched since."""

import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from chordal_cluster.workspace import tree
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.tree import Tree

SETTLED_NS = 2 * 10**9
Stamp = tuple[int, int, int, int]


def past_date() -> int:
    """For files that are written now, so that a write in the same tick of the clock still shows."""
    return time.time_ns() - 2 * SETTLED_NS


def write(
    folder: Path, files: Tree, blob_cache: BlobCache, date: int | None = None
) -> dict[str, Stamp]:
    """Write `files` into a folder that has none of them."""
    for name in files:
        tree.check_path(name)
    # Folders first: a link can then never stand where another file's parent should.
    for parent in {os.path.dirname(name) for name in files}:
        os.makedirs(f"{folder}/{parent}", exist_ok=True)
    date, stamps = date or past_date(), {}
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
            os.utime(descriptor, ns=(date, date))
            stamps[name] = stamp(os.fstat(descriptor))
        finally:
            os.close(descriptor)
    return stamps


def link(folder: Path, files: Tree, blob_cache: BlobCache) -> None:
    """With no copying, so only for files that nothing will write to."""
    for name, file in files.items():
        tree.check_path(name)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.link(blob_cache.path(file.blob), folder / name)


def walk(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """All but folders, and what no tree may hold. No link is followed."""
    for prefix in (waiting := [""]):
        with os.scandir(f"{folder}/{prefix}") as entries:
            for entry in entries:
                if tree.is_forbidden(entry.name):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{prefix}{entry.name}/")
                else:
                    yield prefix + entry.name, entry.stat(follow_symlinks=False)


def stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode


def keep_only(folder: Path, stamps: dict[str, Stamp], mode: int) -> dict[str, Stamp]:
    """Remove all but the files that still have these stamps, in folders that still have `mode`."""
    needed, kept = tree.folders(stamps), {}
    for prefix in (waiting := [""]):
        for entry in list(os.scandir(f"{folder}/{prefix}")):
            name, status = prefix + entry.name, entry.stat(follow_symlinks=False)
            if stamps.get(name) == stamp(status):
                kept[name] = stamps[name]
            elif not entry.is_dir(follow_symlinks=False):
                os.unlink(entry.path)
            elif name in needed and status.st_mode == mode:
                waiting.append(f"{name}/")
            else:
                shutil.rmtree(entry.path)
    return kept

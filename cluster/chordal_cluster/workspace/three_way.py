"""Asks git to merge two versions of a file, to find renames, and to write a patch."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chordal_cluster.workspace import git, tree
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.git import Git
from chordal_cluster.workspace.tree import Changes, File


def merge(
    blob_cache: BlobCache,
    base: File | None,
    ours: File,
    theirs: File,
    labels: tuple[str, str],
    *how: str,
) -> tuple[File, bool] | None:
    """The merged file, and whether it is free of conflict markers. Null if it is not text."""
    if tree.LINK in (ours.mode, theirs.mode):
        return None
    mode = ours.mode if base and theirs.mode == base.mode else theirs.mode
    old = base.blob if base else blob_cache.put(b"")
    if theirs.blob in (old, ours.blob) or ours.blob == old:
        return File(mode, theirs.blob if ours.blob == old else ours.blob), True
    named = ["-L", labels[0], "-L", "before", "-L", labels[1]]
    paths = [str(blob_cache.path(blob)) for blob in (ours.blob, old, theirs.blob)]
    with git.no_repository(blob_cache.scratch) as plain:
        done = plain.run("merge-file", "--stdout", *how, *named, *paths)
    if not 0 <= done.returncode <= 127:
        return None
    return File(mode, blob_cache.put(done.stdout)), done.returncode == 0


@contextmanager
def _as_trees(blob_cache: BlobCache, changes: Changes) -> Iterator[Git]:
    """A repository whose branches `before` and `after` hold only the files that changed."""
    stream = []
    for side, branch in enumerate([b"before", b"after"]):
        stream.append(b"commit refs/heads/%s\ncommitter - <-> 0 +0000\ndata 0\n" % branch)
        for path, pair in changes.items():
            if file := pair[side]:
                content = blob_cache.read(file.blob)
                heading = f"M {file.mode} inline {git.quoted(path)}\ndata {len(content)}\n"
                stream += [heading.encode(), content, b"\n"]
    with tempfile.TemporaryDirectory(dir=blob_cache.scratch) as name:
        repository = git.create(Path(name))
        repository("-c", "core.compression=1", "fast-import", "--quiet", stdin=b"".join(stream))
        yield repository


def renames(blob_cache: BlobCache, changes: Changes) -> dict[str, str]:
    moved = {path: pair for path, pair in changes.items() if None in pair}
    with _as_trees(blob_cache, moved) as repository:
        wanted = ("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status")
        words = repository.fields(*wanted, "before", "after")
    return dict(zip(words[1::3], words[2::3], strict=True))


def patch(blob_cache: BlobCache, changes: Changes, binary: bool = True) -> bytes:
    """What `git apply` would take."""
    with _as_trees(blob_cache, changes) as repository:
        wanted = ["diff-tree", "-r", "-p", "-M", *["--binary"] * binary, "before", "after"]
        return repository("-c", "core.quotePath=false", *wanted)

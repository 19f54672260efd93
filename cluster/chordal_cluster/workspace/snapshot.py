"""Takes a user's folder into a job, leaving out what git ignores and what holds secrets."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

from chordal_cluster.secrets import credential_files
from chordal_cluster.store.blobs import blob_id
from chordal_cluster.workspace import git, tree
from chordal_cluster.workspace.tree import File, Snapshot
from chordal_schemas.errors import InputError


def take(folder: Path, as_documents: bool = False) -> Snapshot:
    """With `as_documents`, it takes what a person sees in the folder, whatever git ignores."""
    if not folder.is_dir():
        raise InputError(f"The workspace {folder} is not a folder.")
    folder = folder.resolve()
    secret = {
        name: credential_files.in_path(name)
        for name in (_visible if as_documents else _listed)(folder)
    }
    names = [name for name, found in secret.items() if not found]
    # A folder that git knows may since have become a link to somewhere else.
    parents = {os.path.dirname(name) for name in names}
    real = {each for each in parents if (folder / each).resolve() == folder / each}
    found: dict[str, os.stat_result] = {}
    for name in (name for name in names if os.path.dirname(name) in real):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            found[name] = os.lstat(folder / name)
    modes = {name: mode for name, status in found.items() if (mode := tree.mode_of(status))}
    tree.check_size({name: found[name].st_size for name in modes})

    snapshot = Snapshot(left_out=sorted(set(filter(None, secret.values()))))
    for name, mode in modes.items():
        if mode != tree.LINK:
            blob = blob_id(tree.read_file(folder, name))
            snapshot.tree[name] = File(mode, blob)
            snapshot.contents[blob] = functools.partial(_reread, folder, name, blob)
        elif target := tree.inner_target(folder, name):
            snapshot.tree[name] = File(mode, snapshot.add(os.fsencode(target)))
    return snapshot


def _reread(folder: Path, name: str, blob: str) -> bytes:
    content = tree.read_file(folder, name)
    if blob_id(content) != blob:
        raise InputError(f"{folder / name} changed while it was being read. Try again.")
    return content


def _visible(folder: Path) -> Iterator[str]:
    """Office keeps a lock file beside a document that is open."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [each for each in folders if not each.startswith(".")]
        shown = (each for each in names if not each.startswith((".", "~$")))
        yield from (os.path.relpath(os.path.join(parent, each), folder) for each in shown)


def _listed(folder: Path) -> Iterator[str]:
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    # 1: in a repository that does not ignore this folder, so the rules above it count too.
    if git.run(folder, "check-ignore", "-q", str(folder), personal=True).returncode == 1:
        found = git.output(folder, *listing, personal=True)
    else:
        with git.no_repository() as options:
            found = git.output(folder, *options, *listing, personal=True)
    for name in dict.fromkeys(os.fsdecode(each).rstrip("/") for each in found.split(b"\0") if each):
        path = folder / name
        if name != "." and not path.is_symlink() and (path / ".git").exists():
            yield from (f"{name}/{inner}" for inner in _listed(path))
        else:
            yield name

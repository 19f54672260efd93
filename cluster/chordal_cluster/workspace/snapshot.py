"""Takes a user's folder into a job, leaving out what git ignores and what holds secrets."""

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from chordal_cluster.objects import blob_id
from chordal_cluster.secrets import credential_files
from chordal_cluster.workspace import git, tree
from chordal_cluster.workspace.git import Git
from chordal_cluster.workspace.tree import File, Snapshot
from chordal_schemas.errors import InputError


def of_documents(folder: Path, has_store: bool) -> Snapshot:
    """What a person sees in the folder, whatever git ignores."""
    folder = checked(folder)
    return of(folder, _visible(folder), has_store)


def checked(folder: Path) -> Path:
    if not folder.is_dir():
        raise InputError(f"The workspace {folder} is not a folder.")
    return folder.resolve()


def of(folder: Path, listing: Iterable[str], has_store: bool = False) -> Snapshot:
    secret = {name: credential_files.in_path(name) for name in listing}
    names = [name for name, found in secret.items() if not found]
    # A folder that git knows may since have become a link to somewhere else.
    parents = {os.path.dirname(name) for name in names}
    real = {each for each in parents if (folder / each).resolve() == folder / each}
    found: dict[str, os.stat_result] = {}
    for name in (name for name in names if os.path.dirname(name) in real):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            found[name] = os.lstat(folder / name)
    modes = {name: mode for name, status in found.items() if (mode := tree.mode_of(status))}
    tree.check_size({name: found[name].st_size for name in modes}, has_store)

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


def listed(folder: Path) -> dict[str, bool]:
    """All that git does not ignore, each with whether it is tracked."""
    listing = ("ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
    own = Git(folder, personal=True)
    # 1: in a repository that does not ignore this folder, so the rules above it count too.
    if own.run("check-ignore", "-q", str(folder)).returncode == 1:
        entries = own.fields(*listing)
    else:
        with git.no_repository(folder, personal=True) as plain:
            entries = plain.fields(*listing)
    found: dict[str, bool] = {}
    for name, status in {each[2:].rstrip("/"): each[0] for each in entries}.items():
        path = folder / name
        if name != "." and not path.is_symlink() and (path / ".git").exists():
            found |= {f"{name}/{inner}": is_tracked for inner, is_tracked in listed(path).items()}
        else:
            found[name] = status != "?"
    return found

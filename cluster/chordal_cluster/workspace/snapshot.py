"""Takes a user's folder into a job, leaving out what git ignores and what holds secrets."""

import os
from collections.abc import Iterator
from pathlib import Path

from chordal_cluster.secrets import credential_files
from chordal_cluster.workspace import git, tree
from chordal_cluster.workspace.tree import Snapshot
from chordal_schemas.errors import InputError


def take(folder: Path) -> Snapshot:
    if not folder.is_dir():
        raise InputError(f"The workspace {folder} is not a folder.")
    folder = folder.resolve()
    secret = {name: credential_files.in_path(name) for name in _listed(folder)}
    names = [name for name, found in secret.items() if not found]
    # A folder that git knows may since have become a link to somewhere else.
    parents = {os.path.dirname(name) for name in names}
    real = {each for each in parents if (folder / each).resolve() == folder / each}
    snapshot = tree.read(folder, (name for name in names if os.path.dirname(name) in real))
    snapshot.left_out = sorted(set(filter(None, secret.values())))
    return snapshot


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

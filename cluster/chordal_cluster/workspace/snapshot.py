"""Takes a user's folder into a job, leaving out what git ignores and what holds secrets."""

import os
from collections.abc import Iterator
from pathlib import Path

from chordal_cluster.workspace import git, tree
from chordal_cluster.workspace.tree import Snapshot
from chordal_schemas.errors import InputError

TEMPLATES = (".example", ".sample", ".template", ".dist")


def take(folder: Path) -> Snapshot:
    if not folder.is_dir():
        raise InputError(f"The workspace {folder} is not a folder.")
    folder = folder.resolve()
    names = [name for name in _listed(folder) if not any(map(_is_env, name.split("/")))]
    # A folder that git knows may since have become a link to somewhere else.
    parents = {os.path.dirname(name) for name in names}
    real = {each for each in parents if (folder / each).resolve() == folder / each}
    return tree.read(folder, (name for name in names if os.path.dirname(name) in real))


def _is_env(name: str) -> bool:
    secret = name == ".envrc" or name.startswith(".env.") or name.endswith(".env")
    return secret and not name.endswith(TEMPLATES)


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

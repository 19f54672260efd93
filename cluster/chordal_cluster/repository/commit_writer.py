"""Turns changes to files into git commits. Git converts each file as `git add` would."""

import dataclasses
import itertools
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from chordal_cluster import folders
from chordal_cluster.repository.base import Base
from chordal_cluster.repository.commits import Commit
from chordal_cluster.workspace import git, on_disk, tree
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.git import Git
from chordal_cluster.workspace.tree import Changes, Tree

UNCOMMITTED = (
    "Uncommitted changes from before the job\n\n"
    "These were in the working tree when the job was submitted.\n"
)
DOMAIN = "chordal.invalid"
CHORDAL = "Chordal", f"chordal@{DOMAIN}"
USER = "The user", f"user@{DOMAIN}"


def identity(role: str, name: str, email: str) -> dict[str, str]:
    """Git's variables for the AUTHOR or the COMMITTER."""
    return {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email}


def dated(seconds: int) -> dict[str, str]:
    return {f"GIT_{role}_DATE": f"@{seconds} +0000" for role in ("AUTHOR", "COMMITTER")}


def author_of(worker: str) -> tuple[str, str]:
    """Whatever an agent has told git, it cannot sign as the user."""
    return (f"{worker} (Chordal)", f"{worker}@{DOMAIN}") if worker else CHORDAL


class CommitWriter:
    """It has an index and a work tree of its own in `scratch`, and moves no reference."""

    def __init__(
        self, repository: Git, cache: BlobCache, scratch: Path, head: str | None, prefix: str = ""
    ) -> None:
        self._git = repository.with_work_tree(scratch)
        self._cache, self._prefix, self.head = cache, prefix, head
        self._git("read-tree", head or "--empty")
        self._tree = head and self._git.text("rev-parse", f"{head}^{{tree}}")
        self._seconds = itertools.count(10**9)
        self._left_out: set[str] = set()
        self._above_left_out: set[str] = set()
        self.skipped: set[str] = set()
        """The changes that would have touched what the job was not given."""

    def leave_out(self, paths: Iterable[str]) -> None:
        """No commit changes them."""
        self._left_out.update(paths)

    def start_from(self, base: Base, files: Tree, signed: dict[str, str]) -> bool:
        """Commits the user's own changes to the base commit. False if there are none."""
        tracked = self._git.fields("ls-files", "-z")
        within = (p.removeprefix(self._prefix) for p in tracked if p.startswith(self._prefix))
        in_place = {*within, *base.nested} - files.keys() - {*base.uncommitted}
        self.leave_out(in_place)
        self._above_left_out = tree.folders(in_place)
        changes = {path: (files.get(path), files.get(path)) for path in base.uncommitted}
        return bool(changes) and self.write(changes, UNCOMMITTED, signed)

    def commit(self, commit: Commit, message: str, signed: dict[str, str]) -> bool:
        """False if git sees no change in it. An agent's empty commit is kept."""
        changes = {p: pair for p, pair in commit.changes.items() if not self._is_left_out(p)}
        self.skipped |= commit.changes.keys() - changes.keys()
        return self.write(changes, message, signed, may_be_empty=not commit.changes)

    def _is_left_out(self, path: str) -> bool:
        inside = not self._left_out.isdisjoint([path, *tree.folders([path])])
        return inside or path in self._above_left_out

    def write(
        self, changes: Changes, message: str, signed: dict[str, str], may_be_empty: bool = False
    ) -> bool:
        new = {path: file for path, (_, file) in changes.items() if file}
        self._update(changes.keys() - new.keys(), "--force-remove")
        work_tree = self._git.folder
        # Git would not read a file that has the size and the second of its last version.
        on_disk.write(work_tree / self._prefix, new, self._cache, next(self._seconds) * 10**9)
        self._update(new, "--add", "--replace")
        # Where the user's disk has no modes, git would not look at them.
        for mode, flag in ((tree.EXECUTABLE, "+x"), (tree.PLAIN, "-x")):
            self._update(_becoming(changes, mode), f"--chmod={flag}")
        folders.remove(work_tree)
        work_tree.mkdir()
        before, self._tree = self._tree, self._git.text("write-tree", "--missing-ok")
        if before == self._tree and not may_be_empty:
            return False
        signer = dataclasses.replace(self._git, variables={**self._git.variables, **signed})
        words = ["-c", "i18n.commitEncoding=UTF-8", "commit-tree", "--no-gpg-sign", self._tree]
        words += ["-p", self.head] if self.head else []
        self.head = signer.text(*words, stdin=os.fsencode(message.replace("\0", "")))
        return True

    def _update(self, paths: Collection[str], *how: str) -> None:
        if paths:
            named = git.joined(self._prefix + path for path in sorted(paths))
            self._git("update-index", *how, "-z", "--stdin", stdin=named)


def _becoming(changes: Changes, mode: str) -> list[str]:
    pairs: Iterable[tuple[str, str, str]] = (
        (path, old.mode if old else tree.PLAIN, new.mode)
        for path, (old, new) in changes.items()
        if new
    )
    return [path for path, old, new in pairs if old != new == mode]

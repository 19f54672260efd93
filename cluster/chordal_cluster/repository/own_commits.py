"""Reads the commits that an agent has made.

Its repository's config and hooks could run anything, so our git gets only its objects and refs.
"""

import dataclasses
import functools
import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from chordal_cluster import secrets
from chordal_cluster.repository.commits import Commit
from chordal_cluster.repository.read_only_part import ReadOnlyPart
from chordal_cluster.secrets import in_files
from chordal_cluster.workspace import file_selection, git, on_disk, tree
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.git import Git
from chordal_cluster.workspace.tree import Changes, File, Tree
from chordal_cluster.workspace.working_copy import DEBRIS, MOST_NAMED
from chordal_schemas.errors import SetupError
from chordal_schemas.text import excerpt, valid_text

MOST_COMMITS = 200
LONGEST_MESSAGE = 20_000
DATA = re.compile(r"HEAD|packed-refs|refs/.+|objects/(pack/[^/]+\.(pack|idx)|\w\w/\w+)")
MODES = (tree.PLAIN, tree.EXECUTABLE, tree.LINK)


@dataclass(frozen=True)
class OwnCommits:
    commits: list[Commit] = field(default_factory=list)
    """Those that lead to HEAD, oldest first."""
    other_branches: list[str] = field(default_factory=list)
    """Those with commits that do not."""
    is_behind: bool = False
    """HEAD lacks some of the commits that it started with, and has no new one."""
    error: str = ""
    """Why they cannot be read."""


class CommitReader:
    def __init__(self, given: ReadOnlyPart, cache: BlobCache, subtask: str, worker: str) -> None:
        self._given, self._cache = given, cache
        self._new = functools.partial(Commit, subtask=subtask, worker=worker)
        self._trees = dict(given.trees)
        self._read: dict[str, Commit] = {}

    def read(self, saved: Tree) -> OwnCommits:
        """`saved` are the files of the agent's .git."""
        with tempfile.TemporaryDirectory(dir=self._cache.scratch) as scratch:
            own = git.like(self._given.folder, Path(scratch, "git"))
            git.borrow(own.folder, self._given.folder / "objects")
            data = {name: file for name, file in saved.items() if DATA.fullmatch(name)}
            (own.folder / "HEAD").unlink()
            on_disk.link(own.folder, data, self._cache)
            try:
                return self._commits(own.with_work_tree(Path(scratch)))
            except SetupError as error:
                return OwnCommits(error=str(error).partition(": ")[2])

    def _commits(self, own: Git) -> OwnCommits:
        given = self._given
        log = ["log", "-z", "--topo-order", "--reverse", f"--max-count={MOST_COMMITS}"]
        made = []
        for entry in own.fields(*log, "--format=%H %P%n%at%n%B", "HEAD", f"^{given.head}", "--"):
            graph, date, message = entry.split("\n", 2)
            name, *parents = graph.split()
            if name not in self._read:
                text = excerpt(secrets.hide(valid_text(message)), LONGEST_MESSAGE)
                when = int(date) if re.fullmatch(r"\d{1,10}", date) else 0
                changes = self._changes(own, name, parents[:1])
                self._read[name] = self._new(name, changes, message=text, date=when)
            if self._read[name].changes or len(parents) < 2:
                made.append(self._read[name])
        lost = own.text("rev-list", given.head, "^HEAD", "--").split()
        if made:
            replaced = [key for key, name in given.ids.items() if name in lost]
            made[0] = dataclasses.replace(made[0], replaces=replaced)
        unmerged = ["--no-merged=HEAD", f"--no-merged={given.head}", "--format=%(refname:lstrip=2)"]
        others = own.text("for-each-ref", f"--count={MOST_NAMED}", *unmerged, "refs/heads").split()
        return OwnCommits(
            made, [secrets.hide(valid_text(b)) for b in others], bool(lost) and not made
        )

    def _changes(self, own: Git, commit: str, parent: list[str]) -> Changes:
        """A parent from the history counts as the submitted files, so none of those is claimed."""
        before = self._trees.get("".join(parent), self._given.series.root)
        words = own.fields("diff-tree", "-r", "-z", "--root", "--no-commit-id", *parent, commit)
        entries = {
            path: about.split()
            for about, path in zip(words[::2], words[1::2], strict=True)
            if not any(part in DEBRIS or tree.is_forbidden(part) for part in path.split("/"))
        }
        new = {
            path: (mode, blob) for path, (_, mode, _, blob, _) in entries.items() if mode in MODES
        }
        files = self._files(own, commit, new, before) if new else {}
        changes = {
            p: (before.get(p), files.get(p)) for p in entries if before.get(p) != files.get(p)
        }
        self._trees[commit] = tree.patched(before, changes)
        return changes

    def _files(self, own: Git, commit: str, new: dict[str, tuple[str, str]], before: Tree) -> Tree:
        """As a checkout writes them, less the secrets and links that no subtask may hand back."""
        asked = git.lines(blob for _, blob in new.values())
        sizes = own.text("cat-file", "--batch-check=%(objectsize)", stdin=asked).split("\n")
        tree.check_size({p: int(n) for p, n in zip(new, sizes, strict=True) if n.isdigit()})
        own("read-tree", commit)
        how = ["-c", "core.symlinks=false", "checkout-index", "--force", "-z", "--stdin"]
        own(*how, stdin=git.joined(new))
        files = {}
        for path, (mode, _) in new.items():
            content = tree.read_file(own.folder, path)
            (own.folder / path).unlink()  # A .gitattributes must not count for the next commit.
            if mode != tree.LINK:
                content = in_files.hide_in_file(content, functools.partial(self._old, before, path))
            elif not content or file_selection.target_of(path, content).split(os.sep)[0] in (
                "",
                "..",
            ):
                continue
            files[path] = File(mode, self._cache.put(content))
        return files

    def _old(self, files: Tree, path: str) -> bytes:
        return self._cache.read(files[path].blob) if path in files else b""

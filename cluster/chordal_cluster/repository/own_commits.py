"""Reads the commits that an agent has made.

Its repository's config and hooks could run anything, so our git gets only its objects and refs.
"""

import dataclasses
import functools
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from chordal_cluster import secrets
from chordal_cluster.repository.commits import ORIGINAL_ID, Commit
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
DATA = re.compile(
    r"HEAD|packed-refs|refs/.+|sharedindex\.\w+|objects/(pack/[^/]+\.(pack|idx)|\w\w/\w+)"
)
UNFINISHED = {"rebase-merge": "rebase", "rebase-apply": "rebase", "MERGE_HEAD": "merge"}
UNFINISHED |= {"CHERRY_PICK_HEAD": "cherry-pick"}
COMMIT_ID = re.compile(r"\b[0-9a-f]{7,64}\b")
OWN_TRAILER = re.compile(rf"(?m)^({ORIGINAL_ID}|Chordal-\w+): .*\n?")
MODES = (tree.PLAIN, tree.EXECUTABLE, tree.LINK)


@dataclass(frozen=True)
class OwnCommits:
    commits: list[Commit] = field(default_factory=list)
    """Those that lead to HEAD, oldest first."""
    other_branches: list[str] = field(default_factory=list)
    """Those with commits that do not."""
    has_stash: bool = False
    started_at: str = ""
    lacking: Changes = field(default_factory=dict)
    """From that commit to the last before it that HEAD still builds on."""
    rewrites_user: bool = False
    """Its commits stand in for some of the user's, which will stay all the same."""
    untracked: list[str] = field(default_factory=list)
    """What it has taken out of the index, whether or not the file is still there."""
    unmerged: list[str] = field(default_factory=list)
    unfinished: str = ""
    """The operation that git is in the middle of."""
    error: str = ""
    """Why they cannot be read."""


class CommitReader:
    def __init__(self, given: ReadOnlyPart, cache: BlobCache, subtask: str, worker: str) -> None:
        self._given, self._cache = given, cache
        self._new = functools.partial(Commit, subtask=subtask, worker=worker)
        self._trees = dict(given.trees)
        self._read: dict[tuple[str, ...], Commit | None] = {}
        self._lacking: dict[str | None, Changes] = {None: {}, given.head: {}}

    def read(self, saved: Tree) -> OwnCommits:
        """`saved` are the files of the agent's .git."""
        with tempfile.TemporaryDirectory(dir=self._cache.scratch) as scratch:
            own = git.like(self._given.folder, Path(scratch, "git"))
            git.borrow(own.folder, self._given.folder / "objects")
            data = {name: file for name, file in saved.items() if DATA.fullmatch(name)}
            (own.folder / "HEAD").unlink()
            on_disk.link(own.folder, data, self._cache)
            try:
                found = self._state(own.with_work_tree(Path(scratch)))
                if "index" in saved:
                    index = {"GIT_INDEX_FILE": str(self._cache.path(saved["index"].blob))}
                    found = _with_index(found, dataclasses.replace(own, variables=index))
            except SetupError as error:
                return OwnCommits(error=str(error).partition(": ")[2])
        tops = {name.partition("/")[0] for name in saved}
        unfinished = next((UNFINISHED[name] for name in UNFINISHED if name in tops), "")
        return dataclasses.replace(found, unfinished=unfinished)

    def _state(self, own: Git) -> OwnCommits:
        start, submitted = self._given.head, self._given.submitted
        made, trees = self._commits(own)
        lost = set(own.text("rev-list", start, "^HEAD", "--").split())
        if made:
            replaced = [key for key, name in self._given.ids.items() if name in lost]
            made[0] = dataclasses.replace(made[0], replaces=replaced)
        if (fork := own.ask("merge-base", "HEAD", start)) not in self._lacking:
            self._lacking[fork] = self._changes(own, [start], str(fork), self._trees[start])
        how = ("--no-merged=HEAD", f"--no-merged={start}", "--format=%(tree) %(refname:lstrip=2)")
        others = own.text("for-each-ref", f"--count={MOST_NAMED}", *how, "refs/heads").split("\n")
        # One that was squashed has the files of a commit that is kept.
        left = [
            name for top, _, name in (e.partition(" ") for e in others if e) if top not in trees
        ]
        has_stash = own.ask("rev-parse", "--verify", "refs/stash") is not None
        named, rewrites = [_shown(name) for name in left], bool(trees) and submitted in lost
        return OwnCommits(made, named, has_stash, start, self._lacking[fork], rewrites)

    def _commits(self, own: Git) -> tuple[list[Commit], set[str]]:
        """With their trees. Of too many, the first takes in all that came before it."""
        start, made, trees = self._given.head, list[Commit](), set[str]()
        log = ["log", "-z", "--topo-order", "--reverse", f"--max-count={MOST_COMMITS}"]
        entries = own.fields(*log, "--format=%T %H %P%n%at%n%B", "HEAD", f"^{start}", "--")
        for entry in entries:
            graph, date, message = entry.split("\n", 2)
            top, name, *parents = graph.split()
            trees.add(top)
            first = [start] if entry is entries[0] and len(entries) == MOST_COMMITS else parents[:1]
            if (key := (name, *first)) not in self._read:
                # The history counts as the submitted files, so that none of those is claimed.
                before = self._trees.get("".join(first), self._given.series.root)
                changes = self._changes(own, first, name, before)
                self._trees[name] = tree.patched(before, changes)
                when = int(date) if re.fullmatch(r"\d{1,10}", date) else 0
                text = COMMIT_ID.sub(functools.partial(self._users_id, own), _shown(message))
                # One that is only the user's own work once more has nothing of the agent's.
                is_kept = changes or (
                    len(parents) == 1 and own.ask("diff-tree", "--quiet", *parents, name) == ""
                )
                commit = self._new(name, changes, message=OWN_TRAILER.sub("", text), date=when)
                self._read[key] = commit if is_kept else None
            made += filter(None, [self._read[key]])
        return made, trees

    def _users_id(self, own: Git, found: re.Match[str]) -> str:
        """`git revert` names a commit."""
        if not ((history := self._given.series.base.history) and history.has_other_ids):
            return found[0]
        trailer = f"--format=%(trailers:key={ORIGINAL_ID},valueonly)"
        said = (own.ask("log", "-1", trailer, found[0], "--") or "").split()
        return said[-1][: len(found[0])] if said else found[0]

    def _changes(self, own: Git, parent: list[str], commit: str, before: Tree) -> Changes:
        words = own.fields("diff-tree", "-r", "-z", "--root", "--no-commit-id", *parent, commit)
        entries = {
            path: (mode, blob)
            for about, path in zip(words[::2], words[1::2], strict=True)
            for _, mode, _, blob, _ in [about.split()]
            if not any(map(tree.is_forbidden, parts := path.split("/")))
            and (path in before or DEBRIS.isdisjoint(parts))
        }
        new = {path: entry for path, entry in entries.items() if entry[0] in MODES}
        files = self._files(own, commit, new, before) if new else {}
        return tree.diff({path: before[path] for path in entries if path in before}, files)

    def _files(self, own: Git, commit: str, new: dict[str, tuple[str, str]], before: Tree) -> Tree:
        """As a checkout writes them, less the secrets and links that no subtask may hand back."""
        tree.check_size(own.sizes({path: blob for path, (_, blob) in new.items()}))
        own("read-tree", commit)
        how = ["-c", "core.symlinks=false", "checkout-index", "--force", "-z", "--stdin"]
        own(*how, stdin=git.joined(new))
        files = {}
        for path, (mode, _) in new.items():
            content = tree.read_file(own.folder, path)
            (own.folder / path).unlink()  # A .gitattributes must not count for the next commit.
            if mode != tree.LINK:
                content = in_files.hide_in_file(content, functools.partial(self._old, before, path))
            elif not content or _leads_outside(path, content):
                continue
            files[path] = File(mode, self._cache.put(content))
        return files

    def _old(self, files: Tree, path: str) -> bytes:
        return self._cache.read(files[path].blob) if path in files else b""


def _with_index(found: OwnCommits, own: Git) -> OwnCommits:
    listed = (each.partition("\t") for each in own.fields("ls-files", "--stage", "-z"))
    stages = {path: about[-1] for about, _, path in listed}
    deleted = {p for each in found.commits for p, (_, new) in each.changes.items() if not new}
    committed = own.fields("ls-tree", "-r", "-z", "--name-only", "HEAD")
    untracked = sorted(deleted.union(committed) - stages.keys())
    unmerged = [path for path, stage in stages.items() if stage != "0"]
    return dataclasses.replace(found, untracked=untracked, unmerged=unmerged)


def _shown(message: str) -> str:
    return excerpt(secrets.hide(valid_text(message)), LONGEST_MESSAGE)


def _leads_outside(link: str, target: bytes) -> bool:
    return file_selection.target_of(link, target).partition("/")[0] in ("", "..")

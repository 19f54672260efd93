"""Finds the repository around a folder, and reads a commit of it."""

import contextlib
import functools
import os
import re
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from chordal_cluster import folders
from chordal_cluster.repository.commits import JOB
from chordal_cluster.secrets import credential_files
from chordal_cluster.workspace import git, snapshot, tree
from chordal_cluster.workspace.git import Git
from chordal_cluster.workspace.tree import Snapshot
from chordal_schemas.errors import InputError
from chordal_schemas.text import clip

SUBMODULE = "160000"
RECENT_COMMITS = 1000


class Entry(NamedTuple):
    mode: str
    id: str


@dataclass(frozen=True)
class UserRepository:
    here: Git
    """It runs in the folder, which need not be the top of the work tree."""
    prefix: str
    object_format: str

    @functools.cached_property
    def itself(self) -> Git:
        """It runs anywhere."""
        folder = self.here.text("rev-parse", "--absolute-git-dir")
        return Git(self.here.folder, [f"--git-dir={folder}"], personal=True)

    def path(self, name: str) -> Path:
        return self.here.folder / self.here.text("rev-parse", "--git-path", name)

    def commit(self, ref: str) -> str | None:
        words = ("rev-parse", "--quiet", "--verify", "--end-of-options")
        # In two steps, since a suffix would be part of the text in `:/text`.
        found = None if "\0" in ref else self.here.ask(*words, ref)
        is_one = found and found.isalnum()
        return self.here.ask(*words, f"{found}^{{commit}}") if is_one else None

    def entries(self, commit: str) -> dict[str, Entry]:
        """The commit's files and submodules in the folder."""
        found = (each.split("\t", 1) for each in self.here.fields("ls-tree", "-r", "-z", commit))
        return {path: Entry(*about.split()[::2]) for about, path in found}

    def jobs_in(self, commit: str) -> list[str]:
        """`git merge --squash` indents the messages that it joins."""
        how = ("--no-show-signature", "--encoding=UTF-8", "--format=%B", f"-{RECENT_COMMITS}")
        messages = self.here.ask("log", *how, commit, "--") or ""
        return sorted(set(re.findall(rf"(?m)^ *{JOB}: (\w+)$", messages)))

    def as_checked_out(self, contents: Mapping[str, Callable[[], bytes]]) -> dict[str, bytes]:
        """By path, for those that are what a filter stores, such as the pointer of an LFS file."""
        words = self.here.fields(
            "check-attr", "-z", "--stdin", "filter", stdin=git.joined(contents)
        )
        found: dict[str, bytes] = {}
        for path, value in zip(words[::3], words[2::3], strict=True):
            if value not in ("unspecified", "unset"):
                stored = git.blob_id(contents[path](), self.object_format)
                done = self.here.run("cat-file", "--filters", f"--path={self.prefix}{path}", stored)
                found |= {} if done.returncode else {path: done.stdout}
        return found

    def ignored_from_outside(self, paths: Iterable[str]) -> set[str]:
        """Those of the folder's that a rule ignores which is in no .gitignore of the folder."""
        named = git.joined(f"./{path}" for path in paths)
        done = self.here.run(
            "check-ignore", "--no-index", "--verbose", "-z", "--stdin", stdin=named
        )
        words = os.fsdecode(done.stdout).split("\0")
        return {
            path.removeprefix("./")
            for source, rule, path in zip(words[::4], words[2::4], words[3::4], strict=False)
            if not rule.startswith("!")
            and not re.fullmatch(rf"{re.escape(self.prefix)}([^/]+/)*\.gitignore", source)
        }

    def changed(self) -> set[str]:
        """The tracked paths of the folder that `git status` lists."""
        how = ("--porcelain", "-z", "--no-renames", "-uno", "--ignore-submodules=dirty")
        found = self.here.fields("status", *how, "--", ".")
        return {each[3:].removeprefix(self.prefix) for each in found}


def around(folder: Path) -> UserRepository | None:
    """Raises `InputError` if git refuses it, since it is another user's."""
    here = Git(folder, personal=True)
    done = here.run("rev-parse", "--is-inside-work-tree", "--show-object-format", "--show-prefix")
    if b"safe.directory" in done.stderr:
        raise InputError(f"Git says: {clip(done.stderr.decode(errors='replace'), 1000)}")
    if not (said := os.fsdecode(done.stdout).removesuffix("\n")).startswith("true\n"):
        return None
    _, object_format, prefix = said.split("\n", 2)
    return UserRepository(here, prefix, object_format)


def commit_named(folder: Path, ref: str) -> tuple[UserRepository, str]:
    if (repository := around(folder)) is None:
        raise InputError(f"A ref needs a git repository, and {folder} is in none.")
    if not (commit := repository.commit(ref)):
        raise InputError(f'The repository of {folder} has no commit "{clip(ref, 100)}".')
    if repository.prefix and not repository.entries(commit):
        raise InputError(f'"{clip(ref, 100)}" has no folder {repository.prefix}.')
    return repository, commit


def checked_out(repository: UserRepository, commit: str, has_store: bool) -> tuple[Snapshot, Path]:
    """The commit's files as the user's git writes them, in a folder that goes when they do."""
    with contextlib.ExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(prefix="chordal-")).resolve()
        stack.callback(folders.remove, scratch)
        folder = scratch / "files"
        files = snapshot.of(folder, _check_out(repository, commit, folder, has_store), has_store)
        weakref.finalize(files, stack.pop_all().close)
    return files, folder


def _check_out(repository: UserRepository, commit: str, folder: Path, has_store: bool) -> list[str]:
    """With the submodules that the user's clone has."""
    here, entries, prefix = repository.here, repository.entries(commit), repository.prefix
    names = [path for path, entry in entries.items() if entry.mode != SUBMODULE]
    taken = [name for name in names if not credential_files.in_path(name)]
    tree.check_size(here.sizes({name: entries[name].id for name in taken}), has_store)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        own = repository.itself.with_work_tree(Path(scratch))
        own("read-tree", commit)
        own("checkout-index", "-z", "--stdin", stdin=git.joined(prefix + name for name in taken))
        (own.folder / prefix).mkdir(parents=True, exist_ok=True)
        (own.folder / prefix).rename(folder)
    for path, entry in entries.items():
        is_there = entry.mode == SUBMODULE and (here.folder / path / ".git").exists()
        if is_there and (inner := around(here.folder / path)):
            if not inner.commit(entry.id):
                text = (
                    f"The submodule {path} lacks the commit {entry.id[:12]}, which that ref names."
                )
                raise InputError(f"{text} Fetch it there.")
            names += (
                f"{path}/{name}" for name in _check_out(inner, entry.id, folder / path, has_store)
            )
    return names

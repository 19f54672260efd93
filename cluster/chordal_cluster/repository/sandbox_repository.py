"""The git repository that commands have. Our own git never runs in it once it is made."""

import contextlib
import shutil
import stat
from collections.abc import Collection, Iterable
from pathlib import Path

from chordal_cluster import event_loops, folders
from chordal_cluster.repository.base import Base
from chordal_cluster.repository.commit_writer import author_of
from chordal_cluster.repository.own_commits import CommitReader, OwnCommits
from chordal_cluster.repository.read_only_part import ReadOnlyPart
from chordal_cluster.repository.series import Series
from chordal_cluster.workspace import git, on_disk, tree
from chordal_cluster.workspace.blob_cache import BlobCache, JobBlobs
from chordal_cluster.workspace.tree import File, Tree
from chordal_cluster.workspace.working_copy import DEBRIS, WorkingCopy
from chordal_schemas.errors import SetupError
from chordal_schemas.size_limits import MB

FEW_FILES = 300
MANY_FILES, MANY_BYTES = 10_000, 100 * MB
MOST_COMMITS = 100
"""Of a series. Each takes a few runs of git."""
STARTED_AT = "chordal-start"
"""In what is saved, the commit that the agent's own build on."""


def is_needed(
    base: Base, command: str, is_check: bool, files: Tree, are_fetched: bool, cache: BlobCache
) -> bool:
    """It takes time to make, so unless that is short, only for a command that names git."""
    if not shutil.which("git"):
        return False
    if "git" in command:
        return True
    if base.history and are_fetched and len(files) <= MANY_FILES:
        return sum(cache.sizes[file.blob] for file in files.values()) <= MANY_BYTES
    return not is_check and len(files) <= FEW_FILES


def unless_needed_by(command: str) -> contextlib.suppress:
    """Git may refuse a file that breaks its .gitattributes. Other commands must still run."""
    return contextlib.suppress(*[SetupError] * ("git" not in command))


async def make(
    blobs: JobBlobs,
    copy: WorkingCopy,
    series: Series,
    present: Collection[str],
    lent: Iterable[str],
    subtask: str = "",
    worker: str = "",
) -> "Repository":
    """Files that are not `present` in the copy do not count as deleted. `lent` are never added."""
    history = series.base.history
    await blobs.fetch(
        [*(f.blob for f in series.root.values()), *(history.packs.values() if history else ())]
    )

    def build() -> Repository:
        folders.remove(copy.git_folder)
        given = ReadOnlyPart(copy.git_folder / "given", blobs.cache, series.at_most(MOST_COMMITS))
        reader = CommitReader(given, blobs.cache, subtask, worker)
        made = Repository(copy.git_folder / "own", blobs.cache, given, reader)
        made.create(present, [*lent, *series.base.nested], worker)
        return made

    return await event_loops.in_thread(build)


class Repository:
    def __init__(
        self, folder: Path, cache: BlobCache, given: ReadOnlyPart, reader: CommitReader
    ) -> None:
        self.folder, self._cache, self._given, self._reader = folder, cache, given, reader
        self.objects = given.folder / "objects"
        """It borrows these, which a command can only read."""
        self._start = File(tree.PLAIN, cache.put(given.head.encode()))
        self.saved: Tree = {}
        self.own = OwnCommits()
        """As of `saved`."""

    def create(self, present: Collection[str], excluded: Iterable[str], worker: str) -> None:
        given, folder = self._given, self.folder
        own = git.like(given.folder, folder)
        git.borrow(folder, self.objects)
        if (tags := given.folder / "packed-refs").exists():
            shutil.copyfile(tags, folder / tags.name)
        refs = {"heads/main": given.head, "base": given.base}
        refs |= {"submitted": given.submitted} if given.series.base.uncommitted else {}
        for name, commit in refs.items():
            (folder / "refs" / name).write_text(f"{commit}\n")
        own("read-tree", "HEAD")
        if absent := [path for path in own.fields("ls-files", "-z") if path not in present]:
            own(
                "--work-tree=.",
                "update-index",
                "--skip-worktree",
                "-z",
                "--stdin",
                stdin=git.joined(absent),
            )
        name, email = author_of(worker)
        with (folder / "config").open("a") as config:
            config.write(f"[core]\nbare = false\n[user]\nname = {name}\nemail = {email}\n")
        exact = map(git.pattern_for, excluded)
        patterns = "\n".join([*sorted(DEBRIS), ".venv", "node_modules", *exact, ""])
        (folder / "info/exclude").write_text(patterns, errors="surrogateescape")
        self.saved = self._read(filter(_is_reference, self._listed()))

    def restore(self, saved: Tree) -> None:
        """To what an earlier `scan` gave, unless the subtask now starts from other commits."""
        if saved.get(STARTED_AT) == self._start:
            folders.remove(self.folder)
            for name in ("objects", "refs"):
                (self.folder / name).mkdir(parents=True)
            on_disk.write(self.folder, saved, self._cache)
            self.saved, self.own = saved, self._reader.read(saved)

    def scan(self) -> tuple[Tree, OwnCommits] | None:
        """All that git has written, if a reference has moved. A stash or a branch holds work."""
        sizes = self._listed()
        tree.check_size(sizes)
        before = {name: file for name, file in self.saved.items() if _is_reference(name)}
        if self._read(filter(_is_reference, sizes)) == before:
            return None
        found = self._read(sizes) | {STARTED_AT: self._start}
        return found, self._reader.read(found)

    def _read(self, names: Iterable[str]) -> Tree:
        put = self._cache.put
        return {name: File(tree.PLAIN, put(tree.read_file(self.folder, name))) for name in names}

    def _listed(self) -> dict[str, int]:
        """Where the borrowed objects are differs from one copy to the next."""
        found = (each for each in on_disk.walk(self.folder) if each[0] != git.ALTERNATES)
        return {name: each.st_size for name, each in found if stat.S_ISREG(each.st_mode)}


def _is_reference(name: str) -> bool:
    return name.startswith(("HEAD", "packed-refs", "refs/", "logs/"))

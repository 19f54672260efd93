"""The git repository that commands have. Once one has run, we never write or run git in it."""

import contextlib
import shutil
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from chordal_cluster import event_loops, folders
from chordal_cluster.objects import blob_id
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
OBJECTS = "git-objects"
"""It is beside the workspace in the sandbox and on the disk, so one path leads there in both."""
BORROWED = Path("../../..", OBJECTS)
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
        (copy.git_folder / OBJECTS).symlink_to(given.folder / "objects")
        made = Repository(copy.git_folder / "workspace/.git", blobs.cache, given, reader)
        made.create(present, [*lent, *series.base.nested], worker)
        return made

    return await event_loops.in_thread(build)


@dataclass(frozen=True)
class ScannedRepository:
    stamps: dict[str, on_disk.Stamp]
    staged: str
    """A digest of what the index lists. The file also changes when git only looks."""
    files: Tree
    own: OwnCommits


class Repository:
    def __init__(
        self, folder: Path, cache: BlobCache, given: ReadOnlyPart, reader: CommitReader
    ) -> None:
        self.folder, self._cache, self._given, self._reader = folder, cache, given, reader
        self.objects = given.folder / "objects"
        """It borrows these, which a command can only read."""
        self._start = File(tree.PLAIN, cache.put(given.head.encode()))
        self.saved = ScannedRepository({}, "", {}, OwnCommits())

    def create(self, present: Collection[str], excluded: Iterable[str], worker: str) -> None:
        given, folder = self._given, self.folder
        own = git.like(given.folder, folder)
        git.borrow(folder, BORROWED)
        if (tags := given.folder / "packed-refs").exists():
            shutil.copyfile(tags, folder / tags.name)
        refs = {"heads/main": given.head, "base": given.base}
        refs |= {"submitted": given.submitted} if given.series.base.uncommitted else {}
        for name, commit in refs.items():
            (folder / "refs" / name).write_text(f"{commit}\n")
        own("read-tree", "HEAD")
        relinked = given.series.base.history.relinked if given.series.base.history else ()
        tracked = own.fields("ls-files", "-z")
        if absent := [path for path in tracked if path not in present or path in relinked]:
            how = ("--work-tree=.", "update-index", "--skip-worktree", "-z", "--stdin")
            own(*how, stdin=git.joined(absent))
        name, email = author_of(worker)
        with (folder / "config").open("a") as config:
            config.write(f"[core]\nbare = false\n[user]\nname = {name}\nemail = {email}\n")
        exact = map(git.pattern_for, excluded)
        patterns = "\n".join([*sorted(DEBRIS), ".venv", "node_modules", *exact, ""])
        (folder / "info/exclude").write_text(patterns, errors="surrogateescape")
        self.saved = ScannedRepository(self._stamps(), self._staged(), {}, OwnCommits())

    def restore(self, files: Tree) -> None:
        """To what an earlier `scan` gave, unless the subtask now starts from other commits."""
        if files.get(STARTED_AT) == self._start:
            folders.remove(self.folder)
            for name in ("objects", "refs"):
                (self.folder / name).mkdir(parents=True)
            on_disk.write(self.folder, files, self._cache)
            own = self._reader.read(files)
            self.saved = ScannedRepository(self._stamps(), self._staged(), files, own)

    def scan(self) -> ScannedRepository | None:
        """Null if git has done nothing since `saved`."""
        saved, stamps = self.saved, self._stamps()
        changed = {name for name, _ in stamps.items() ^ saved.stamps.items()}
        staged = self._staged() if "index" in changed else saved.staged
        if changed <= {"index"} and staged == saved.staged:
            self.saved = replace(saved, stamps=stamps)
            return None
        tree.check_size({name: stamp[0] for name, stamp in stamps.items()})
        files = {name: file for name, file in saved.files.items() if name not in changed}
        for name in stamps.keys() - files.keys():
            files[name] = File(tree.PLAIN, self._cache.put(tree.read_file(self.folder, name)))
        files[STARTED_AT] = self._start
        return ScannedRepository(stamps, staged, files, self._reader.read(files))

    def _stamps(self) -> dict[str, on_disk.Stamp]:
        found = on_disk.walk(self.folder)
        return {name: on_disk.stamp(each) for name, each in found if stat.S_ISREG(each.st_mode)}

    def _staged(self) -> str:
        if (index := self.folder / "index").is_symlink() or not index.is_file():
            return ""
        reader = replace(self._given.git, variables={"GIT_INDEX_FILE": str(index)})
        return blob_id(reader.run("ls-files", "--stage", "-t", "-z").stdout)

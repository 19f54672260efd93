"""The part of a sandbox's repository that Chordal makes: the history, and the series up to now.

It is the same on every machine, down to the ids, so an agent's own objects fit it after a crash.
"""

import json
import tempfile
from pathlib import Path

from chordal_cluster import fingerprint
from chordal_cluster.repository import base
from chordal_cluster.repository.base import History
from chordal_cluster.repository.commit_writer import (
    CHORDAL,
    USER,
    CommitWriter,
    author_of,
    dated,
    identity,
)
from chordal_cluster.repository.commits import Commit
from chordal_cluster.repository.series import Series
from chordal_cluster.store.pages import batches
from chordal_cluster.workspace import git, on_disk, tree
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.tree import Changes, File, Tree
from chordal_schemas.size_limits import MB

SETTINGS = "[core]\neditor = true\n[gc]\nauto = 0\n[log]\ninitialDecorationSet = all"
PACK_BYTES = 64 * MB
FIRST = "The files that the job was given\n"
# Stands in for LFS and the like. It knows each unchanged file, and passes any other through.
FILTER = (
    'f=$(mktemp) && cat >"$f" && if to=$(git config "converted.$(git hash-object --no-filters '
    '"$f").{}"); then git cat-file blob "$to"; else cat "$f"; fi && rm "$f"'
)


class ReadOnlyPart:
    def __init__(self, folder: Path, cache: BlobCache, series: Series) -> None:
        self.folder, self.series, self._cache = folder, series, cache
        history = self._history = series.base.history
        self.git = git.create(folder, history.object_format if history else "sha1")
        self._configure()
        key = fingerprint.digest(series.root, history and vars(history))
        on_disk.link(folder, cache.derived(key, self._make_objects), cache)
        if history:
            self._add(history)
        self.base = (folder / "refs/base").read_text().strip()
        self.trees = {self.base: series.root}
        """By the id of each commit from the base on, the files that it stands for."""
        self.ids: dict[str, str] = {}
        """By the key of each commit of the series."""
        self.submitted = self.head = self.base
        if series.commits or (history and series.base.uncommitted):
            with tempfile.TemporaryDirectory(dir=cache.scratch) as scratch:
                self._write_series(CommitWriter(self.git, cache, Path(scratch), self.base))

    def _configure(self) -> None:
        lines, attributes = self._conversions(self._history) if self._history else ([], [])
        with (self.folder / "config").open("a") as config:
            config.writelines(f"{line}\n" for line in (SETTINGS, *lines))
        (self.folder / "info/attributes").write_text("".join(attributes))

    def _conversions(self, history: History) -> tuple[list[str], list[str]]:
        """The lines of config, and the attributes, under which the user's clean files are clean."""
        lines, attributes = [], []
        for name, value in history.settings.items():
            if name in base.SETTINGS:
                lines += ["[core]", f"{name.removeprefix('core.')} = {json.dumps(value)}"]
        for path, stored in history.stored_as.items():
            content = self._cache.read(self.series.root[path].blob)
            own = git.blob_id(content, history.object_format)
            if own == stored:
                how = "-text -filter"
            elif git.blob_id(content.replace(b"\r\n", b"\n"), history.object_format) == stored:
                how = "text eol=crlf -filter"
            else:
                how = "-text filter=chordal"
                lines += [f'[converted "{own}"]', f"clean = {json.dumps(stored)}"]
                lines += [f"[converted {json.dumps(stored)}]", f"smudge = {own}"]
            pattern = git.quoted(git.pattern_for(path))
            attributes.append(f"{pattern} {how} -ident !working-tree-encoding\n")
        for way in ("clean", "smudge") if attributes else ():
            for name in ("chordal", "lfs"):  # The second is for a file that is moved.
                lines += [f'[filter "{name}"]', f"{way} = {json.dumps(FILTER.format(way))}"]
        return lines, attributes

    def _make_objects(self) -> Tree:
        """The slow part, which a process does once for all the subtasks of a job."""
        with tempfile.TemporaryDirectory(dir=self._cache.scratch) as scratch:
            folder = Path(scratch, "git")
            own = git.like(self.folder, folder)
            contents = sorted({file.blob for file in self.series.root.values()})
            for batch in batches(contents, self._cache.read, PACK_BYTES):
                blobs = (b"blob\ndata %d\n%b\n" % (len(each), each) for each in batch.values())
                how = ["-c", "core.compression=0", "-c", "fastimport.unpackLimit=0"]
                own(*how, "fast-import", "--quiet", "--depth=0", stdin=b"".join(blobs))
            if self._history:
                head = self._history.head
            else:
                writer = CommitWriter(own, self._cache, Path(scratch), None)
                files: Changes = {path: (file, file) for path, file in self.series.root.items()}
                writer.write(files, FIRST, _signed(USER, 0))
                head = str(writer.head)
            (folder / "refs/base").write_text(f"{head}\n")
            made = ("objects/", "refs/base")
            names = [name for name, _ in on_disk.walk(folder) if name.startswith(made)]
            return {n: File(tree.PLAIN, self._cache.put(tree.read_file(folder, n))) for n in names}

    def _add(self, history: History) -> None:
        packs = {name: File(tree.PLAIN, blob) for name, blob in history.packs.items()}
        on_disk.link(self.folder / "objects/pack", packs, self._cache)
        tags = (f"{target} refs/tags/{name}" for name, target in history.tags.items())
        (self.folder / "packed-refs").write_bytes(git.lines(tags))
        if history.shallow:
            (self.folder / "shallow").write_bytes(git.lines(history.shallow))

    def _write_series(self, writer: CommitWriter) -> None:
        date = int(self.git.text("log", "-1", "--format=%ct", self.base) or 0)
        files = self.series.root
        if self._history and writer.start_from(self.series.base, files, _signed(USER, date)):
            self.submitted = self.head = str(writer.head)
            self.trees[self.head] = files
        for commit in self.series.commits:
            date, files = max(date, commit.date), tree.patched(files, commit.changes)
            if writer.commit(commit, _message(commit), _signed(author_of(commit.worker), date)):
                self.ids[commit.key] = self.head = str(writer.head)
            self.trees[self.head] = files


def _signed(author: tuple[str, str], date: int) -> dict[str, str]:
    return identity("AUTHOR", *author) | identity("COMMITTER", *CHORDAL) | dated(date)


def _message(commit: Commit) -> str:
    if commit.message is not None:
        return commit.message
    return f'The work of the subtask "{commit.subtask}"\n' if commit.subtask else "Earlier work\n"

"""Applies subtasks' changes to a tree, one after another. A conflict keeps both sides."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from chordal_cluster import event_loops
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.workspace import conflicts, many_sides, merge_order, three_way, tree
from chordal_cluster.workspace.blob_cache import BlobCache, JobBlobs
from chordal_cluster.workspace.merge_order import SubtaskChanges, Subtasks
from chordal_cluster.workspace.tree import Changes, File, Tree
from chordal_schemas.text import clip


@dataclass(frozen=True)
class Merged:
    files: Tree
    conflicts: dict[str, str]
    """By path, an account of each that stands, with both sides."""

    def account(self, hidden: Collection[str] = ()) -> str:
        return conflicts.account(self.conflicts, hidden)


async def of_job(blobs: JobBlobs, job: StoredJob, subtasks: Subtasks = ()) -> Merged:
    """Give `subtasks` if the job was read without them."""
    start = await blobs.tree(job.job_settings.workspace)
    # A sub-team does not answer for a conflict that it was handed.
    given = await blobs.tree(job.job_settings.origin) if job.ref == job.root else start
    return await merge(blobs, start, await layers(blobs, job, subtasks), given)


async def files_of_job(blobs: JobBlobs, job: StoredJob, subtasks: Subtasks = ()) -> Tree:
    """Those of `of_job`. No content is read unless a file was changed more than once."""
    start = await blobs.tree(job.job_settings.workspace)
    applied = await layers(blobs, job, subtasks)
    every = await blobs.changes_once([layer.changes for layer in applied])
    olds = [(path, old) for changes in every for path, (old, _) in changes.items()]
    if len(dict(olds)) < len(olds) or any(start.get(path) != old for path, old in olds):
        return (await of_job(blobs, job, subtasks)).files
    return (await event_loops.in_thread(lambda: _applied(blobs.cache, start, applied, every))).files


async def layers(blobs: JobBlobs, job: StoredJob, subtasks: Subtasks = ()) -> list[SubtaskChanges]:
    by_merge = [SubtaskChanges("merge", job.merge_changes)] if job.merge_changes else []
    return await merge_order.of(blobs, subtasks or job.subtasks) + by_merge


async def merge(
    blobs: JobBlobs, files: Tree, applied: Sequence[SubtaskChanges], given: Tree
) -> Merged:
    """Conflicts are looked for in all that then differs from `given`."""
    inherited = [] if files is given else _changed(given, files)
    if not applied and not inherited:
        return Merged(files, {})
    every = await blobs.changes([layer.changes for layer in applied])
    touched = (path for paths in (inherited, *every) for path in paths)
    wanted = {files[path].blob for path in touched if path in files}
    await blobs.fetch(wanted.union(*map(tree.blobs_in, every)))

    def fold() -> Merged:
        merger = _applied(blobs.cache, files, applied, every)
        changed = _changed(given, merger.files)
        standing = conflicts.unresolved(blobs.cache, merger.files, changed, merger.sides)
        return Merged(merger.files, standing)

    return await event_loops.in_thread(fold)


def _applied(
    cache: BlobCache, files: Tree, applied: Sequence[SubtaskChanges], every: Sequence[Changes]
) -> "Merger":
    merger = Merger(cache, files)
    for layer, changes in zip(applied, every, strict=True):
        merger.apply(Edits(cache, clip(layer.subtask, 80), changes))
    merger.finish()
    return merger


def _changed(before: Tree, after: Tree) -> list[str]:
    return sorted(path for path, _ in after.items() - before.items())


@dataclass
class Edits:
    blob_cache: BlobCache
    author: str
    changes: Changes

    @functools.cached_property
    def renames(self) -> dict[str, str]:
        adds = any(old is None for old, _ in self.changes.values())
        return three_way.renames(self.blob_cache, self.changes) if adds else {}


class Merger:
    def __init__(self, blob_cache: BlobCache, files: Tree) -> None:
        self._blob_cache = blob_cache
        self.files = dict(files)
        self.sides: dict[str, tuple[str, str]] = {}
        """The authors in each conflict, by the file that was put aside."""
        self._authors: dict[str, str] = {}
        """Who last changed each path."""
        self._removers: dict[str, Edits] = {}
        self._versions: dict[str, list[tuple[str, File | None, File | None]]] = {}
        """By path, each change to it: the author, what it was and what it became."""
        self._conflicted: dict[str, File] = {}
        """By path, the last file that git put markers in."""

    @functools.cached_property
    def _folders(self) -> set[str]:
        """All that there have been since a file was first added."""
        return tree.folders(self.files)

    def apply(self, edits: Edits) -> None:
        clashing = []
        for path, (old, new) in edits.changes.items():
            ours = self.files.get(path)
            if ours == old or (new and ours == new) or self._started_from_conflict(path, old):
                if ours != new:
                    self._conflicted.pop(path, None)
                self._set(path, new, edits)
            else:
                clashing.append(path)
            self._versions.setdefault(path, []).append((edits.author, old, new))
        for path in clashing:
            self._settle(edits, path)
        self._authors |= dict.fromkeys(edits.changes, edits.author)
        self._clear_folders(edits.author, [p for p, (old, _) in edits.changes.items() if not old])

    def finish(self) -> None:
        for path in self._conflicted:
            if file := self._all_sides(path):
                self.files[path] = file

    def _started_from_conflict(self, path: str, old: File | None) -> bool:
        marked = (
            old and path in self._conflicted and self._blob_cache.holds(old.blob, conflicts.MARKER)
        )
        return bool(marked) and self._all_sides(path) == old

    def _all_sides(self, path: str) -> File | None:
        """A conflicted file merged again from all its versions, if over two have one base."""
        versions = self._versions.get(path, [])
        if self.files.get(path) != self._conflicted[path] or len(versions) < 3:
            return None
        for base in dict.fromkeys(old for _, old, _ in reversed(versions)):
            first = next(n for n, (_, old, _) in enumerate(versions) if old == base)
            sides: list[tuple[str, File | None]] = []
            for author, old, new in versions[first:]:
                before = next((each for each in sides if each[1] == old), None)
                if old == base or before is None:
                    sides.append((author, new if old == base else None))
                else:  # It went on from another's version.
                    sides[sides.index(before)] = f"{before[0]}, {author}", new
            blobs = [(author, file.blob) for author, file in sides if file]
            if len(blobs) == len(sides) > 1:
                text = many_sides.merge(
                    self._blob_cache, base.blob if base else self._blob_cache.put(b""), blobs
                )
                marked = conflicts.MARKER.search(text)
                return File(self.files[path].mode, self._blob_cache.put(text)) if marked else None
        return None

    def _set(self, path: str, file: File | None, edits: Edits) -> None:
        if file:
            self.files[path] = file
        elif self.files.pop(path, None):
            self._removers[path] = edits

    def _author(self, path: str) -> str:
        return self._authors.get(path, "the job's files")

    def _now_at(self, path: str) -> str | None:
        """Where the file that was at `path` is, after any renames."""
        seen = set()
        while path not in self.files:
            if path in seen or path not in self._removers:
                return None
            seen.add(path)
            path = self._removers[path].renames.get(path, path)
        return path

    def _settle(self, edits: Edits, path: str) -> None:
        """Both sides changed the file. An edit follows the other side's rename."""
        old, new = edits.changes[path]
        ours = self._now_at(path) if old else path
        theirs = path if new else edits.renames.get(path)
        if theirs == path:
            self._reconcile(edits.author, ours or path, old, new)
            self._authors[ours or path] = edits.author
        elif ours == path and theirs in self.files:
            assert theirs
            new, self.files[theirs] = self.files[theirs], self.files[path]
            self._set(path, None, edits)
            self._authors[theirs] = self._author(path)
            self._reconcile(edits.author, theirs, old, new)
        elif ours != theirs and (kept := theirs or ours) in self.files:
            # One side removed what the other edited or moved, or each moved it somewhere else.
            assert kept
            self._put_aside(kept, self.files.pop(kept), self._author(path), edits.author)

    def _reconcile(self, name: str, path: str, old: File | None, new: File | None) -> None:
        ours, author = self.files.get(path), self._author(path)
        labels = conflicts.LABEL + author, conflicts.LABEL + name
        if merged := ours and new and three_way.merge(self._blob_cache, old, ours, new, labels):
            self.files[path] = merged[0]
            if not merged[1] or path in self._conflicted:
                self._conflicted[path] = merged[0]
        elif new and ours != new:
            self._put_aside(path, new, author, name)

    def _clear_folders(self, name: str, added: list[str]) -> None:
        """One side's file may stand where the other's folder does."""
        if not added:
            return
        self._folders.update(above := tree.folders(added))
        if self._folders.isdisjoint(added) and self.files.keys().isdisjoint(above):
            return
        for path in sorted(tree.folders(self.files) & self.files.keys()):
            inside = next(each for each in self.files if each.startswith(f"{path}/"))
            other = self._author(inside if path in added else path)
            self._put_aside(path, self.files.pop(path), other, name)

    def _put_aside(self, path: str, file: File, ours: str, theirs: str) -> None:
        aside = path + conflicts.ASIDE
        while aside in self.files:
            aside += conflicts.ASIDE
        self.files[aside] = file
        self.sides[aside] = ours, theirs

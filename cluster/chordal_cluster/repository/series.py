"""Puts the commits of subtasks that ran side by side in one line, as a rebase would."""

import dataclasses
import functools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from chordal_cluster import event_loops, fingerprint
from chordal_cluster.repository import base, commits
from chordal_cluster.repository.base import Base
from chordal_cluster.repository.commits import Commit
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.workspace import conflicts, merging, three_way, tree
from chordal_cluster.workspace.blob_cache import BlobCache, JobBlobs
from chordal_cluster.workspace.merging import Edits, Merger
from chordal_cluster.workspace.tree import File, Tree
from chordal_schemas.submission import JobSettings


@dataclass(frozen=True)
class Series:
    base: Base
    root: Tree
    """The files before the first commit."""
    commits: Sequence[Commit] = ()

    @functools.cached_property
    def files(self) -> Tree:
        """After the last commit."""
        return tree.patched(
            self.root, {p: c for each in self.commits for p, c in each.changes.items()}
        )

    @property
    def untracked(self) -> set[str]:
        """What the job may still have, and git has been told to forget."""
        return {path for each in self.commits for path in each.untracks} - self.files.keys()

    def then(self, cache: BlobCache, later: Sequence[Commit]) -> "Series":
        if not later:
            return self
        merger, replayed = _LaterWins(cache, self.root), []
        for commit in _unreplaced([*self.commits, *later]):
            changes = merger.changes_by(commit)
            if changes or not commit.changes:
                replayed.append(dataclasses.replace(commit, changes=changes, replaces=()))
        return Series(self.base, self.root, replayed)

    def ending_in(self, files: Tree) -> "Series":
        """With one more commit, if a merge has made what no subtask did."""
        untracked, every = self.untracked, tree.diff(self.files, files).items()
        if not (changes := {path: pair for path, pair in every if path not in untracked}):
            return self
        last = Commit(fingerprint.digest(changes), changes)
        return Series(self.base, self.root, [*self.commits, last])

    def at_most(self, most: int) -> "Series":
        """The earliest commits become one."""
        if len(self.commits) <= most:
            return self
        first = Series(self.base, self.root, self.commits[: 1 - most])
        one = Series(self.base, self.root).ending_in(first.files).commits
        return Series(self.base, self.root, [*one, *self.commits[1 - most :]])


async def of(
    blobs: JobBlobs,
    job_settings: JobSettings,
    made: Sequence[Commit],
    files: Tree,
    only: Collection[str] | None = None,
) -> Series:
    """A job's commits, which end in `files`. With `only`, it knows of no other path."""
    found = await base.of(blobs, job_settings)
    ends = [await blobs.tree(found.files), await blobs.tree(job_settings.workspace), files]
    parts = [found.inherited, made]
    if only is not None:
        ends = [{path: each[path] for path in only if path in each} for each in ends]
        parts = [commits.within(each, only) for each in parts]
    root, start, files = ends
    changed = [each.changes for part in parts for each in part]
    changed += [tree.diff(root, start), tree.diff(start, files)]
    touched = {path for changes in changed for path in changes}
    known = {each[path].blob for each in ends for path in touched if path in each}
    await blobs.fetch(known.union(*map(tree.blobs_in, changed)))

    def replay() -> Series:
        inherited = Series(found, root).then(blobs.cache, parts[0]).ending_in(start)
        return inherited.then(blobs.cache, parts[1]).ending_in(files)

    return await event_loops.in_thread(replay)


async def extended(blobs: JobBlobs, found: Series, later: Sequence[Commit]) -> Series:
    touched = {path for each in later for path in each.changes}
    known = {
        each[path].blob for each in (found.root, found.files) for path in touched & each.keys()
    }
    await blobs.fetch(known | commits.blobs_in(later))
    return await event_loops.in_thread(found.then, blobs.cache, later)


async def made_by(blobs: JobBlobs, job: StoredJob) -> list[Commit]:
    """In the order of its merge, and not yet replayed. Each says what it was made for."""
    subtasks = {each.id: each.shown for each in job.subtasks}

    def described(commit: Commit) -> Commit:
        own = subtasks.get(commit.subtask)
        ended = (own.finished_at if own else job.shown.finished_at) or job.shown.created_at
        found = dataclasses.replace(
            commit, job=job.ref.id, date=commit.date or int(ended.timestamp())
        )
        if commit.job:  # A sub-team's.
            return found
        if own is None:
            return dataclasses.replace(found, instruction="Add what the `merge` function wrote")
        asked = f"{own.id}: {own.instruction}" if own.item and own.instruction else own.instruction
        return dataclasses.replace(found, worker=own.worker, instruction=asked)

    return list(map(described, await commits.of_layers(blobs, await merging.layers(blobs, job))))


async def left_by(blobs: JobBlobs, job: StoredJob) -> Base | None:
    """For a job that goes on from it. Null if it has no base commit, and so can have no branch."""
    if job.job_settings.base is None:
        return None
    return (await base.of(blobs, job.job_settings)).followed_by(await made_by(blobs, job))


def _unreplaced(every: Iterable[Commit]) -> list[Commit]:
    kept: list[Commit] = []
    for commit in every:
        if gone := set(commit.replaces):
            untracks = [path for each in kept if each.key in gone for path in each.untracks]
            commit = dataclasses.replace(commit, untracks=[*commit.untracks, *untracks])
            kept = [each for each in kept if each.key not in gone]
        kept.append(commit)
    return kept


class _LaterWins(Merger):
    """No commit gets conflict markers. The subtask that resolved the conflict follows anyway."""

    _untracked = frozenset[str]()

    def changes_by(self, commit: Commit) -> tree.Changes:
        self._untracked = self._untracked.union(commit.untracks)
        changes = {
            path: (old, new)
            for path, (old, new) in commit.changes.items()
            if not (new and self._is_conflict(path, new))
            and not (old and path in self._untracked and path not in self.files)
        }
        fits = all(self.files.get(path) == old for path, (old, _) in changes.items())
        before = {} if fits else dict(self.files)
        self.apply(Edits(self._blob_cache, "", changes))
        return changes if fits else tree.diff(before, self.files)

    def _is_conflict(self, path: str, file: File) -> bool:
        return path.endswith(conflicts.ASIDE) or self._blob_cache.holds(file.blob, conflicts.MARKER)

    def _reconcile(self, name: str, path: str, old: File | None, new: File | None) -> None:
        ours, cache = self.files.get(path), self._blob_cache
        if new and ours and not (old and self._is_conflict(path, old)):
            new, _ = three_way.merge(cache, old, ours, new, ("", ""), "--theirs") or (new, False)
        if new:
            self.files[path] = new

    def _put_aside(self, path: str, file: File, ours: str, theirs: str) -> None:
        if not any(each.startswith(f"{path}/") for each in self.files):
            self.files[path] = file

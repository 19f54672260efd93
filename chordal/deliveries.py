"""Gets a job's merged files out of Redis: as a diff, into the user's folder, or to a new job."""

import asyncio
import contextlib
import functools
import os
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from chordal_cluster.store.blobs import Blobs
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.workspace import merging, three_way, tree
from chordal_cluster.workspace.merging import Merged
from chordal_cluster.workspace.shelf import Shelf
from chordal_cluster.workspace.tree import Changes, File, Snapshot, Tree
from chordal_schemas.bounds import valid_text
from chordal_schemas.errors import InputError, StateError
from chordal_schemas.job import Delivery, Diff, FileChange
from chordal_schemas.text import listed


@dataclass(frozen=True)
class Files:
    shelf: Shelf
    blobs: Blobs
    merged: Merged
    starts: list[Tree]
    """What each job of the conversation started from, oldest first."""

    @functools.cached_property
    def changes(self) -> Changes:
        return tree.diff(self.starts[0], self.merged.files)


@contextlib.asynccontextmanager
async def files_of(jobs: Jobs, job: StoredJob) -> AsyncIterator[Files]:
    with tempfile.TemporaryDirectory(prefix="chordal-") as scratch:
        shelf, blobs = Shelf(Path(scratch)), Blobs(jobs.connection, job.root.team)
        listings = [*job.submission.origins, job.setting.workspace]
        starts = [await shelf.tree(blobs, each) for each in listings]
        files = Files(shelf, blobs, await merging.of_job(shelf, blobs, job), starts)
        await shelf.fetch(blobs, tree.blobs_in(files.changes))
        yield files


def listing(changes: Changes) -> list[FileChange]:
    return [
        FileChange(
            path=valid_text(path), change="added" if not old else "modified" if new else "deleted"
        )
        for path, (old, new) in changes.items()
    ]


async def diff(files: Files) -> Diff:
    patch = await asyncio.to_thread(three_way.patch, files.shelf, files.changes)
    return Diff(
        files=listing(files.changes),
        patch=patch.decode(errors="replace"),
        conflicts=list(map(valid_text, files.merged.conflicts)),
    )


def inherit(files: Files) -> tuple[Snapshot, list[str]]:
    """The files for a job that follows theirs, and that job's origins."""
    snapshot = Snapshot(files.merged.files)
    for blob in {file.blob for each in (*files.starts, snapshot.tree) for file in each.values()}:
        snapshot.contents[blob] = _gone
    for blob in tree.blobs_in(files.changes):
        snapshot.add(files.shelf.read(blob))
    return snapshot, [snapshot.add(tree.encode(each)) for each in files.starts]


def _gone() -> bytes:
    raise StateError("The job to follow was deleted while its files were being read.")


async def apply(files: Files, folder: Path) -> Delivery:
    """All of the changes or, if any would overwrite an edit of the user's, none."""
    if files.merged.conflicts:
        raise StateError(f"Nothing was written. {files.merged.account()}\nSee: chordal export")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name one: chordal apply JOB DIR")
    folder = folder.resolve()
    # An earlier job of the conversation may have been applied already, and this one may undo it.
    paths = sorted({path for each in files.starts for path in tree.diff(each, files.merged.files)})
    known = {each[path].blob for each in files.starts for path in paths if path in each}
    await files.shelf.fetch(files.blobs, known)
    try:
        changes = await asyncio.to_thread(_planned, files, folder, paths)
        await asyncio.to_thread(_write, files.shelf, folder, changes)
    except OSError as error:
        again = "Apply it again once that is mended: what was written is not written twice."
        raise InputError(f"{error.filename}: {error.strerror}. {again}") from None
    return Delivery(folder=valid_text(str(folder)), files=listing(changes))


def _planned(files: Files, folder: Path, paths: list[str]) -> Changes:
    changes: Changes = {}
    clashes = []
    for path in paths:
        tree.check_path(path)
        theirs, mine = files.merged.files.get(path), _current(files.shelf, folder, path)
        versions = [each.get(path) for each in files.starts]
        if mine not in (theirs, *versions):
            theirs = _merged(files.shelf, versions, mine, theirs)
            clashes += [] if theirs else [path]
        if theirs != mine:
            changes[path] = mine, theirs
    going = {path for path, (_, new) in changes.items() if new is None}
    clashes += [path for path in changes.keys() - going if _is_blocked(folder, path, going)]
    if clashes:
        raise StateError(
            f"Nothing was written, since these have changed in {folder} in ways that conflict with "
            f"the job's edits: {listed(sorted(clashes))}. To merge by hand: chordal export JOB DIR"
        )
    return changes


def _current(shelf: Shelf, folder: Path, path: str) -> File | None:
    file = folder / path
    if not os.path.lexists(file) or file.parent.resolve() != file.parent:
        return None
    mode = tree.mode_of(file.lstat())
    return File(mode, shelf.put(tree.content_of(file))) if mode else None


def _merged(
    shelf: Shelf, bases: list[File | None], mine: File | None, theirs: File | None
) -> File | None:
    # Oldest first: a later base would take an earlier job's unapplied edit for the user's undoing.
    for base in bases:
        merged = mine and theirs and three_way.merge(shelf, base, mine, theirs, ("yours", "job"))
        if base and merged and merged[1]:
            return merged[0]
    return None


def _is_blocked(folder: Path, path: str, going: set[str]) -> bool:
    """Whether something that stays stands where this file, or one of its folders, should."""
    for parent in map(str, Path(path).parents):
        if parent in going:
            return False
        if (folder / parent).is_symlink() or (folder / parent).is_file():
            return True
    file = folder / path
    if file.is_symlink() or not file.is_dir():
        return False
    inside = (each for each in file.rglob("*") if each.is_symlink() or not each.is_dir())
    return any(str(each.relative_to(folder)) not in going for each in inside)


def _write(shelf: Shelf, folder: Path, changes: Changes) -> None:
    for path in (path for path, (_, new) in changes.items() if new is None):
        (folder / path).unlink()
        with contextlib.suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (folder / parent).rmdir()
    for path, (old, new) in changes.items():
        if new is None:
            continue
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".chordal-{os.getpid()}")
        if new.mode == tree.LINK:
            os.symlink(shelf.read(new.blob), os.fsencode(draft))
        else:
            draft.write_bytes(shelf.read(new.blob))
            mode = (file if old and old.mode != tree.LINK else draft).stat().st_mode & 0o666
            draft.chmod(mode | (mode >> 2 & 0o111 if new.mode == tree.EXECUTABLE else 0))
        if file.is_dir() and not file.is_symlink():
            file.rmdir()
        draft.replace(file)

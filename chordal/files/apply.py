"""Writes a job's changes into the user's folder, and never over an edit of theirs."""

import asyncio
import contextlib
import functools
import os
from pathlib import Path

from chordal.files import receipts
from chordal.files.git import branch as new_branch
from chordal.files.git import user_repository
from chordal.files.git.user_repository import UserRepository
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.jobs import diff
from chordal.service.jobs.diff import JobFiles
from chordal_cluster.workspace import three_way, tree
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.tree import Changes, File
from chordal_schemas.errors import InputError, Remedy, StateError
from chordal_schemas.job import Delivery
from chordal_schemas.text import listed, valid_text


async def apply(
    cluster: ClusterHandle, job: str, folder: Path | None, partial: bool, branch: str | None
) -> Delivery:
    found = await cluster.load(job)
    if found.shown.state != "done" and not partial:
        text = f"Job {found.ref.id} is {found.shown.state}."
        raise StateError(
            text, Remedy("apply_partial" if branch is None else "branch_partial", found.ref.id)
        )
    folder = folder or Path(found.job_settings.folder or ".")
    async with diff.files_of(await cluster.jobs(), found) as files:
        if files.merged.conflicts:
            text = f"Nothing was written. {files.merged.account()}"
            raise StateError(text, Remedy("export", files.jobs[-1]))
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Name one.")
        if branch is None:
            return await _apply(files, folder.resolve())
        return await new_branch.add(found, files, folder.resolve(), str(branch))


async def _apply(files: JobFiles, folder: Path) -> Delivery:
    """All of the changes or, if any would overwrite an edit of the user's, none."""
    repository = None
    with contextlib.suppress(InputError):
        repository = await asyncio.to_thread(user_repository.around, folder)
    try:
        in_history = await asyncio.to_thread(repository.jobs_in, "HEAD") if repository else []
        applied = receipts.jobs_applied(files, folder, in_history)
        changes = await unapplied(files, folder, applied, "Nothing was written")
        if repository:
            changes |= await asyncio.to_thread(_smudged, repository, files.blobs.cache, changes)
        await asyncio.to_thread(_write, files.blobs.cache, folder, changes)
    except OSError as error:
        again = "Apply it again once that is mended: what was written is not written twice."
        raise InputError(f"{error.filename}: {error.strerror}. {again}") from None
    receipts.write(files, folder)
    return Delivery(folder=valid_text(str(folder)), files=diff.listing(changes))


async def unapplied(files: JobFiles, folder: Path, applied: list[bool], refusal: str) -> Changes:
    """What `folder` lacks of the conversation's changes. Their contents are in the blob cache."""
    starts = files.starts[max((n for n, done in enumerate(applied[:-1], 1) if done), default=0) :]
    paths = sorted({path for each in starts for path in tree.diff(each, files.merged.files)})
    known = {t[path].blob for t in (*starts, files.merged.files) for path in paths if path in t}
    await files.blobs.fetch(known)

    def plan() -> tuple[Changes, list[str]]:
        changes: Changes = {}
        clashes = []
        for path in paths:
            tree.check_path(path)
            mine, theirs = _current(files.blobs.cache, folder, path), files.merged.files.get(path)
            base = _base(files.blobs.cache, [each.get(path) for each in starts], mine)
            merged, clean = _merged(files.blobs.cache, base, mine, theirs)
            if not clean:
                clashes.append(path)
            elif merged != mine:
                changes[path] = mine, merged
        going = {path for path, (_, new) in changes.items() if new is None}
        clashes += [path for path in changes.keys() - going if _is_blocked(folder, path, going)]
        return changes, clashes

    changes, clashes = await asyncio.to_thread(plan)
    if clashes:
        raise StateError(
            f"{refusal}, since these have changed in {folder} in ways that conflict with the "
            f"job's edits: {listed(sorted(clashes))}.",
            Remedy("export", files.jobs[-1]),
        )
    return changes


def _smudged(repository: UserRepository, cache: BlobCache, changes: Changes) -> Changes:
    """An agent that reverts an LFS file gets only its pointer. The user's git has its content."""
    new = {path: file for path, (_, file) in changes.items() if file and file.mode != tree.LINK}
    found = repository.as_checked_out(
        {p: functools.partial(cache.read, file.blob) for p, file in new.items()}
    )
    return {p: (changes[p][0], File(new[p].mode, cache.put(each))) for p, each in found.items()}


def _base(cache: BlobCache, versions: list[File | None], mine: File | None) -> File | None:
    """The newest version whose edits the user's file has, as it may by way of `git apply`."""
    base = versions[0]
    for later in versions[1:]:
        if mine == later or _merged(cache, base, mine, later) == (mine, True):
            base = later
    return base


def _merged(
    cache: BlobCache, base: File | None, mine: File | None, theirs: File | None
) -> tuple[File | None, bool]:
    """The file with both sides' changes, and whether they fit together."""
    if theirs in (base, mine):
        return mine, True
    if mine == base:
        return theirs, True
    merged = base and mine and theirs and three_way.merge(cache, base, mine, theirs, ("", ""))
    return merged or (mine, False)


def _current(cache: BlobCache, folder: Path, path: str) -> File | None:
    file = folder / path
    if not os.path.lexists(file) or file.parent.resolve() != file.parent:
        return None
    mode = tree.mode_of(file.lstat())
    return File(mode, cache.put(tree.content_of(file))) if mode else None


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


def _write(cache: BlobCache, folder: Path, changes: Changes) -> None:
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
            os.symlink(cache.read(new.blob), os.fsencode(draft))
        else:
            draft.write_bytes(cache.read(new.blob))
            mode = (file if old and old.mode != tree.LINK else draft).stat().st_mode & 0o666
            draft.chmod(mode | (mode >> 2 & 0o111 if new.mode == tree.EXECUTABLE else 0))
        if file.is_dir() and not file.is_symlink():
            file.rmdir()
        draft.replace(file)

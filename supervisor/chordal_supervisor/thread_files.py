"""Gives a turn of a thread the files that the turns before it left."""

from chordal_cluster.earlier_work.predecessor import InheritedFiles, Predecessor
from chordal_cluster.repository import base, series
from chordal_cluster.repository.base import Base
from chordal_cluster.store import threads
from chordal_cluster.store.blobs import keep_blobs
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.workspace import merging, tree
from chordal_cluster.workspace.blob_cache import JobBlobs
from chordal_cluster.workspace.tree import Changes, Snapshot, Tree
from chordal_supervisor.supervisor import Supervisor


async def inherit(supervisor: Supervisor) -> None:
    """If there are any, it stores them and parks the work, which then starts again with them.

    The rest of a turn's `Predecessor` is known when it is submitted. Its files are known only here.
    """
    lease, job = supervisor.lease, supervisor.job
    has_them = job.job_settings.forked_from or job.submission.followed or supervisor.journal
    if has_them or not supervisor.history.is_a_turn:
        return
    if not (earlier := await threads.with_files(supervisor)):
        return
    files = await _left_by(earlier, job, supervisor.blobs)
    trees = files.snapshot.tree, *(start for _, start in files.starts)
    needed = {file.blob for each in trees for file in each.values()}
    needed |= await files.base.blobs(supervisor.blobs) if files.base else set()
    if not await keep_blobs(lease, needed, None):
        return  # That turn has just been deleted.
    submission, settings = Predecessor(files=files).pass_to(job.submission, job.job_settings)
    listings = files.snapshot.contents
    await keep_blobs(lease, listings, lambda blob: listings[blob]())
    await threads.inherit(supervisor, submission, settings)
    await lease.park("it has taken over the files of its thread")


async def _left_by(earlier: list[StoredJob], job: StoredJob, blobs: JobBlobs) -> InheritedFiles:
    (before, *late), own = earlier, job.job_settings
    first = await blobs.tree(before.job_settings.origin)
    merged = (await merging.of_job(blobs, before)).files
    for each in late:
        began = await blobs.tree(each.job_settings.workspace)
        ended = (await merging.of_job(blobs, each)).files
        merged = _with_changes(merged, began, ended)
    given = await blobs.tree(own.workspace)
    # The same folder again is as the user has it now. Any other files join the earlier ones.
    start = given if own.folder and own.folder == before.job_settings.folder else first | given
    found, now = await _base(earlier, blobs), await base.of(blobs, own)
    # What the user has taken as a branch is theirs, whatever they have done with it since.
    taken = {
        p: each.job in now.applied
        for each in (found.inherited if found else ())
        for p in each.changes
    }
    theirs: Changes = {path: (None, start.get(path)) for path in taken if taken[path]}
    files = Snapshot(tree.patched(_with_changes(start, first, merged), theirs))
    if own.folder:
        found = now.going_on_from(found, tree.diff(start, files.tree)) if own.base else None
    sources = [each.job_settings for each in earlier]
    return InheritedFiles(files, [(before.ref.id, start)], sources, found)


async def _base(earlier: list[StoredJob], blobs: JobBlobs) -> Base | None:
    found = await series.left_by(blobs, earlier[0])
    for each in earlier[1:]:
        found = found and found.followed_by(await series.made_by(blobs, each))
    return found


def _with_changes(files: Tree, old: Tree, new: Tree) -> Tree:
    """A file that is no longer as it was in `old` stays as it is."""
    changes = tree.diff(old, new).items()
    return tree.patched(files, {path: pair for path, pair in changes if files.get(path) == pair[0]})

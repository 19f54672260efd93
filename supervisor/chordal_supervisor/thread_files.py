"""Gives a turn of a thread the files that the turns before it left."""

from chordal_cluster.earlier_work.predecessor import InheritedFiles, Predecessor
from chordal_cluster.repository import base, commits, series
from chordal_cluster.repository.base import Base
from chordal_cluster.store import threads
from chordal_cluster.store.blobs import keep_blobs
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.workspace import merging, tree
from chordal_cluster.workspace.blob_cache import JobBlobs
from chordal_cluster.workspace.tree import Changes, Snapshot, Tree
from chordal_schemas.submission import JobSettings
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
    files = Snapshot(_with_changes(start, first, merged))
    sources = [each.job_settings for each in earlier]
    found = await _base(earlier, own, blobs, tree.diff(start, files.tree))
    return InheritedFiles(files, [(before.ref.id, start)], sources, found)


async def _base(
    earlier: list[StoredJob], own: JobSettings, blobs: JobBlobs, lacking: Changes
) -> Base | None:
    """With the earlier turns' commits. A turn that names a folder starts from that one's commit."""
    found = await series.left_by(blobs, earlier[0])
    for each in earlier[1:]:
        found = found and found.followed_by(await series.made_by(blobs, each))
    if not own.folder:
        return found
    made = commits.within(found.inherited, lacking) if found else []
    return (await base.of(blobs, own)).followed_by(made) if own.base else None


def _with_changes(files: Tree, old: Tree, new: Tree) -> Tree:
    """A file that is no longer as it was in `old` stays as it is."""
    changes = tree.diff(old, new).items()
    return tree.patched(files, {path: pair for path, pair in changes if files.get(path) == pair[0]})

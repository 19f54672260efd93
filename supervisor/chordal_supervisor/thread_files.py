"""Gives a turn of a thread the files that the turns before it left."""

from chordal_cluster.store import threads
from chordal_cluster.store.blobs import keep_blobs
from chordal_cluster.workspace import merging, tree
from chordal_cluster.workspace.tree import Tree
from chordal_supervisor.supervisor import Supervisor


async def inherit(supervisor: Supervisor) -> None:
    """If there are any, it stores them and parks the work, which then starts again with them."""
    lease, job = supervisor.lease, supervisor.job
    if (
        not supervisor.history.is_a_turn
        or job.job_settings.forked_from
        or job.submission.followed
        or supervisor.journal
    ):
        return
    if not (earlier := await threads.with_files(supervisor)):
        return
    before, *late = earlier
    blob_cache, blobs, own = supervisor.node.blob_cache, supervisor.files.blobs, job.job_settings
    listing = (
        before.submission.followed[0][1]
        if before.submission.followed
        else before.job_settings.workspace
    )
    first, given = [await blob_cache.tree(blobs, each) for each in (listing, own.workspace)]
    merged = (await merging.of_job(blob_cache, blobs, before)).files
    for each in late:
        began = await blob_cache.tree(blobs, each.job_settings.workspace)
        ended = (await merging.of_job(blob_cache, blobs, each)).files
        merged = _with_changes(merged, began, ended)
    # The same folder again is as the user has it now. Any other files join the earlier ones.
    start = given if own.folder and own.folder == before.job_settings.folder else first | given
    files = _with_changes(start, first, merged)
    origin, workspace = (blob_cache.put(tree.encode(each)) for each in (start, files))
    contents = {file.blob for each in (start, files) for file in each.values()}
    if not await keep_blobs(lease, contents, None):
        return  # That turn has just been deleted.
    await keep_blobs(lease, [origin, workspace], blob_cache.read)
    source = own if own.folder else before.job_settings
    changed = {
        "origin": origin,
        "workspace": workspace,
        "folder": source.folder,
        "lent": source.lent,
        "untrusted": any(each.job_settings.untrusted for each in (job, *earlier)),
    }
    submission = job.submission.model_copy(update={"followed": [(before.ref.id, origin)]})
    await lease.write(
        "threads/inherit",
        setting=own.model_copy(update=changed).model_dump_json(exclude_defaults=True),
        submission=submission.model_dump_json(exclude_defaults=True),
    )
    await lease.park("it has taken over the files of its thread")


def _with_changes(files: Tree, old: Tree, new: Tree) -> Tree:
    """A file that is no longer as it was in `old` stays as it is."""
    changes = {
        path: pair for path, pair in tree.diff(old, new).items() if files.get(path) == pair[0]
    }
    return tree.patched(files, changes)

"""Gets a job's merged files out of Redis, whole or as a diff."""

import asyncio
import base64
import contextlib
import functools
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store.job_details import JobDetails
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import StoredJob, StoredSubtask
from chordal_cluster.workspace import merging, three_way, tree
from chordal_cluster.workspace.blob_cache import BlobCache, JobBlobs
from chordal_cluster.workspace.merging import Merged
from chordal_cluster.workspace.tree import Changes, Tree
from chordal_schemas.errors import NotFoundError
from chordal_schemas.job import Diff, FileChange
from chordal_schemas.text import clip, valid_text


@dataclass(frozen=True)
class JobFiles:
    blobs: JobBlobs
    merged: Merged
    starts: list[Tree]
    """What each job of the conversation started from, oldest first."""
    jobs: list[str]
    """Their ids."""

    @functools.cached_property
    def changes(self) -> Changes:
        return tree.diff(self.starts[0], self.merged.files)


@contextlib.asynccontextmanager
async def files_of(jobs: Jobs, job: StoredJob, fetch: bool = True) -> AsyncIterator[JobFiles]:
    """`fetch` has the contents of its changes ready to be read."""
    with tempfile.TemporaryDirectory(prefix="chordal-") as scratch:
        blobs = JobBlobs(BlobCache(Path(scratch)), jobs.connection, job.root.team)
        conversation = [*job.submission.followed, (job.ref.id, job.job_settings.workspace)]
        starts = [await blobs.tree(listing) for _, listing in conversation]
        # Whole subtasks are slow to read, so most callers leave them out.
        lacks_links = job.has_changes and not job.subtasks
        links = await JobDetails(jobs.connection, job.ref).links() if lacks_links else []
        merged = await merging.of_job(blobs, job, links)
        files = JobFiles(blobs, merged, starts, [name for name, _ in conversation])
        await blobs.fetch(tree.blobs_in(files.changes) if fetch else ())
        yield files


@contextlib.asynccontextmanager
async def _files(cluster: ClusterHandle, job: str, fetch: bool) -> AsyncIterator[JobFiles]:
    found = await cluster.load(job, subtasks=False, brief=True, quick=True)
    async with files_of(await cluster.jobs(), found, fetch) as files:
        yield files


def listing(changes: Changes) -> list[FileChange]:
    return [
        FileChange(
            path=valid_text(path), change="added" if not old else "modified" if new else "deleted"
        )
        for path, (old, new) in changes.items()
    ]


async def diff(cluster: ClusterHandle, job: str) -> Diff:
    async with _files(cluster, job, fetch=True) as files:
        patch = await asyncio.to_thread(three_way.patch, files.blobs.cache, files.changes)
    text = patch.decode(errors="replace")
    return Diff(
        files=listing(files.changes),
        patch=text,
        patch_base64=None if text.encode() == patch else base64.b64encode(patch).decode(),
        conflicts=list(map(valid_text, files.merged.conflicts)),
    )


async def of_subtask(jobs: Jobs, job: StoredJob, subtask: StoredSubtask) -> str:
    """A patch to read, not to apply. A failed subtask's is what it had done by then."""
    if (blob := subtask.changes or subtask.partial) is None:
        return ""
    with tempfile.TemporaryDirectory(prefix="chordal-") as scratch:
        blobs = JobBlobs(BlobCache(Path(scratch)), jobs.connection, job.root.team)
        [changes] = await blobs.changes([blob])
        await blobs.fetch(tree.blobs_in(changes))
        patch = await asyncio.to_thread(three_way.patch, blobs.cache, changes, binary=False)
    return patch.decode(errors="replace")


async def paths(cluster: ClusterHandle, job: str) -> list[str]:
    """Of all the job's merged files."""
    async with _files(cluster, job, fetch=False) as files:
        return sorted(map(valid_text, files.merged.files))


async def written(cluster: ClusterHandle, job: str) -> tuple[list[str], list[str]]:
    """The paths of the files that the job added or changed, and those of its other files."""
    async with _files(cluster, job, fetch=False) as files:
        own = {path for path, (_, new) in files.changes.items() if new}
        others = files.merged.files.keys() - own
        return sorted(map(valid_text, own)), sorted(map(valid_text, others))


async def content(cluster: ClusterHandle, job: str, path: str) -> bytes:
    """`path` is only looked up in the job's list of files. A link's content is its target."""
    async with _files(cluster, job, fetch=False) as files:
        if (file := files.merged.files.get(path)) is None:
            raise NotFoundError(f'The job has no file "{clip(path, 200)}".')
        await files.blobs.fetch([file.blob])
        return await asyncio.to_thread(files.blobs.read, file.blob)

"""Gets a job's merged files out of Redis, whole or as a diff."""

import asyncio
import base64
import contextlib
import functools
import tempfile
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store.job_details import JobDetails
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import StoredJob, StoredSubtask
from chordal_cluster.workspace import merging, three_way, tree
from chordal_cluster.workspace.blob_cache import BlobCache, JobBlobs
from chordal_cluster.workspace.merge_order import Subtasks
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


@contextlib.contextmanager
def _blobs(jobs: Jobs, job: StoredJob) -> Iterator[JobBlobs]:
    with tempfile.TemporaryDirectory(prefix="chordal-") as scratch:
        yield JobBlobs(BlobCache(Path(scratch)), jobs.connection, job.root.team)


def _conversation(job: StoredJob) -> list[tuple[str, str | None]]:
    return [*job.submission.followed, (job.ref.id, job.job_settings.workspace)]


async def _links(jobs: Jobs, job: StoredJob) -> Subtasks:
    """Whole subtasks are slow to read, so most callers leave them out."""
    lacks_links = job.has_changes and not job.subtasks
    return await JobDetails(jobs.connection, job.ref).links() if lacks_links else []


@contextlib.asynccontextmanager
async def files_of(jobs: Jobs, job: StoredJob) -> AsyncIterator[JobFiles]:
    """The contents of its changes are ready to be read."""
    with _blobs(jobs, job) as blobs:
        starts = [await blobs.tree(listing) for _, listing in _conversation(job)]
        merged = await merging.of_job(blobs, job, await _links(jobs, job))
        files = JobFiles(blobs, merged, starts, [name for name, _ in _conversation(job)])
        await blobs.fetch(tree.blobs_in(files.changes))
        yield files


async def _load(cluster: ClusterHandle, job: str) -> tuple[Jobs, StoredJob]:
    return await cluster.jobs(), await cluster.load(job, subtasks=False, brief=True, quick=True)


@contextlib.asynccontextmanager
async def _trees(cluster: ClusterHandle, job: str) -> AsyncIterator[tuple[JobBlobs, Tree, Tree]]:
    """What its conversation started from, and its merged files, without their contents."""
    jobs, found = await _load(cluster, job)
    with _blobs(jobs, found) as blobs:
        files = await merging.files_of_job(blobs, found, await _links(jobs, found))
        yield blobs, await blobs.tree(_conversation(found)[0][1]), files


def listing(changes: Changes) -> list[FileChange]:
    return [
        FileChange(
            path=valid_text(path), change="added" if not old else "modified" if new else "deleted"
        )
        for path, (old, new) in changes.items()
    ]


async def diff(cluster: ClusterHandle, job: str) -> Diff:
    async with files_of(*await _load(cluster, job)) as files:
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
    with _blobs(jobs, job) as blobs:
        [changes] = await blobs.changes([blob])
        await blobs.fetch(tree.blobs_in(changes))
        patch = await asyncio.to_thread(three_way.patch, blobs.cache, changes, binary=False)
    return patch.decode(errors="replace")


async def paths(cluster: ClusterHandle, job: str) -> list[str]:
    """Of all the job's merged files."""
    async with _trees(cluster, job) as (_, _, files):
        return sorted(map(valid_text, files))


async def written(cluster: ClusterHandle, job: str) -> tuple[list[str], list[str]]:
    """The paths of the files that the job added or changed, and those of its other files."""
    async with _trees(cluster, job) as (_, start, files):
        own = {path for path, _ in files.items() - start.items()}
        return sorted(map(valid_text, own)), sorted(map(valid_text, files.keys() - own))


async def content(cluster: ClusterHandle, job: str, path: str) -> bytes:
    """`path` is only looked up in the job's list of files. A link's content is its target."""
    async with _trees(cluster, job) as (blobs, _, files):
        if (file := files.get(path)) is None:
            raise NotFoundError(f'The job has no file "{clip(path, 200)}".')
        await blobs.fetch([file.blob])
        return await asyncio.to_thread(blobs.read, file.blob)

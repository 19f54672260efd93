"""Finds what a follow-up, or a thread's turn, inherits. For a fork, see `fork.py`."""

import contextlib
import dataclasses

from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.jobs import diff
from chordal.service.jobs.limits import changed_limits
from chordal.service.new_jobs import job_ids
from chordal.service.new_jobs.new_job import JobRequest, Workspace
from chordal_cluster.earlier_work import accounts
from chordal_cluster.earlier_work.predecessor import InheritedFiles, Predecessor
from chordal_cluster.repository import commits, series
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import JobRef, StoredJob
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace import tree
from chordal_cluster.workspace.tree import Snapshot
from chordal_schemas.errors import DamagedError, InputError, NotFoundError, StateError
from chordal_schemas.limits import JobLimits


async def of(cluster: ClusterHandle, request: JobRequest) -> Predecessor:
    scope, thread = arguments.name("scope", request.scope), arguments.name("thread", request.thread)
    team, given = cluster.team, request.predecessor
    if request.follow is not None:
        if thread is not None:
            raise InputError("Give a thread or a job to follow, and not both.")
        # Asking again gives the same job, even once the one that it followed is gone.
        own = job_ids.of(team.name, scope, request.id)
        if request.id is not None and await job_ids.is_taken(cluster, own):
            again = await (await cluster.jobs()).load(own, subtasks=False, outputs=False)
            return Predecessor(_limits_after(again, team), again.job_settings.model)
        followed = await cluster.load(request.follow)
        return await _followed(cluster, followed, scope, request.workspace)
    if thread is not None and not request.quota:  # A `user` has the server's limits.
        jobs = await cluster.jobs()
        with contextlib.suppress(NotFoundError, DamagedError):
            for turn in await jobs.newest(team.name, scope, 1, thread):
                last = await jobs.load(JobRef(team.name, turn.id), subtasks=False, outputs=False)
                return dataclasses.replace(given, limits=_limits_after(last, team))
    return given


def _limits_after(job: StoredJob, team: Team) -> JobLimits:
    """Those that callers gave the job. The rest are the team file's, as it is now."""
    given, teams = JobLimits.of(job.shown.limits).given, {"", *team.tree()}
    kept = {key: value for key, value in given.items() if key.rpartition(".")[0] in teams}
    return changed_limits(team.spec.limits, kept)


async def _followed(
    cluster: ClusterHandle, job: StoredJob, scope: str | None, given: Workspace | None
) -> Predecessor:
    settings, submission = job.job_settings, job.submission
    if (job.root.team, settings.scope) != (cluster.team.name, scope):
        raise NotFoundError(f"There is no job {job.ref.id} in this team and scope to follow.")
    if not job.shown.ended:
        raise StateError(f"Job {job.ref.id} is {job.shown.state}. Follow it once it ends.")
    # An eval that is not live has only pretended to have effects.
    pretended = settings.eval and not settings.eval.live
    said = f"{submission.said_before}\n{submission.goal}"[-16_000:]
    return Predecessor(
        limits=_limits_after(job, cluster.team),
        model=settings.model,
        context=settings.context,
        account=accounts.for_follow_up(dataclasses.replace(job, tally={}) if pretended else job),
        said=said if job.ref == job.root else "",  # A sub-team's goal is a model's.
        files=await _files(await cluster.jobs(), job, given),
        family=None if pretended else job.root.id,
    )


async def _files(jobs: Jobs, job: StoredJob, given: Workspace | None) -> InheritedFiles | None:
    """The job's merged files or, if its folder is given again, that with the changes it lacks."""
    before = job.job_settings
    if given is None and (before.workspace or job.shown.has_changes):
        async with diff.files_of(jobs, job) as found:
            files, start = Snapshot(found.merged.files), await series.left_by(found.blobs, job)
            stored = {file.blob for each in (*found.starts, files.tree) for file in each.values()}
            stored |= await start.blobs(found.blobs) if start else set()
            files.contents = dict.fromkeys(stored, _gone)
            for blob in tree.blobs_in(found.changes):
                files.add(found.blobs.read(blob))
        starts = list(zip(found.jobs, found.starts, strict=True))
        return InheritedFiles(files, starts, [before], start)
    if given and given.unapplied and given.origin == before.folder:
        async with diff.files_of(jobs, job) as found:
            changes, left = await given.unapplied(found), await series.left_by(found.blobs, job)
            start = given.base and given.base.going_on_from(left, changes)
            stored_files = dict.fromkeys(commits.blobs_in(start.inherited if start else ()), _gone)
            files = Snapshot(tree.patched(given.files.tree, changes), {**stored_files})
            for file in filter(None, (after for _, after in changes.values())):
                files.add(found.blobs.read(file.blob))
        return InheritedFiles(files, [(job.ref.id, given.files.tree)], [before], start)
    return None


def _gone() -> bytes:
    """Stands for a content that the cluster holds already, so is read only if that has changed."""
    raise StateError("The job to follow was deleted while its files were being read.")

"""Gives a job that follows another that one's settings and files, and an account of it."""

import contextlib
import dataclasses
from typing import Any

from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.jobs import diff
from chordal.service.new_jobs.new_job import CheckedJob, JobRequest
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import JobRef, StoredJob
from chordal_cluster.workspace import tree
from chordal_cluster.workspace.tree import Snapshot
from chordal_schemas.errors import DamagedError, NotFoundError, StateError
from chordal_schemas.limits import JobLimits
from chordal_schemas.text import as_text, clip, excerpt, valid_text

FOLLOWED_RESULTS = 40


async def with_inherited(cluster: ClusterHandle, request: JobRequest) -> JobRequest:
    """A follow-up or a turn keeps the limits that the job before it was given, unless it gives
    its own. The rest are the team file's, as it is now. A follow-up also keeps the model.
    """
    if (earlier := await _job_before(cluster, request)) is None:
        return request
    given, teams = JobLimits.of(earlier.shown.limits).given, {"", *cluster.team.tree()}
    limits = {key: value for key, value in given.items() if key.rpartition(".")[0] in teams}
    limits |= request.limits or {}
    model = request.model or (earlier.job_settings.model if request.follow else None)
    return dataclasses.replace(request, limits=limits, model=model)


async def _job_before(cluster: ClusterHandle, request: JobRequest) -> StoredJob | None:
    for what, name in (("scope", request.scope), ("thread", request.thread)):
        arguments.name(what, name)
    scope, team, found = request.scope and valid_text(request.scope), cluster.team.name, None
    # A follow-up is refused later if its job is gone, unless its id has been submitted already.
    with contextlib.suppress(NotFoundError, DamagedError):
        if request.follow is not None:
            found = await cluster.find(request.follow)
        elif request.thread is not None and not request.quota:  # A `user` has the server's limits.
            turns = await (await cluster.jobs()).newest(team, scope, 1, valid_text(request.thread))
            found = JobRef(team, turns[0].id) if turns else None
        if found:
            earlier = await (await cluster.jobs()).load(found, subtasks=False, outputs=False)
            return earlier if (earlier.root.team, earlier.shown.scope) == (team, scope) else None
    return None


async def continued(
    jobs: Jobs, new: CheckedJob, earlier: StoredJob, request: JobRequest
) -> CheckedJob:
    """`new` as the next job of a conversation. It has the earlier one's files, or its changes."""
    before, given = earlier.job_settings, request.workspace
    if before.scope != new.job_settings.scope or earlier.root.team != new.job.team:
        raise NotFoundError(f"There is no job {earlier.ref.id} in this team and scope to follow.")
    if not earlier.shown.ended:
        raise StateError(f"Job {earlier.ref.id} is {earlier.shown.state}. Follow it once it ends.")
    settings: dict[str, Any] = {"context": before.context} if request.context is None else {}
    submission: dict[str, Any] = {"background": _account_of(earlier)}
    if earlier.ref == earlier.root:
        said = f"{earlier.submission.said_before}\n{earlier.submission.goal}"
        submission["said_before"] = said[-16_000:]
    files = new.files
    if given is None and (before.workspace or earlier.shown.has_changes):
        async with diff.files_of(jobs, earlier) as merged:
            files, submission["followed"] = diff.inherit(merged)
        settings |= {
            "origin": submission["followed"][0][1],
            "folder": before.folder,
            "lent": before.lent,
        }
    elif given and given.unapplied and given.origin == before.folder:
        async with diff.files_of(jobs, earlier) as merged:
            changes = await given.unapplied(merged)
            files = Snapshot(tree.patched(files.tree, changes), files.contents)
            for file in filter(None, (after for _, after in changes.values())):
                files.add(merged.blob_cache.read(file.blob))
        submission["followed"] = [(earlier.ref.id, new.job_settings.workspace)]
    if "followed" in submission:
        settings["untrusted"] = before.untrusted
        settings["workspace"] = files.add(tree.encode(files.tree))
    return dataclasses.replace(
        new,
        submission=new.submission.model_copy(update=submission),
        job_settings=new.job_settings.model_copy(update=settings),
        files=files,
        # An eval that is not live has only pretended to have effects.
        follows=None if before.eval and not before.eval.live else earlier.root,
    )


def _account_of(job: StoredJob) -> str:
    """What a job that follows this one is told of it."""
    shown = job.shown
    parts = [
        excerpt(job.submission.background, 16_000),
        f"An earlier goal: {excerpt(shown.goal, 8000)}",
    ]
    if job.submission.input is not None:
        parts.append(f"Its input: {excerpt(as_text(job.submission.input), 2000)}")
    subtasks = [each.shown for each in job.subtasks[-FOLLOWED_RESULTS:]]
    for each in subtasks:
        result = as_text(each.output) if each.state == "done" else each.error or ""
        heading = f"Its subtask for {each.worker} ({clip(each.instruction, 100)}), {each.state}"
        parts.append(f"{heading}: {excerpt(result, 16_000 // len(subtasks))}")
    if shown.state == "done":
        parts.append(f"Its answer: {excerpt(as_text(shown.answer), 8000)}")
    else:
        parts.append(f"It ended as {shown.state}: {shown.error}")
    return "\n\n".join(filter(None, parts))

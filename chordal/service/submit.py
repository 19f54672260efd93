"""Checks all that a caller gives for a new job, and only then starts or stores anything."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chordal.files import apply
from chordal.service import diff
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.extraction import documents
from chordal_cluster.models import catalog, prices
from chordal_cluster.store import ids
from chordal_cluster.store.blobs import Blobs
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import JobRef, StoredJob
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace import snapshot, tree
from chordal_cluster.workspace.tree import Snapshot
from chordal_schemas import plan, size_limits
from chordal_schemas.errors import InputError, NotFoundError, StateError
from chordal_schemas.plan import EarlierRounds, PlannedSubtask
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.team.spec import Limits
from chordal_schemas.text import as_text, clip, excerpt
from chordal_schemas.validation import MistakesError, validated

File = str | os.PathLike[str]
FOLLOWED_RESULTS = 40


@dataclass(frozen=True)
class NewJob:
    job: JobRef
    submission: Submission
    job_settings: JobSettings
    limits: Limits
    files: Snapshot


def job_id(team: str, scope: str | None, key: str) -> str:
    return ids.derived(team, scope, key)


def prepare(
    team: Team,
    model: str | None,
    goal: str,
    input: Any = None,
    context: Mapping[str, Any] | os.PathLike[str] | None = None,
    plan: Any = None,
    workspace: File | None = None,
    limits: Mapping[str, Any] | None = None,
    id: str | None = None,
    scope: str | None = None,
) -> NewJob:
    if not isinstance(goal, str):
        raise InputError(f"The goal should be text, not {type(goal).__name__}. Give data as input.")
    for what, name in (("id", id), ("scope", scope)):
        if name is not None and not (isinstance(name, str) and 0 < len(name) <= 500):
            raise InputError(f"The {what} should be text of 1 to 500 characters.")
    if not goal.strip() and input is None and plan is None and not team.spec.supervisor.plan:
        raise InputError('Give the job a goal, as in: chordal run "Compare three CRM tools"')

    chosen = changed_limits(team.spec.limits, limits)
    if isinstance(input, os.PathLike):
        input = documents.read_any(Path(input), size_limits.INPUT_BYTES)
    submission = Submission(
        goal=size_limits.plain(goal, "The goal", size_limits.GOAL_BYTES),
        input=size_limits.plain(input, "The input", size_limits.INPUT_BYTES),
        plan=None if plan is None else _plan(plan, team, chosen),
    )
    check_models(team, model, chosen, planned=plan is not None)
    files = Snapshot() if workspace is None else snapshot.take(Path(workspace))
    listing = None if workspace is None else files.add(tree.encode(files.tree))
    scope = scope and size_limits.valid_text(scope)
    folder = None if workspace is None else size_limits.valid_text(str(Path(workspace).resolve()))
    job_settings = JobSettings(
        context=_context(context),
        model=model,
        scope=scope,
        workspace=listing,
        origin=listing,
        folder=folder,
        left_out=list(map(size_limits.valid_text, files.left_out)),
    )
    job = JobRef(team.name, ids.fresh() if id is None else job_id(team.name, scope, id))
    return NewJob(job, submission, job_settings, chosen, files)


def check_models(team: Team, model: str | None, limits: Limits, planned: bool) -> None:
    if model:
        catalog.choose(team.models, None, "", model)
    if limits.usd is not None:
        for resolved in team.models_used(model, planned):
            prices.require(resolved)


async def place(cluster: ClusterHandle, new_job: NewJob, start: bool) -> None:
    """Store the job. With `start`, the local cluster's missing parts are started first."""
    jobs, spec = await cluster.jobs(), cluster.team.spec
    await jobs.check_room()
    lane = cluster.own_processes.lane if cluster.own_processes else None
    if start and cluster.is_local:
        await asyncio.to_thread(_start_local_models, cluster, new_job.submission.plan is not None)
        lane = await cluster.serve()
    await Blobs(jobs.connection, new_job.job.team).put(new_job.files.contents)
    given = (
        new_job.job,
        new_job.submission,
        new_job.job_settings,
        new_job.limits,
        list(new_job.files.contents),
    )
    await jobs.submit(
        *given, spec.retention_days, lane, spec.notify is not None, cluster.team.roster
    )
    if cluster.is_local and lane is None:
        cluster.submitted.append(new_job.job)
    elif cluster.is_local:
        cluster.served.add(new_job.job)


def _start_local_models(cluster: ClusterHandle, planned: bool) -> None:
    """Here rather than in a worker, so that the user sees the download."""
    for resolved in cluster.team.models_used(cluster.settings.model, planned):
        if resolved.is_local:
            from chordal_cluster.models import local

            local.serve(resolved.spec.name)


def changed_limits(limits: Limits, changes: Mapping[str, Any] | None) -> Limits:
    for name, value in (changes or {}).items():
        if value is None:
            raise InputError(f"The limit {name} needs a number.")
    try:
        return validated(Limits, limits.model_dump() | dict(changes or {}))
    except MistakesError as error:
        raise InputError(f"The limit {error}") from None


def _plan(given: Any, team: Team, limits: Limits) -> list[PlannedSubtask]:
    def checked(data: Any) -> list[PlannedSubtask]:
        data = size_limits.plain(data, "The plan", size_limits.PLAN_BYTES)
        return plan.check(data, list(team.spec.workers), EarlierRounds(), limits.subtasks)

    if not isinstance(given, str | os.PathLike):
        return checked(given)
    if (template := team.spec.plans.get(str(given))) and not os.path.isfile(given):
        return checked(template.subtasks)
    document = documents.read(Path(given), size_limits.PLAN_BYTES)
    with document.blamed():
        return checked(document.data)


def _context(given: Any) -> dict[str, Any]:
    where = ""
    if isinstance(given, os.PathLike):
        where, given = f"{given}:1: ", documents.read(Path(given), size_limits.CONTEXT_BYTES).data
    elif given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(
            f'{where}The context should be a JSON object, such as {{"customer": "c-7"}}.'
        )
    return dict(size_limits.plain(dict(given), "The context", size_limits.CONTEXT_BYTES))


async def following(jobs: Jobs, new_job: NewJob, earlier: StoredJob, keep_context: bool) -> NewJob:
    """`order` as the next job of a conversation. It has the earlier one's files, or its changes."""
    if (
        earlier.job_settings.scope != new_job.job_settings.scope
        or earlier.root.team != new_job.job.team
    ):
        raise NotFoundError(f"There is no job {earlier.ref.id} in this team and scope to follow.")
    if not earlier.shown.ended:
        raise StateError(f"Job {earlier.ref.id} is {earlier.shown.state}. Follow it once it ends.")
    job_settings: dict[str, Any] = {"context": earlier.job_settings.context} if keep_context else {}
    submission: dict[str, Any] = {"background": _account_of(earlier)}
    files = new_job.files
    had_files = earlier.job_settings.workspace or any(each.changes for each in earlier.subtasks)
    if had_files and new_job.job_settings.workspace is None:
        async with diff.files_of(jobs, earlier) as merged:
            files, submission["followed"] = diff.inherit(merged)
        job_settings |= {
            "origin": submission["followed"][0][1],
            "folder": earlier.job_settings.folder,
        }
    elif new_job.job_settings.folder and new_job.job_settings.folder == earlier.job_settings.folder:
        async with diff.files_of(jobs, earlier) as merged:
            refusal = f"Job {earlier.ref.id} cannot be followed with this --workspace"
            folder, changes = Path(new_job.job_settings.folder), {}
            if not apply.was_applied(merged, folder):
                changes = await apply.unapplied(merged, folder, refusal)
            files = Snapshot(tree.patched(files.tree, changes), files.contents)
            for file in filter(None, (new for _, new in changes.values())):
                files.add(merged.blob_cache.read(file.blob))
        submission["followed"] = [(earlier.ref.id, new_job.job_settings.workspace)]
    if "followed" in submission:
        job_settings["workspace"] = files.add(tree.encode(files.tree))
    return NewJob(
        new_job.job,
        new_job.submission.model_copy(update=submission),
        new_job.job_settings.model_copy(update=job_settings),
        new_job.limits,
        files,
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
    subtasks = shown.subtasks[-FOLLOWED_RESULTS:]
    for each in subtasks:
        result = as_text(each.output) if each.state == "done" else each.error or ""
        heading = f"Its subtask for {each.worker} ({clip(each.instruction, 100)}), {each.state}"
        parts.append(f"{heading}: {excerpt(result, 16_000 // len(subtasks))}")
    if shown.state == "done":
        parts.append(f"Its answer: {excerpt(as_text(shown.answer), 8000)}")
    else:
        parts.append(f"It ended as {shown.state}: {shown.error}")
    return "\n\n".join(filter(None, parts))

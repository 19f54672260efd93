"""Checks all that a caller gives for a new job, and only then starts or stores anything."""

import asyncio
import dataclasses

from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.jobs.limits import changed_limits, check_models
from chordal.service.new_jobs import follow_up, given_plan, job_ids
from chordal.service.new_jobs.new_job import CheckedJob, JobRequest
from chordal_cluster.models import catalog
from chordal_cluster.store import submissions
from chordal_cluster.store.blobs import Blobs
from chordal_cluster.store.rows import JobRef
from chordal_cluster.store.submissions import EncodedJob
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace import tree
from chordal_cluster.workspace.tree import Snapshot
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.job import Job
from chordal_schemas.submission import JobSettings, Submission
from chordal_schemas.text import valid_text

EVAL_DAYS = 30


async def submit(cluster: ClusterHandle, request: JobRequest, start: bool = False) -> Job:
    """With `start`, the local cluster's missing parts are started first."""
    request = await follow_up.with_inherited(cluster, request)
    model = request.model or cluster.settings.model
    new = await asyncio.to_thread(lambda: checked(cluster.team, model, request))
    if cluster.settings.base_url and not model:
        planned, override = request.plan is not None, new.job_settings.model_override
        used = cluster.team.models_used(None, planned, override)
        if any(each.setting == catalog.UNNAMED for each in used):
            raise InputError(catalog.NEEDS_MODEL)
    sandbox = cluster.team.spec.sandbox
    if cluster.is_local and request.workspace and sandbox.enabled and not sandbox.setup:
        lending = new.job_settings.model_copy(update={"lent": list(request.workspace.lent)})
        new = dataclasses.replace(new, job_settings=lending)
    jobs = await cluster.jobs()
    job = new.job
    if request.id is None or not await jobs.find([new.job.team], new.job.id):
        if request.follow is not None:
            new = await follow_up.continued(jobs, new, await cluster.load(request.follow), request)
        # A schedule's plan fails in its job, where people will see it.
        if new.submission.plan and not request.tick:
            await asyncio.to_thread(given_plan.check_filled_in, new, cluster.team)
        job = await _store(cluster, new, start, request)
    stored = await jobs.load(job, brief=True)
    if job == new.job:  # Otherwise it was the answer to another job's question.
        job_ids.check_same(stored, new.submission)
    return stored.shown


def checked(
    team: Team, model: str | None, request: JobRequest, price_models: bool = True
) -> CheckedJob:
    goal, planned, workspace = request.goal, request.plan is not None, request.workspace
    if not isinstance(goal, str):
        raise InputError(f"The goal should be text, not {type(goal).__name__}. Give data as input.")
    for what in ("id", "scope", "thread"):
        arguments.name(what, getattr(request, what))
    arguments.name("model", model or None)
    if not (goal.strip() or request.input is not None or planned or team.spec.supervisor.plan):
        raise InputError('Give the job a goal, such as "Compare three CRM tools".')

    if request.thread is not None and request.follow is not None:
        raise InputError("Give a thread or a job to follow, and not both.")
    if request.check is not None and not (
        isinstance(request.check, str) and request.check.strip() and "\0" not in request.check
    ):
        raise InputError('The check should be a shell command, such as "pytest -q".')

    limits = changed_limits(team.spec.limits, request.limits)
    submission = Submission(
        goal=size_limits.plain(goal, "The goal", size_limits.GOAL_BYTES),
        input=size_limits.plain(request.input, "The input", size_limits.INPUT_BYTES),
        plan=given_plan.checked(request.plan, team, limits) if planned else None,
        history=valid_text(request.history or ""),
        said_before=valid_text(request.said_before),
    )
    if price_models:
        check_models(team, model, limits, planned, request.eval.model if request.eval else None)
    files = workspace.files if workspace else Snapshot()
    listing = files.add(tree.encode(files.tree)) if workspace else None
    scope = request.scope and valid_text(request.scope)
    job_settings = JobSettings(
        context=arguments.context(request.context),
        model=model,
        scope=scope,
        workspace=listing,
        origin=listing,
        folder=workspace.origin if workspace else None,
        left_out=list(map(valid_text, files.left_out)),
        check=request.check and size_limits.plain(request.check, "The check", 100_000),
        thread=request.thread and valid_text(request.thread),
        own_history=request.history is not None,
        untrusted=bool(workspace and workspace.untrusted),
        eval=request.eval,
    )
    job_id = job_ids.of(team.name, scope, request.id)
    if request.id is not None:
        submission = submission.model_copy(
            update={"digest": job_ids.digest_of(submission, listing)}
        )
    return CheckedJob(JobRef(team.name, job_id), submission, job_settings, limits, files)


async def _store(
    cluster: ClusterHandle, new_job: CheckedJob, start: bool, request: JobRequest
) -> JobRef:
    jobs, spec = await cluster.jobs(), cluster.team.spec
    await jobs.connection.check_persistence()
    await jobs.check_room()
    lane = cluster.own_processes.lane if cluster.own_processes else None
    if start and cluster.is_local:
        await asyncio.to_thread(_start_local_models, cluster, new_job)
        lane = await cluster.serve()
    days, notify = spec.retention_days, spec.notify is not None
    if new_job.job_settings.eval:  # It is in no list, so nobody would ever delete it.
        days, notify = min(days or EVAL_DAYS, EVAL_DAYS), False
    given = new_job.job, new_job.submission, new_job.job_settings, new_job.limits
    encoded = await asyncio.to_thread(EncodedJob.of, *given, days, lane, notify)
    contents, upload = new_job.files.contents, None
    if request.quota and (contents or len(encoded.submission) > submissions.LARGE_BYTES):
        sizes = [len(read()) for read in contents.values()]
        upload = await request.quota.make_room(
            jobs.connection, spec.name, len(encoded.submission), sizes
        )
    await Blobs(jobs.connection, new_job.job.team).put(contents)
    job = await submissions.submit(
        jobs.connection,
        encoded,
        list(contents),
        cluster.team.roster,
        request.tick,
        new_job.follows,
        request.conversation,
        request.quota,
        upload,
    )
    if cluster.is_local and lane is None:
        cluster.submitted.append(job)
    elif cluster.is_local:
        cluster.served.add(job)
    return job


def _start_local_models(cluster: ClusterHandle, new_job: CheckedJob) -> None:
    """Here rather than in a worker, so that the user sees the download."""
    planned, override = new_job.submission.plan is not None, new_job.job_settings.model_override
    for resolved in cluster.team.models_used(new_job.job_settings.model, planned, override):
        if resolved.is_local:
            from chordal_cluster.models.local import llama_server

            llama_server.serve(resolved.spec.name)

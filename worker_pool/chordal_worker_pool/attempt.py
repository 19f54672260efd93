"""Runs one attempt at a subtask, and settles it or schedules the next."""

import logging
import random
from contextlib import AsyncExitStack
from typing import Any

from chordal_cluster import fingerprint, secrets
from chordal_cluster.isolation.calls import CodeFailed
from chordal_cluster.isolation.team_function import CrashesAlone
from chordal_cluster.models.provider_errors import ModelFailure
from chordal_cluster.sandbox import checks
from chordal_cluster.store.lease import Lease, SubtaskResult
from chordal_schemas.assignment import Assignment
from chordal_schemas.errors import InputError, SetupError
from chordal_schemas.team.spec import WORKSPACE_TOOLS, WorkerSpec
from chordal_worker_pool.files.subtask_files import GUIDES, SubtaskFiles
from chordal_worker_pool.worker import Attempt, AttemptFailed, SubtaskFailed, Worker

log = logging.getLogger("chordal")
FIRST_BACKOFF = 1.0
LONGEST_BACKOFF = 60.0


async def run(worker: Worker, lease: Lease) -> str:
    """Returns the state in which the subtask settled. Raises `LeaseEnded` if it has not."""
    try:
        await _succeed(worker, lease)
    except CrashesAlone as error:
        await lease.fail(str(error))
    except (AttemptFailed, CodeFailed, InputError) as error:
        log.info("Attempt %d failed.", lease.attempt)
        if lease.tries_used < worker.spec.tries and worker.spec.kind != "team":
            await lease.retry(str(error), backoff(lease.tries_used))
        await lease.fail(str(error))
    except SubtaskFailed as error:
        await lease.fail(str(error), error.fatal, error.resumable)
    except SetupError as error:
        await lease.fail(str(error), fatal=True, resumable=True)
    except ModelFailure as error:
        await lease.fail(
            str(error), error.fatal, resumable=error.kind not in ("too_long", "refused")
        )
    else:
        log.info("Done.")
        return "done"
    log.info("Failed.")
    return "failed"


async def _succeed(worker: Worker, lease: Lease) -> None:
    try:
        task_files = SubtaskFiles(worker.node.blob_cache, lease)
        with lease.stopwatch.stopped():
            await task_files.prepare()
        cache_id = _cache_id(worker, lease, task_files)
        # A redo means that the last result was not good enough.
        found = await lease.cached(cache_id) if cache_id and not lease.lineage else None
        if found and await task_files.adopt(found):
            await lease.succeed(found, cached=True)
        else:
            await lease.succeed(await _attempt(worker, lease, task_files), cache_id)
    except (
        AttemptFailed,
        CodeFailed,
        InputError,
        SubtaskFailed,
        SetupError,
        ModelFailure,
    ) as error:
        await worker.node.excuse(lease, error)
        raise


def backoff(tries_used: int) -> float:
    longest = min(FIRST_BACKOFF * 2.0 ** min(tries_used - 1, 20), LONGEST_BACKOFF)
    return longest * random.uniform(0.5, 1)


async def _attempt(worker: Worker, lease: Lease, task_files: SubtaskFiles) -> SubtaskResult:
    spec = worker.spec
    async with AsyncExitStack() as stack:
        workspace = None
        if _needs_copy(spec, task_files):
            with lease.stopwatch.stopped():
                workspace = str((await stack.enter_async_context(task_files.laid_out())).folder)
        assignment = Assignment(
            instruction=lease.subtask.instruction,
            input=lease.input,
            criteria=lease.subtask.criteria,
            results=lease.results,
            context=lease.job_settings.context,
            attempt=lease.attempt,
            feedback=lease.feedback,
            key=lease.key,
            workspace=workspace,
        )
        attempt = Attempt(worker, lease, assignment, task_files)
        try:
            async with lease.stopwatch.limit(spec.timeout):
                output = await worker.runner.run(attempt)
                output = await worker.output.check(
                    worker.node, output, spec.kind in ("agent", "team")
                )
                if spec.kind in ("function", "command"):
                    output = secrets.hide_in(output)
                # Taken before the check, whose leavings are not the worker's changes.
                result = await task_files.result(output)
                await _check(attempt, output)
        except TimeoutError:
            text = f"The attempt timed out after {spec.timeout:g} s, its worker's `timeout`."
            raise AttemptFailed(text) from None
    return result


def _needs_copy(spec: WorkerSpec, task_files: SubtaskFiles) -> bool:
    if spec.kind in ("function", "command") and not task_files.is_bare:
        return True
    return bool(spec.check) or any(tool.use in WORKSPACE_TOOLS for tool in spec.tools)


async def _check(attempt: Attempt, output: Any) -> None:
    worker, lease = attempt.worker, attempt.lease
    if worker.spec.check and attempt.workspace:
        before = await lease.jobs.ancestors(lease.job, lease.message.number)
        subtasks = [(row["number"], row["id"]) for row in reversed(before)]
        subtasks.append((lease.message.number, lease.subtask.id))
        where = worker.node, worker.team, lease
        if said := await checks.failure(
            *where, worker.spec.check, attempt.workspace, output, subtasks
        ):
            raise AttemptFailed(said)


def _cache_id(worker: Worker, lease: Lease, task_files: SubtaskFiles) -> str | None:
    if not worker.spec.cache:
        return None
    model = None
    if worker.spec.kind == "agent":
        spec = worker.team.model(worker.name, worker.node.default_model(lease)).spec
        model = spec.name, spec.base_url, spec.max_output_tokens
    # With no instructions, an agent is told its description.
    unused = {"tries", "timeout", *(["description"] if worker.spec.instructions.strip() else [])}
    definition = worker.spec.model_dump(exclude=unused)
    asked = lease.subtask.instruction, lease.subtask.criteria, lease.input, lease.results
    job_settings = (
        lease.job_settings.context,
        lease.job_settings.scope,
        task_files.start,
        [task_files.whole.get(name) for name in GUIDES] if worker.spec.kind == "agent" else [],
        worker.team.spec.sandbox.model_dump(),
    )
    return fingerprint.digest(
        lease.home, worker.name, definition, worker.code, model, asked, job_settings
    )

"""Runs one attempt at a subtask, and settles it or schedules the next."""

import logging
from contextlib import AsyncExitStack
from typing import Any

from chordal_cluster import secrets
from chordal_cluster.runtime import sick_machine
from chordal_cluster.sandbox import checks
from chordal_cluster.store.lease import Lease
from chordal_cluster.store.subtasks import (
    SubtaskResult,
    cached_result,
    finish_subtask,
)
from chordal_schemas.assignment import Assignment
from chordal_schemas.team.spec import WORKSPACE_TOOLS, WorkerSpec
from chordal_worker_pool import retries
from chordal_worker_pool.cache import cache_id_of
from chordal_worker_pool.files.subtask_files import SubtaskFiles
from chordal_worker_pool.worker import Attempt, AttemptFailed, Worker

log = logging.getLogger("chordal")


async def run(worker: Worker, lease: Lease) -> str:
    """Returns the state in which the subtask settled. Raises `LeaseEnded` if it has not."""
    try:
        await _succeed(worker, lease)
    except retries.FAILURES as error:
        await sick_machine.hand_back_if_at_fault(worker.node, lease, error)
        await retries.retry_or_fail(lease, worker.spec, error)
        log.info("Failed.")
        return "failed"
    log.info("Done.")
    return "done"


async def _succeed(worker: Worker, lease: Lease) -> None:
    task_files = SubtaskFiles(worker.node.blob_cache, lease)
    with lease.stopwatch.stopped():
        await task_files.prepare()
    cache_id = cache_id_of(worker, lease, task_files)
    # A redo means that the last result was not good enough.
    found = await cached_result(lease, cache_id) if cache_id and not lease.lineage else None
    if found and await task_files.adopt(found):
        await finish_subtask(lease, found, cached=True)
    else:
        await finish_subtask(lease, await _attempt(worker, lease, task_files), cache_id)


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
                output = await worker.output.check(output, spec.kind in ("agent", "team"))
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

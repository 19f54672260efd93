"""Runs one attempt at a subtask, and settles it or schedules the next."""

import logging
import random
from contextlib import AsyncExitStack
from typing import Any

from chordal_cluster import fingerprint, secrets
from chordal_cluster.isolation.calls import CodeFailed
from chordal_cluster.isolation.team_function import Crashes
from chordal_cluster.models.provider_errors import ModelFailure
from chordal_cluster.sandbox import checks
from chordal_cluster.store.lease import Lease, Product
from chordal_schemas.assignment import Assignment
from chordal_schemas.errors import InputError, SetupError
from chordal_schemas.team.spec import WORKSPACE_TOOLS, WorkerSpec
from chordal_worker_pool.files.subtask_files import GUIDES, Desk
from chordal_worker_pool.worker import Attempt, AttemptFailed, SubtaskFailed, Worker

log = logging.getLogger("chordal")
FIRST_BACKOFF = 1.0
LONGEST_BACKOFF = 60.0


async def run(worker: Worker, lease: Lease) -> str:
    """Returns the state in which the subtask settled. Raises `LeaseEnded` if it has not."""
    try:
        await _succeed(worker, lease)
    except Crashes as error:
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
        desk = Desk(worker.node.shelf, lease)
        with lease.stopwatch.stopped():
            await desk.prepare()
        cache_id = _cache_id(worker, lease, desk)
        # A redo means that the last result was not good enough.
        found = await lease.cached(cache_id) if cache_id and not lease.lineage else None
        if found and await desk.adopt(found):
            await lease.succeed(found, cached=True)
        else:
            await lease.succeed(await _attempt(worker, lease, desk), cache_id)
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


async def _attempt(worker: Worker, lease: Lease, desk: Desk) -> Product:
    spec = worker.spec
    async with AsyncExitStack() as stack:
        workspace = None
        if _needs_copy(spec, desk):
            with lease.stopwatch.stopped():
                workspace = str((await stack.enter_async_context(desk.laid_out())).folder)
        assignment = Assignment(
            instruction=lease.subtask.instruction,
            input=lease.input,
            criteria=lease.subtask.criteria,
            results=lease.results,
            context=lease.setting.context,
            attempt=lease.attempt,
            feedback=lease.feedback,
            key=lease.key,
            workspace=workspace,
        )
        attempt = Attempt(worker, lease, assignment, desk)
        try:
            async with lease.stopwatch.limit(spec.timeout):
                output = await worker.runner.run(attempt)
                output = await worker.output.check(
                    worker.node, output, spec.kind in ("agent", "team")
                )
                if spec.kind in ("function", "command"):
                    output = secrets.hide_in(output)
                # Taken before the check, whose leavings are not the worker's changes.
                product = await desk.product(output)
                await _check(attempt, output)
        except TimeoutError:
            text = f"The attempt timed out after {spec.timeout:g} s, its worker's `timeout`."
            raise AttemptFailed(text) from None
    return product


def _needs_copy(spec: WorkerSpec, desk: Desk) -> bool:
    if spec.kind in ("function", "command") and not desk.is_bare:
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


def _cache_id(worker: Worker, lease: Lease, desk: Desk) -> str | None:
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
    setting = (
        lease.setting.context,
        lease.setting.scope,
        desk.start,
        [desk.whole.get(name) for name in GUIDES] if worker.spec.kind == "agent" else [],
        worker.team.spec.sandbox.model_dump(),
    )
    return fingerprint.digest(
        lease.home, worker.name, definition, worker.code, model, asked, setting
    )

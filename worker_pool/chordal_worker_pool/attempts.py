"""Runs one attempt at a subtask, and settles it or schedules the next."""

import logging
import random
from contextlib import AsyncExitStack
from typing import Any

from chordal_cluster import fingerprint
from chordal_cluster.calls import CodeFailed
from chordal_cluster.models.failures import ModelFailure
from chordal_cluster.store import rows
from chordal_cluster.store.blobs import Blobs
from chordal_cluster.store.lease import Lease
from chordal_schemas.assignment import Assignment
from chordal_schemas.errors import InputError
from chordal_worker_pool.worker import Attempt, AttemptFailed, SubtaskFailed, Worker

log = logging.getLogger("chordal")
FIRST_BACKOFF = 1.0
LONGEST_BACKOFF = 60.0


async def run(worker: Worker, lease: Lease) -> str:
    """Returns the state in which the subtask settled. Raises `LeaseEnded` if it has not."""
    try:
        cache_id = _cache_id(worker, lease)
        # A redo means that the last result was not good enough.
        if cache_id and not lease.lineage and (found := await lease.cached(cache_id)):
            await lease.succeed(rows.loads(found), cached=True)
        else:
            await lease.succeed(await _attempt(worker, lease), cache_id)
    except (AttemptFailed, CodeFailed, InputError) as error:
        log.info("Attempt %d failed.", lease.attempt)
        if lease.tries_used < worker.spec.tries and worker.spec.kind != "team":
            await lease.retry(str(error), backoff(lease.tries_used))
        await lease.fail(str(error))
    except SubtaskFailed as error:
        await lease.fail(str(error), error.fatal, error.resumable)
    except ModelFailure as error:
        await lease.fail(
            str(error), error.fatal, resumable=error.kind not in ("too_long", "refused")
        )
    else:
        log.info("Done.")
        return "done"
    log.info("Failed.")
    return "failed"


def backoff(tries_used: int) -> float:
    longest = min(FIRST_BACKOFF * 2.0 ** min(tries_used - 1, 20), LONGEST_BACKOFF)
    return longest * random.uniform(0.5, 1)


async def _attempt(worker: Worker, lease: Lease) -> Any:
    async with AsyncExitStack() as stack:
        workspace = None
        if lease.setting.workspace and worker.spec.kind != "team":
            with lease.stopwatch.stopped():
                copies, blobs = worker.node.copies, Blobs(lease.connection, lease.home)
                files = await copies.tree(blobs, lease.setting.workspace)
                workspace = str(await stack.enter_async_context(copies.of(blobs, files)))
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
        try:
            async with lease.stopwatch.limit(worker.spec.timeout):
                output = await worker.runner.run(Attempt(worker, lease, assignment))
        except TimeoutError:
            text = f"The attempt timed out after {worker.spec.timeout:g} s, its worker's `timeout`."
            raise AttemptFailed(text) from None
    return await worker.output.check(output, written=worker.spec.kind in ("agent", "team"))


def _cache_id(worker: Worker, lease: Lease) -> str | None:
    if not worker.spec.cache:
        return None
    model = None
    if worker.spec.kind == "agent":
        spec = worker.team.model(worker.name, worker.node.default_model(lease)).spec
        model = spec.name, spec.base_url, spec.max_output_tokens
    definition = worker.spec.model_dump(exclude={"description", "tries", "timeout"})
    asked = lease.subtask.instruction, lease.subtask.criteria, lease.input, lease.results
    setting = lease.setting.model_dump(exclude={"model"})
    return fingerprint.digest(
        lease.home, worker.name, definition, worker.code, model, asked, setting
    )

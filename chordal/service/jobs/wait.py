"""Waits on a job. All of a client's waiters share its two connections, and need no thread."""

import asyncio
import contextlib
import errno
import math
import tempfile
import time
from collections.abc import AsyncGenerator
from datetime import UTC, datetime

from chordal.service.cluster_handle import ClusterHandle
from chordal.service.jobs.control import check_event_id
from chordal_cluster import machine_health
from chordal_cluster.store.jobs import JobProgress, Jobs
from chordal_cluster.store.redis.connection import FOREVER, Connection
from chordal_cluster.store.rows import JobRef
from chordal_schemas.errors import InputError, RedisUnavailableError, Remedy
from chordal_schemas.events import Event, QueueUnserved
from chordal_schemas.job import Job

THOROUGH_SECONDS = 1
"""How often it is checked that something serves a job."""
SEARCH_SECONDS = 5
"""How often a job is searched for keys that Redis has lost."""
# A wide job has thousands of events a second, which are cheaper to read together.
EVENT_GAP = 0.05


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not timeout >= 0:
        raise InputError(f"The timeout should be 0 seconds or more, but is {timeout}.")


async def wait(cluster: ClusterHandle, job: str, timeout: float | None = None) -> Job:
    """The job once it has ended, paused or waits for a person, or as it stands at the timeout."""
    found = await cluster.find(job)
    await until_stopped(cluster, found, timeout)
    patience = FOREVER if timeout is None else None
    return (await (await cluster.jobs()).load(found, diagnose=True, patience=patience)).shown


async def until_stopped(cluster: ClusterHandle, job: JobRef, timeout: float | None) -> None:
    try:
        async with contextlib.aclosing(_progress_updates(cluster, job, timeout, False)) as updates:
            async for progress in updates:
                if _has_stopped(progress):
                    break
    except RedisUnavailableError:
        if not cluster.settings.can_fail_over:
            raise
        # The time is up. The job can be shown as it stands, unless that is an end that may be lost.
        if _has_stopped(await (jobs := await cluster.jobs()).progress(job)):
            await jobs.progress(job, replicated=True)


async def stream(
    cluster: ClusterHandle, name: str, after: str | None, timeout: float | None
) -> AsyncGenerator[Event]:
    check_event_id(after)
    job = await cluster.find(name)
    jobs, told = await cluster.jobs(), set[str]()
    async with contextlib.aclosing(_progress_updates(cluster, job, timeout, True)) as updates:
        async for progress in updates:
            patience = max(timeout or FOREVER, cluster.patience)
            fresh = await jobs.events(job, after, patience=patience, replicated=True)
            for event in fresh:
                after = event.id
                yield event
            for queue in sorted(set(progress.unserved) - told):
                told.add(queue)
                yield QueueUnserved(id=after or "0-0", at=datetime.now(UTC), queue=queue)
            # Whoever is handed an event may act on it, and so set the job going again.
            if _has_stopped(progress) and not fresh:
                return


async def _progress_updates(
    cluster: ClusterHandle, job: JobRef, timeout: float | None, by_event: bool
) -> AsyncGenerator[JobProgress]:
    check_timeout(timeout)
    jobs, subscription = await cluster.jobs(), None
    checked = searched = -math.inf
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    with contextlib.ExitStack() as stack:
        while True:
            now = time.monotonic()
            thorough = now - checked >= THOROUGH_SECONDS
            queues = by_event and thorough and checked > 0 and not cluster.is_local
            search = now - searched >= SEARCH_SECONDS
            searched = now if search else searched
            patience = max(deadline - now, cluster.patience if by_event else 2)
            progress = await jobs.progress(
                job, queues, search=search, patience=patience, replicated=True
            )
            yield progress
            if now >= deadline:
                return
            if _has_stopped(progress):
                continue
            if thorough:
                with contextlib.suppress(RedisUnavailableError):
                    await cluster.ensure_running(job, progress.lane)
                    if progress.ahead and cluster.is_local:
                        ahead = JobRef(job.team, progress.ahead)
                        await cluster.ensure_running(ahead, (await jobs.progress(ahead)).lane)
                if cluster.is_local and not progress.leased:
                    await _check_disk(jobs.connection, job)
                checked = time.monotonic()
            channel = progress.on_event if by_event else progress.on_state
            on = jobs.connection.subscriptions.on
            subscription = subscription or stack.enter_context(on(channel))
            left = deadline - time.monotonic()
            await subscription.wait_for_message(min(cluster.poll_seconds, left))
            await asyncio.sleep(now + EVENT_GAP - time.monotonic() if by_event else 0)


async def _check_disk(connection: Connection, job: JobRef) -> None:
    """The local cluster has no other machine for the job to wait for."""
    jobs = Jobs(connection, with_effects=False)
    found = await jobs.load(job, subtasks=False, outputs=False, diagnose=True)
    for fault in (machine_health.FAULTS[code] for code in (errno.ENOSPC, errno.EDQUOT)):
        if any(fault in reason for reason in found.shown.blocked):
            raise RedisUnavailableError(
                f"The local cluster cannot write to {tempfile.gettempdir()}: {fault}. Free some "
                "space. Finished work is kept.",
                Remedy("resume", job.id),
            )


def _has_stopped(progress: JobProgress) -> bool:
    if progress.state == "paused":
        return progress.leased == 0
    return progress.state not in ("pending", "running")

"""Waits on a job. All of a client's waiters share its two connections, and need no thread."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncGenerator
from datetime import UTC, datetime

from chordal.service.cluster_handle import Link
from chordal_cluster.store.jobs import Pulse
from chordal_cluster.store.redis.connection import FOREVER
from chordal_cluster.store.rows import JobRef
from chordal_schemas.errors import InputError, RedisUnavailableError
from chordal_schemas.job import Event

UNSERVED = "queue_unserved"
POLL_SECONDS = 1
SEARCH_SECONDS = 5
"""How often a job is searched for keys that Redis has lost."""
# A wide job has thousands of events a second, which are cheaper to read together.
EVENT_GAP = 0.05


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not timeout >= 0:
        raise InputError(f"The timeout should be 0 seconds or more, but is {timeout}.")


async def until_rest(link: Link, job: JobRef, timeout: float | None) -> None:
    async with contextlib.aclosing(_pulses(link, job, timeout, False)) as pulses:
        async for pulse in pulses:
            if _rests(pulse):
                return


async def events(
    link: Link, job: JobRef, after: str | None, timeout: float | None
) -> AsyncGenerator[Event]:
    jobs, told = await link.jobs(), set[str]()
    async with contextlib.aclosing(_pulses(link, job, timeout, True)) as pulses:
        async for pulse in pulses:
            for event in (fresh := await jobs.events(job, after, patience=timeout or FOREVER)):
                after = event.id
                yield event
            for queue in sorted(set(pulse.unserved) - told):
                told.add(queue)
                fields = {"id": after or "0-0", "at": datetime.now(UTC), "queue": queue}
                yield Event.model_validate(fields | {"kind": UNSERVED})
            # Whoever is handed an event may act on it, and so set the job going again.
            if _rests(pulse) and not fresh:
                return


async def _pulses(
    link: Link, job: JobRef, timeout: float | None, by_event: bool
) -> AsyncGenerator[Pulse]:
    check_timeout(timeout)
    jobs, bell, tended = await link.jobs(), None, -math.inf
    searched = -math.inf
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    with contextlib.ExitStack() as stack:
        while True:
            now = time.monotonic()
            thorough = now - tended >= POLL_SECONDS
            queues = by_event and thorough and tended > 0 and not link.is_local
            search = now - searched >= SEARCH_SECONDS
            searched = now if search else searched
            pulse = await jobs.pulse(job, queues, search=search, patience=max(deadline - now, 2))
            yield pulse
            if now >= deadline:
                return
            if _rests(pulse):
                continue
            if thorough:
                with contextlib.suppress(RedisUnavailableError):
                    await link.tend(job, pulse.lane)
                tended = time.monotonic()
            channel = pulse.on_event if by_event else pulse.on_state
            bell = bell or stack.enter_context(jobs.connection.bells.on(channel))
            await bell.rung(min(POLL_SECONDS, deadline - time.monotonic()))
            await asyncio.sleep(now + EVENT_GAP - time.monotonic() if by_event else 0)


def _rests(pulse: Pulse) -> bool:
    if pulse.state == "paused":
        return pulse.leased == 0
    return pulse.state not in ("pending", "running")

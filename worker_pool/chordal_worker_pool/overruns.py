"""Keeps a function from being run again while a try that could not be stopped is still running."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from chordal_cluster.runtime.isolation import calls
from chordal_cluster.store.subtasks import note_overrun
from chordal_worker_pool.failures import SubtaskFailed
from chordal_worker_pool.worker import Attempt

SHORTEST_WAIT = 10
_watchers: set[asyncio.Task[None]] = set()


def refuse_beside_earlier(attempt: Attempt) -> None:
    """The store has held this work back for as long as it is worth waiting."""
    if process := attempt.work.overrun:
        raise SubtaskFailed(
            f"An earlier try timed out or was cancelled, but is still running in {process}, so it "
            "was not run again. Resume the job once that has ended. To have such a function "
            "stopped, give its worker `process: true`.",
            resumable=True,
        )


@contextlib.asynccontextmanager
async def noted(attempt: Attempt) -> AsyncIterator[None]:
    """Tells the store of team code that outlasts this block, and later that it has ended."""
    worker, caller = attempt.worker, calls.caller.get()

    async def clear_once_ended() -> None:
        while caller.running:
            await asyncio.sleep(0.1)
        await note_overrun(attempt, attempt.node.id, None)

    try:
        yield
    except (TimeoutError, asyncio.CancelledError):
        if caller.running and (worker.spec.is_code or worker.spec.has_steps):
            await note_overrun(attempt, attempt.node.id, max(worker.spec.timeout, SHORTEST_WAIT))
            _watchers.add(watcher := asyncio.create_task(clear_once_ended()))
            watcher.add_done_callback(_watchers.discard)
        raise

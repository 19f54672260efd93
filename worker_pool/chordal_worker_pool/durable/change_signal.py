"""Wakes the tasks that wait for the next change."""

import asyncio
import contextlib

from chordal_cluster.store.lease import Lease


class ChangeSignal:
    def __init__(self, lease: Lease) -> None:
        self._lease, self._event = lease, asyncio.Event()

    def notify(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    async def wait(self, within: float | None = None) -> bool:
        """False if none came `within` that many seconds, which are not the subtask's own time."""
        clock = self._lease.stopwatch.stopped() if within else contextlib.nullcontext()
        with clock, contextlib.suppress(TimeoutError):
            async with asyncio.timeout(within):
                return await self._event.wait()
        return False

"""Shares an eval's `usd` and `tokens` among its jobs, each of which keeps to its own limit.

A job holds its limit while it runs, and what it spent once it has stopped. The holds never add up
to more than the cap, and each is stored before the job gets it.
"""

import asyncio
import math

from chordal_cluster.store.evals import Progress
from chordal_schemas.job import Usage

Amounts = dict[str, float]
HOLD = "hold:"
LEAST_SHARE = {"usd": 0.001, "tokens": 1000}


class Budget:
    def __init__(self, caps: Amounts, progress: Progress) -> None:
        self.caps = caps
        self.exhausted = False
        """A job could not go on with all that was left."""
        self._progress = progress
        self._running: set[str] = set()
        self._unfinished_waiting = 0
        # Until one job has shown what a case costs, it runs alone, with everything.
        self._share = dict.fromkeys(caps, math.inf)
        self._changed = asyncio.Condition()

    def _free(self, job: str) -> Amounts:
        fields = self._progress.fields.items()
        holds = [v for k, v in fields if k.startswith(HOLD) and k != HOLD + job]
        return {u: cap - sum(each.get(u, 0) for each in holds) for u, cap in self.caps.items()}

    async def grant(self, job: str, spent: Usage | None) -> Amounts | None:
        """The job's next limits, or null if nothing is left. `spent` is null for a new job."""
        if not self.caps:
            return {}
        used = (spent or Usage()).charged

        def can_go() -> bool:
            if spent is None and self._unfinished_waiting:
                return False
            free = self._free(job)
            return not self._running or all(free[u] - used[u] >= self._share[u] for u in free)

        async with self._changed:
            self._unfinished_waiting += spent is not None
            await self._changed.wait_for(can_go)
            self._unfinished_waiting -= spent is not None
            self._changed.notify_all()
            free = self._free(job)
            limits = {u: _rounded_down(u, min(free[u], used[u] + self._share[u])) for u in free}
            # It has already stopped once with at least this much, and no more will come free.
            last = self._progress.fields.get(f"starved:{job}", {})
            is_too_little = all(_rounded_down(u, free[u]) <= last.get(u, 0) for u in free)
            no_more = (is_too_little and not self._running) or (self.exhausted and not spent)
            if no_more or any(limits[u] <= used[u] for u in limits):
                self.exhausted = True
                return None
            self._running.add(job)
            await self._progress.put(HOLD + job, limits)
            return limits

    def attach(self, job: str) -> None:
        """The job is still running from before a kill, within the hold that it had then."""
        self._running.add(job)

    async def detach(self, job: str) -> None:
        """Its last steps may still be running, so it keeps its hold."""
        async with self._changed:
            self._running.discard(job)
            self._changed.notify_all()

    async def settle(self, job: str, spent: Usage, starved: bool) -> None:
        async with self._changed:
            if starved:
                held = self._progress.fields.get(HOLD + job, {})
                await self._progress.put(f"starved:{job}", held)
            await self._progress.put(HOLD + job, spent.charged)
            for unit, share in self._share.items():
                known = 0 if math.isinf(share) else share * (2 if starved else 1)
                self._share[unit] = max(known, 2 * spent.charged[unit], LEAST_SHARE[unit])
            self._running.discard(job)
            self._changed.notify_all()


def _rounded_down(unit: str, amount: float) -> float:
    return math.floor(amount) if unit == "tokens" else math.floor(amount * 1e8) / 1e8

"""Paces, retries and charges a call to an embedding model: for a job, or else for its team."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from chordal_cluster.models import prices
from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.gateway.metered_call import MeteredCall
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_cluster.store import model_calls, rows
from chordal_cluster.store.journal import Journal
from chordal_cluster.store.model_calls import Gate, JoblessCall
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.budgets import Budget
from chordal_schemas.search import Spent

GRACE_SECONDS = 60


@dataclass(frozen=True)
class EmbeddingCall:
    resolved: ResolvedModel
    send: Callable[[], Awaitable[Any]]
    """Makes one request, for pydantic-ai's `EmbeddingResult`. Raises `ModelFailure`."""
    most_tokens: int
    tries: int
    longest_pause: float

    def bill(self, result: Any) -> dict[str, int]:
        """Some providers report no usage, Gemini among them. The worst case is charged then."""
        reported = result.usage.input_tokens
        tokens = reported if 0 < reported <= prices.MOST_TOKENS else self.most_tokens
        return prices.bill(self.resolved, type(result.usage)(input_tokens=tokens))


class JobPays:
    """A call that must wait long for the budget or a rate limit raises `MustPark`."""

    def __init__(self, journal: Journal) -> None:
        self.connection, self._journal = journal.lease.connection, journal

    async def answer(self, call: EmbeddingCall) -> Any:
        # Its fallback is to search by keyword.
        metered = MeteredCall(self._journal, call.resolved, call.most_tokens, has_fallback=True)
        metered.most_failures = call.tries
        while True:
            with metered.lease.stopwatch.stopped():
                await metered.wait_until_admitted()
            try:
                result = await call.send()
            except ModelFailure as failure:
                await metered.back_off(failure)
            else:
                await metered.settle(call.bill(result))
                return result


class TeamPays:
    """The ledger has its calls under `scope`, with `purpose` in place of a worker."""

    def __init__(self, connection: Connection, team: Team, scope: str | None, purpose: str) -> None:
        self.connection, self._payer = connection, (team.owner, scope, f"({purpose})")
        self._used: Counter[str] = Counter()

    @property
    def spent(self) -> Spent:
        usage = rows.usage(dict(self._used))
        return Spent(
            calls=usage.requests + usage.lost_requests,
            tokens=int(usage.charged["tokens"]),
            usd=None if usage.unpriced_requests else usage.charged["usd"],
        )

    async def answer(self, call: EmbeddingCall) -> Any:
        gate, tries = Gate.of(call.resolved.spec), 0
        while True:
            tries += 1
            reserved = await self._admitted(gate, call)
            try:
                result = await call.send()
            except ModelFailure as failure:
                worst = {"lost_tokens": reserved.tokens, "lost_nano": reserved.nano or 0}
                await self._end(
                    gate, reserved, worst | {"lost_requests": 1} if failure.lost else {}
                )
                if failure.kind not in ("throttled", "passing") or tries == call.tries:
                    raise
                pause = failure.retry_after or 0.25 * 3 ** (tries - 1)
                await asyncio.sleep(min(pause, call.longest_pause))
            else:
                await self._end(gate, reserved, call.bill(result))
                return result

    async def _admitted(self, gate: Gate, call: EmbeddingCall) -> JoblessCall:
        worst = call.most_tokens, prices.worst_case(call.resolved, call.most_tokens)
        timeout = call.resolved.spec.timeout + GRACE_SECONDS
        new, began = JoblessCall(*self._payer, *worst, round(timeout * 1000)), time.monotonic()
        while (said := await model_calls.admit_jobless(self.connection, gate, new)).verdict != "go":
            if said.budget:
                budget = Budget.model_validate(said.budget | {"scope": new.scope})
                raise ModelFailure("refused", budget.why_refused())
            if said.verdict == "unpriced":
                raise ModelFailure("setting", prices.why_needed(call.resolved))
            if said.verdict == "crowded" and time.monotonic() - began > GRACE_SECONDS:
                raise ModelFailure("refused", "Calls in flight hold the rest of the budget.")
            await asyncio.sleep(min(said.ms / 1000, 1))  # Others may hand tokens back meanwhile.
        return new

    async def _end(self, gate: Gate, call: JoblessCall, used: dict[str, int]) -> None:
        self._used.update(used)
        await model_calls.end_jobless(self.connection, gate, call, used)


Payer = JobPays | TeamPays

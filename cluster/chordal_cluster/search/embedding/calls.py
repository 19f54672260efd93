"""Paces, retries and charges a call to an embedding model: for a job, or else for its team."""

import asyncio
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
from chordal_cluster.store.model_calls import Gate
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.search import Spent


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
    def __init__(self, connection: Connection, team: Team) -> None:
        self.connection, self._team = connection, team.owner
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
            while wait := await model_calls.pace(self.connection, gate, call.most_tokens):
                await asyncio.sleep(min(wait, 1))  # Others may hand tokens back meanwhile.
            try:
                result = await call.send()
            except ModelFailure as failure:
                nano = prices.worst_case(call.resolved, call.most_tokens) or 0
                lost = {"lost_requests": 1, "lost_tokens": call.most_tokens, "lost_nano": nano}
                await self._charge(call, lost if failure.lost else {})
                if failure.kind not in ("throttled", "passing") or tries == call.tries:
                    raise
                pause = failure.retry_after or 0.25 * 3 ** (tries - 1)
                await asyncio.sleep(min(pause, call.longest_pause))
            else:
                await self._charge(call, call.bill(result))
                return result

    async def _charge(self, call: EmbeddingCall, used: dict[str, int]) -> None:
        self._used.update(used)
        unused = call.most_tokens - used.get("input_tokens", 0) - used.get("lost_tokens", 0)
        gate = Gate.of(call.resolved.spec)
        await model_calls.charge_team(self.connection, gate, self._team, used, unused)


Payer = JobPays | TeamPays

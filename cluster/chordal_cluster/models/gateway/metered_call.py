"""Any call that a job makes to a model: its reservation, its turn, its retries and its bill."""

import asyncio
import contextlib
import random
import time
import weakref
from typing import Any

from chordal_cluster import fingerprint
from chordal_cluster.models import prices
from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.providers.provider_errors import ModelFailure
from chordal_cluster.store.journal import Journal
from chordal_cluster.store.lease import MustPark
from chordal_schemas import events
from chordal_schemas.events import ModelAnswered, ModelFailed, ModelWaited
from chordal_schemas.team.spec import ModelSpec

PARK_AFTER = 2.5
"""Seconds that a call may wait while it holds a slot."""
RETRY_SECONDS = 120
RETRY_SECONDS_WITH_FALLBACK = 15
MOST_FAILURES = 12
MOST_PAID_FAILURES = 3

# Of a job's calls that wait in one process, only the first asks Redis for its turn.
_waiters: weakref.WeakValueDictionary[tuple[str, str], asyncio.Lock] = weakref.WeakValueDictionary()


class Pace:
    """A model's rate limits, which all who use it share under the name of its gate."""

    def __init__(self, spec: ModelSpec) -> None:
        self.gate = fingerprint.digest(spec.name, spec.base_url, spec.api_key_env)
        self.request_ms = spec.requests_per_minute and 60_000 / spec.requests_per_minute
        self.token_ms = spec.tokens_per_minute and 60_000 / spec.tokens_per_minute


class MeteredCall:
    """A piece of work has one such call in flight at a time. Its waits may raise `MustPark`."""

    most_failures = MOST_FAILURES

    def __init__(
        self, journal: Journal, resolved: ResolvedModel, most_input: int, has_fallback: bool
    ) -> None:
        self.journal, self.lease = journal, journal.lease
        self.resolved, self.most_input = resolved, most_input
        self.pace, self.has_fallback = Pace(resolved.spec), has_fallback
        default = RETRY_SECONDS_WITH_FALLBACK if has_fallback else RETRY_SECONDS
        self.patience = resolved.spec.retry_seconds or default

    async def wait_for_turn(self) -> None:
        """Returns once the call's worst case is reserved, and it may go."""
        place = self.pace.gate, self.lease.job.id
        if place not in _waiters and await self._admitted() is None:
            return
        waiters = _waiters.setdefault(place, asyncio.Lock())
        deadline = time.monotonic() + PARK_AFTER
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PARK_AFTER):
                await waiters.acquire()
            try:
                while (pause := await self._admitted()) is not None:
                    if time.monotonic() + pause > deadline:
                        raise TimeoutError
                    await asyncio.sleep(pause)
                return
            finally:
                waiters.release()
        await self._admitted(or_park=True)

    async def _ask_to_go(self, **arguments: Any) -> Any:
        """See admit.lua."""
        return await self.lease.write(
            "model_calls/admit",
            nano=prices.worst_case(self.resolved, self.most_input),
            tokens=self._most_tokens,
            park_after=PARK_AFTER * 1000,
            **vars(self.pace) | self._terms | arguments,
        )

    @property
    def _most_tokens(self) -> int:
        return self.most_input + self.resolved.most_output_tokens

    @property
    def _terms(self) -> dict[str, Any]:
        return {
            "gate": self.pace.gate,
            "max_concurrent": self.resolved.spec.max_concurrent,
            "patience_ms": self.patience * 1000,
            "has_fallback": self.has_fallback,
            "waits_out": not (self.resolved.spec.retry_seconds or self.has_fallback),
        }

    async def _admitted(self, or_park: bool = False) -> float | None:
        """Reserve the call. If it cannot go yet, the seconds after which to ask again."""
        said, name = await self._ask_to_go(), self.resolved.spec.name
        match said["verdict"]:
            case "go":
                return None
            case "paused":
                raise MustPark("the job is paused")
            case "starved":
                raise MustPark("its next model call might pass the budget", starved=True)
            case "unpriced":
                raise ModelFailure("setting", prices.why_needed(self.resolved))
            case "unaffordable":
                raise ModelFailure("refused", "The job has ended, and its budget is spent.")
            case "crowded" if or_park:
                raise MustPark("calls in flight hold the rest of the budget", crowded=said["job"])
            case "line" | "wait" if or_park or said["verdict"] == "line":
                if said["ms"] > 60_000:
                    waits = ModelWaited(model=name, seconds=round(said["ms"] / 1000))
                    await self.journal.record(event=waits)
                gap = max(self.pace.request_ms or 0, (self.pace.token_ms or 0) * self._most_tokens)
                line = self._terms | {"gap_ms": gap}
                raise MustPark("it waits for its turn at the model", line=line)
            case "down":
                raise ModelFailure("passing", f"{name} is down, or over its limit.")
        return float(said.get("ms", 25)) / 1000

    async def back_off(
        self, failure: ModelFailure, used: dict[str, int] | None = None, is_final: bool = False
    ) -> None:
        """Returns when the call should be made again. `used` is what an unusable reply cost."""
        said = await self.lease.write(
            "model_calls/failed",
            gate=self.pace.gate,
            lost=failure.lost,
            usage=used,
            throttled=failure.kind == "throttled",
            exhausted=failure.kind == "quota",
            retry_ms=failure.retry_after and min(failure.retry_after, 86_400) * 1000,
            token_ms=self.pace.token_ms,
            patience_ms=self.patience * 1000,
            most_troubles=MOST_PAID_FAILURES if used else self.most_failures,
            event=events.stored(ModelFailed(model=self.resolved.spec.name, error=failure.text)),
        )
        failure.troubles = said["troubles"]
        if said["give_up"] or is_final or failure.kind not in ("throttled", "passing"):
            raise failure
        if failure.kind == "passing":
            longest = min(0.25 * 2 ** said["troubles"], 30, self.patience / 3)
            asked_for = min(failure.retry_after or 0, self.patience)
            if (pause := max(longest * random.uniform(0.75, 1), asked_for)) > PARK_AFTER:
                raise MustPark("it waits for the model to recover", pause)
            await asyncio.sleep(pause)

    async def settle(self, used: dict[str, int], entry: str | None = None) -> None:
        """Charge what the call used in place of its reservation, and journal `entry`."""
        answered = ModelAnswered(
            model=self.resolved.spec.name,
            input_tokens=used["input_tokens"],
            output_tokens=used["output_tokens"],
            usd=None if used["unpriced_requests"] else used["nano"] / 1e9,
        )
        await self.lease.write(
            "model_calls/answered",
            entry=entry,
            usage=used,
            token_ms=self.pace.token_ms,
            event=events.stored(answered),
        )

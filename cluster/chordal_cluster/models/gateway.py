"""Every model call passes here: budget, the cluster's shared pace, retries, fallback and usage."""

import asyncio
import contextlib
import random
import time
import weakref
from typing import Any

from chordal_cluster import fingerprint, tracing
from chordal_cluster.models import clients, prices
from chordal_cluster.models.catalog import ResolvedModel
from chordal_cluster.models.conversation import Conversation, as_traced
from chordal_cluster.models.provider_errors import ModelFailure
from chordal_cluster.store.journal import record
from chordal_cluster.store.lease import Lease
from chordal_schemas import events
from chordal_schemas.errors import InputError
from chordal_schemas.events import ModelAnswered, ModelFailed, ModelFellBack, ModelWaited
from chordal_schemas.journal import Reply

PARK_AFTER = 2.5
"""Seconds that a call may wait while it holds a slot."""
RETRY_SECONDS = 120
RETRY_SECONDS_WITH_FALLBACK = 15
MOST_FAILURES = 12

# Of a job's calls that wait in one process, only the first asks Redis for its turn.
_waiters: weakref.WeakValueDictionary[tuple[str, str], asyncio.Lock] = weakref.WeakValueDictionary()


async def ask(lease: Lease, resolved: ResolvedModel, conversation: Conversation) -> Reply:
    """The model's next reply, already journaled. May park the work, or raise `ModelFailure`."""
    while True:
        try:
            return await _Call(lease, resolved, conversation).until_answered()
        except ModelFailure as failure:
            if failure.kind == "too_long" and conversation.trim():
                continue
            if resolved.fallback is None or failure.kind not in ("quota", "throttled", "passing"):
                raise
            await record(
                lease, event=ModelFellBack(model=resolved.fallback.spec.name, error=failure.text)
            )
            resolved = resolved.fallback


class _Call:
    def __init__(self, lease: Lease, resolved: ResolvedModel, conversation: Conversation) -> None:
        self.lease, self.resolved, self.conversation = lease, resolved, conversation
        spec = resolved.spec
        self.gate = fingerprint.digest(spec.name, spec.base_url, spec.api_key_env)
        self.token_ms = spec.tokens_per_minute and 60_000 / spec.tokens_per_minute
        default = RETRY_SECONDS_WITH_FALLBACK if resolved.fallback else RETRY_SECONDS
        self.patience = spec.retry_seconds or default
        self.most_input = conversation.most_input_tokens(spec.name)
        self.worst_case = prices.worst_case(resolved, self.most_input)

    async def until_answered(self) -> Reply:
        if self.lease.limits.usd is not None and self.worst_case is None:
            try:
                prices.require(self.resolved)
            except InputError as error:
                raise ModelFailure("setting", str(error)) from None
        stopwatch = self.lease.stopwatch
        while True:
            with stopwatch.stopped():
                await clients.model_for(self.resolved)
                await self._wait_for_turn()
            before = stopwatch.used
            try:
                response = await self._request()
            except ModelFailure as failure:
                stopwatch.turn_back(before)
                with stopwatch.stopped():
                    await self._back_off(failure)
            else:
                return await self._settle(response)

    async def _request(self) -> Any:
        resolved, messages = self.resolved, self.conversation.messages()
        with tracing.span("chat", resolved.model_name) as facts:
            facts["gen_ai.provider.name"] = resolved.provider.partition("-")[0]
            facts["gen_ai.request.model"] = resolved.model_name
            facts["gen_ai.request.max_tokens"] = resolved.spec.max_output_tokens
            response = await clients.request(resolved, messages, self.conversation.tools)
            facts["gen_ai.response.model"] = response.model_name
            facts["gen_ai.usage.input_tokens"] = response.usage.input_tokens
            facts["gen_ai.usage.output_tokens"] = response.usage.output_tokens
            if tracing.captures_content():
                facts["gen_ai.input.messages"] = tracing.content(as_traced(messages))
                facts["gen_ai.output.messages"] = tracing.content(as_traced([response]))
        return response

    async def _wait_for_turn(self) -> None:
        place = self.gate, self.lease.job.id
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

    async def _admitted(self, or_park: bool = False) -> float | None:
        """Reserve the call. If it cannot go yet, the seconds after which to ask again."""
        await self.lease.stop_if_asked()
        spec, has_fallback = self.resolved.spec, bool(self.resolved.fallback)
        tokens = self.most_input + spec.max_output_tokens
        request_ms = spec.requests_per_minute and 60_000 / spec.requests_per_minute
        terms: dict[str, Any] = {
            "gate": self.gate,
            "max_concurrent": spec.max_concurrent,
            "patience_ms": self.patience * 1000 if spec.retry_seconds or has_fallback else None,
            "has_fallback": has_fallback,
        }
        said = await self.lease.write(
            "models/admit_call",
            opening=self.lease.unstored,
            nano=self.worst_case or 0,
            tokens=tokens,
            request_ms=request_ms,
            token_ms=self.token_ms,
            park_after=PARK_AFTER * 1000,
            **terms,
        )
        match said["verdict"]:
            case "go":
                self.lease.unstored = None
                return None
            case "paused":
                await self.lease.park("the job is paused")
            case "starved":
                await self.lease.park("its next model call might pass the budget", starved=True)
            case "unaffordable":
                raise ModelFailure("refused", "The job has ended, and its budget is spent.")
            case "crowded" if or_park:
                await self.lease.park("calls in flight hold the rest of the budget", crowded=True)
            case "line" | "wait" if or_park or said["verdict"] == "line":
                if said["ms"] > 60_000:
                    waits = ModelWaited(model=spec.name, seconds=round(said["ms"] / 1000))
                    await record(self.lease, event=waits)
                line = terms | {"gap_ms": max(request_ms or 0, (self.token_ms or 0) * tokens)}
                await self.lease.park("it waits for its turn at the model", line=line)
            case "down":
                raise ModelFailure("passing", f"{spec.name} is down, or over its limit.")
        return float(said.get("ms", 25)) / 1000

    async def _back_off(self, failure: ModelFailure) -> None:
        """Returns when the call should be made again."""
        passing = failure.kind in ("throttled", "passing")
        said = await self.lease.write(
            "models/call_failed",
            gate=self.gate,
            lost=failure.lost,
            throttled=failure.kind == "throttled",
            exhausted=failure.kind == "quota",
            retry_ms=failure.retry_after and min(failure.retry_after, 86_400) * 1000,
            token_ms=self.token_ms,
            patience_ms=self.patience * 1000,
            most_troubles=MOST_FAILURES,
            event=events.stored(ModelFailed(model=self.resolved.spec.name, error=failure.text)),
        )
        if said["give_up"] or not passing:
            raise failure
        if failure.kind == "passing":
            pause = min(0.25 * 2 ** said["troubles"], 30, self.patience / 3) * random.uniform(
                0.75, 1
            )
            pause = max(pause, min(failure.retry_after or 0, self.patience))
            if pause > PARK_AFTER:
                await self.lease.park("it waits for the model to recover", pause)
            await asyncio.sleep(pause)

    async def _settle(self, response: Any) -> Reply:
        spec, usage = self.resolved.spec, response.usage
        reply = self.conversation.entry_for(response, spec.name, self.lease.attempt)
        if not usage.total_tokens:
            # The server reported no usage. Limits must hold all the same.
            usage.input_tokens = self.most_input
            written = len(str(reply.message["parts"]).encode())
            usage.output_tokens = min(written, spec.max_output_tokens)
        cost = prices.cost(self.resolved, usage)
        tokens = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        await self.lease.write(
            "models/call_answered",
            entry=reply.model_dump_json(),
            usage=tokens
            | {"requests": 1, "nano": cost or 0, "unpriced_requests": int(cost is None)},
            token_ms=self.token_ms,
            event=events.stored(ModelAnswered(model=spec.name, usd=cost and cost / 1e9, **tokens)),
        )
        self.lease.journal.append(reply)
        return reply

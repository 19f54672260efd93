"""Every model call passes here: budget, the cluster's shared pace, retries, fallback and usage."""

import asyncio
import contextlib
import random
import time
import weakref
from typing import Any

from chordal_cluster import fingerprint, tracing
from chordal_cluster.models import clients, context_window, prices, stop_reasons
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
MOST_PAID_FAILURES = 3
MOST_TOKENS = 50_000_000
"""Far more than any window. A server that reports more for one call is mistaken."""
COUNTED = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
FALLS_BACK_ON = ("quota", "throttled", "passing", "filtered")

# Of a job's calls that wait in one process, only the first asks Redis for its turn.
_waiters: weakref.WeakValueDictionary[tuple[str, str], asyncio.Lock] = weakref.WeakValueDictionary()


async def ask(lease: Lease, resolved: ResolvedModel, conversation: Conversation) -> Reply:
    """The model's next reply, already journaled. May park the work, or raise `ModelFailure`."""
    while True:
        if trim := context_window.needed_trim(resolved, conversation):
            await record(lease, trim)
        try:
            return await _Call(
                lease, context_window.fitted(resolved, conversation), conversation
            ).until_answered()
        except ModelFailure as failure:
            if failure.kind == "too_long":
                if await _made_room(lease, resolved, conversation):
                    continue
                failure.text += " Check its `context_window` and `max_output_tokens`."
            if resolved.fallback is None or failure.kind not in FALLS_BACK_ON:
                raise
            await record(
                lease, event=ModelFellBack(model=resolved.fallback.spec.name, error=failure.text)
            )
            resolved = resolved.fallback


async def _made_room(lease: Lease, resolved: ResolvedModel, conversation: Conversation) -> bool:
    cap = context_window.fitted(resolved, conversation).spec.max_output_tokens
    context_window.learn(resolved, conversation)
    size = conversation.likely_tokens(resolved.spec.name)
    if trim := context_window.trim(conversation, size / 2, size / 4):
        await record(lease, trim)
    return bool(trim) or context_window.fitted(resolved, conversation).spec.max_output_tokens < cap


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
            except ModelFailure as error:
                failure, used = error, None
            else:
                if (unusable := stop_reasons.failure_of(response, self.resolved)) is None:
                    return await self._settle(response)
                failure, used = unusable, self._usage(response)
            stopwatch.turn_back(before)
            with stopwatch.stopped():
                await self._back_off(failure, used)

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

    async def _back_off(self, failure: ModelFailure, used: dict[str, int] | None) -> None:
        """Returns when the call should be made again. `used` is what an unusable reply cost."""
        passing = failure.kind in ("throttled", "passing")
        said = await self.lease.write(
            "models/call_failed",
            gate=self.gate,
            lost=failure.lost,
            usage=used,
            throttled=failure.kind == "throttled",
            exhausted=failure.kind == "quota",
            retry_ms=failure.retry_after and min(failure.retry_after, 86_400) * 1000,
            token_ms=self.token_ms,
            patience_ms=self.patience * 1000,
            most_troubles=MOST_PAID_FAILURES if used else MOST_FAILURES,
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

    def _usage(self, response: Any) -> dict[str, int]:
        """What the call is charged. Limits must hold even if the server reports nonsense."""
        usage, cap = response.usage, self.resolved.spec.max_output_tokens
        cached = usage.cache_read_tokens, usage.cache_write_tokens
        believable = (
            min(usage.input_tokens, usage.output_tokens, *cached) >= 0
            and sum(cached) <= usage.input_tokens
            and 0 < usage.total_tokens <= MOST_TOKENS
        )
        if not believable:
            written = min(len(str(response.parts).encode()), cap)
            usage = response.usage = type(usage)(
                input_tokens=self.most_input, output_tokens=written
            )
        cost = prices.cost(self.resolved, usage)
        return {name: getattr(usage, name) for name in COUNTED} | {
            "requests": 1,
            "nano": cost or 0,
            "cache_saved_nano": prices.saved_by_cache(self.resolved, usage, cost),
            "unpriced_requests": int(cost is None),
        }

    async def _settle(self, response: Any) -> Reply:
        name, reported = self.resolved.spec.name, response.usage
        used = self._usage(response)
        counted = response.usage is reported
        reply = self.conversation.entry_for(response, name, self.lease.attempt, counted)
        answered = ModelAnswered(
            model=name,
            input_tokens=used["input_tokens"],
            output_tokens=used["output_tokens"],
            usd=None if used["unpriced_requests"] else used["nano"] / 1e9,
        )
        await self.lease.write(
            "models/call_answered",
            entry=reply.model_dump_json(),
            usage=used,
            token_ms=self.token_ms,
            event=events.stored(answered),
        )
        self.lease.journal.append(reply)
        return reply

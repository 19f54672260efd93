"""Runs the store's scripts on Redis, and rides out its absence.

Scripts that are asked for at the same time go out as one batch on one connection, and so share
one write to disk. A script whose reply was lost is run again, so each is safe to repeat.
"""

import asyncio
import json
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import redis
import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from chordal_cluster import secrets
from chordal_cluster.store.redis import scripts
from chordal_cluster.store.redis.subscriptions import Subscriptions
from chordal_schemas.errors import (
    DamagedError,
    FormatError,
    InputError,
    RedisFullError,
    RedisUnavailableError,
    Remedy,
)
from chordal_schemas.size_limits import valid_text

log = logging.getLogger("chordal")
Publisher = Callable[[list[dict[str, Any]], list[dict[str, Any]]], None]
"""Takes the messages to send, and the chord slots to fill."""

FOREVER = math.inf
BATCH = 200
PASSING = ("BUSY", "MISCONF", "LOADING", "NOREPLICAS", "MASTERDOWN", "READONLY")


def full() -> RedisFullError:
    return RedisFullError(
        "Redis is out of memory, so the job was not submitted. Jobs already there are unharmed. "
        "Raise Redis's maxmemory, or delete some jobs.",
        Remedy("delete"),
    )


def damaged(job: str, lost: str) -> DamagedError:
    return DamagedError(
        f"Job {job} is damaged: Redis has lost {lost}, most likely by evicting keys. Set Redis's "
        "maxmemory-policy to noeviction.",
        Remedy("delete", job),
    )


@dataclass
class _Run:
    script: str
    arguments: list[str | bytes]
    give_up_after: float
    reply: asyncio.Future[tuple[Any, list[bytes | None]]]
    failing_since: float | None = None


class Connection:
    """For use on one event loop."""

    def __init__(
        self,
        url: str,
        patience: float = FOREVER,
        lease_seconds: float = 10,
        publisher: Publisher | None = None,
        diagnose: Callable[[], str | None] = lambda: None,
    ) -> None:
        """`diagnose` says why Redis is out of reach, if the caller can tell."""
        self._diagnose = diagnose
        self.url = url
        self.patience = patience
        self.lease_seconds = lease_seconds
        self._publisher = publisher
        self._waiting: list[_Run] = []
        self._sender: asyncio.Task[None] | None = None
        self._loaded: set[str] = set()
        self._away = False
        try:
            self.redis: Any = redis.asyncio.Redis.from_url(
                url,
                protocol=2,
                retry=Retry(NoBackoff(), 0),
                socket_connect_timeout=3,
                socket_timeout=15,
            )
        except ValueError:
            raise InputError(
                "The Redis URL (--redis, CHORDAL_REDIS_URL) cannot be read. Its form is "
                "redis://:password@host:6379/0, with the password percent-encoded."
            ) from None
        self.subscriptions = Subscriptions(self.redis)

    async def run(self, script: str, patience: float | None = None, **arguments: Any) -> Any:
        return (await self.run_raw(script, (), patience, **arguments))[0]

    async def run_raw(
        self, script: str, raw: Sequence[bytes], patience: float | None = None, **arguments: Any
    ) -> tuple[Any, list[bytes | None]]:
        """Like `run`, with bytes passed in and out beside the JSON."""
        arguments |= {
            "lease_ms": round(self.lease_seconds * 1000),
            "publisher": bool(self._publisher),
        }
        text = valid_text(json.dumps(_without_nulls(arguments), ensure_ascii=False))
        reply = asyncio.get_running_loop().create_future()
        patience = self.patience if patience is None else patience
        self._waiting.append(_Run(script, [text, *raw], patience, reply))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        result: tuple[Any, list[bytes | None]] = await reply
        return result

    async def purge(self, prefixes: Sequence[str]) -> int:
        """Remove every key that starts with one of these, and return how many there were."""
        return await self.scan("erasure/purge", prefixes=list(prefixes))

    async def scan(self, script: str, **arguments: Any) -> int:
        """Run a script over all keys, a page at a time. Returns how much it says it removed."""
        cursor, removed = None, 0
        while cursor != "0":
            page = await self.run(script, cursor=cursor or "0", **arguments)
            cursor, removed = page["cursor"], removed + page["removed"]
        return removed

    async def close(self) -> None:
        if self._sender:
            self._sender.cancel()
        for run in self._waiting:
            run.reply.cancel()
        await self.subscriptions.close()
        await self.redis.aclose()

    def unavailable(self, error: Exception) -> RedisUnavailableError:
        address = secrets.without_password(self.url)
        return RedisUnavailableError(
            self._diagnose()
            or f"Cannot use Redis at {address}: {str(error).rstrip('.')}. "
            "Check that it is running, and --redis or CHORDAL_REDIS_URL."
        )

    async def _send_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:BATCH], self._waiting[BATCH:]
            began = time.monotonic()
            try:
                replies = await self._send(batch)
            except Exception as error:
                replies = [error] * len(batch)
            again = [
                (run, reply)
                for run, reply in zip(batch, replies, strict=True)
                if not self._deliver(run, reply, began)
            ]
            self._waiting[:0] = [run for run, _ in again]
            outages = [reply for _, reply in again if _is_outage(reply)]
            self._note(outages[0] if outages else None)
            if outages:
                self._loaded.clear()
                await asyncio.sleep(0.2)

    async def _send(self, batch: list[_Run]) -> list[Any]:
        pipeline = self.redis.pipeline(transaction=False)
        for run in batch:
            if run.script in self._loaded:
                pipeline.evalsha(scripts.sha(run.script), 0, *run.arguments)
            else:
                pipeline.eval(scripts.source(run.script), 0, *run.arguments)
                self._loaded.add(run.script)
        replies: list[Any] = await pipeline.execute(raise_on_error=False)
        if any(isinstance(reply, redis.exceptions.ReadOnlyError) for reply in replies):
            # After a failover, the address leads to the new primary only on a new connection.
            await self.redis.connection_pool.disconnect()
        return replies

    def _deliver(self, run: _Run, reply: Any, began: float) -> bool:
        """Hand `reply` to its caller, or return false if the script must be run again."""
        if not isinstance(reply, Exception):
            outcome = json.loads(reply[0])
            if self._publisher and (outcome["messages"] or outcome["fills"]):
                self._publisher(list(outcome["messages"]), list(outcome["fills"]))
            if run.reply.done():
                return True
            if damage := outcome.get("damaged"):
                run.reply.set_exception(damaged(**damage))
            else:
                run.reply.set_result((outcome.get("result"), reply[1]))
            return True
        if run.reply.done():
            return True
        if isinstance(reply, redis.exceptions.NoScriptError):
            self._loaded.discard(run.script)
            return False
        if _is_outage(reply):
            run.failing_since = run.failing_since or began
            loading = isinstance(reply, redis.exceptions.BusyLoadingError)
            if time.monotonic() - run.failing_since < max(run.give_up_after, 120 * loading):
                return False
        run.reply.set_exception(self._explain(reply))
        return True

    def _explain(self, error: Exception) -> Exception:
        text = str(error)
        if text.startswith("FORMAT"):
            return FormatError(
                f"This Redis holds Chordal's format {text.split()[1]}, and this version reads up "
                f"to {scripts.FORMAT}. Upgrade Chordal. Nothing was changed."
            )
        if isinstance(error, redis.exceptions.OutOfMemoryError):
            return full()
        if "unexpected symbol near '#'" in text:
            return self.unavailable(Exception("Chordal needs Redis 7 or later"))
        return error if "user_script" in text else self.unavailable(error)

    def _note(self, outage: Exception | None) -> None:
        if outage and not self._away:
            log.warning("Redis is out of reach, trying again: %s", self._diagnose() or outage)
        elif self._away and not outage:
            log.warning("Redis is back.")
        self._away = outage is not None


def eviction_warning(info: dict[str, Any]) -> str | None:
    if (policy := info.get("maxmemory_policy", "noeviction")) == "noeviction":
        return None
    return f"Redis evicts keys ({policy}), which loses jobs. Set maxmemory-policy noeviction."


def _is_outage(error: Exception) -> bool:
    kinds = (redis.ConnectionError, redis.TimeoutError, redis.exceptions.ReadOnlyError, OSError)
    return isinstance(error, (*kinds, redis.exceptions.MasterDownError)) or str(error).startswith(
        PASSING
    )


def _without_nulls(value: Any) -> Any:
    """Lua reads JSON's null as a true value."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value

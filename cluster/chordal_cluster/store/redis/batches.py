"""Sends scripts to Redis in batches, waits for the replicas, and tries again through an outage.

Scripts that are asked for at the same time go out together on one connection, and so share one
write to disk and one wait. A script whose reply was lost is run again, so each is safe to repeat.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

import redis

from chordal_cluster.store.redis import access
from chordal_cluster.store.redis.primary import Primary, is_demotion
from chordal_cluster.store.redis.replication import NotReplicated, Replication, counted, exchange
from chordal_cluster.store.redis.scripts import Script
from chordal_cluster.store.redis.sentinels import NoSentinel

log = logging.getLogger("chordal")
waiting_log = logging.getLogger("chordal.replicas")
BATCH = 200
PASSING = ("BUSY", "MISCONF", "LOADING", "NOREPLICAS", "MASTERDOWN", "READONLY")
Reply = asyncio.Future[tuple[Any, list[bytes | None]]]


@dataclass
class Run:
    script: Script
    arguments: list[str | bytes]
    patience: float
    reply: Reply
    failing_since: float | None = None
    was_sent: bool = False

    def gives_up(self, outage: Exception, since: float) -> bool:
        self.failing_since = self.failing_since or since
        patience = self.patience
        if isinstance(outage, redis.exceptions.BusyLoadingError):
            patience = max(patience, 120)
        elif patience < math.inf and is_lasting(outage):
            patience = min(patience, 2)
        return time.monotonic() - self.failing_since >= patience


class Batches:
    def __init__(
        self,
        pool: Any,
        primary: Primary,
        replicas: int,
        finish: Callable[[Run, Any], None],
        diagnose: Callable[[], str | None],
    ) -> None:
        """`finish` takes each run's reply or error."""
        self._pool, self._primary, self._finish, self._diagnose = pool, primary, finish, diagnose
        self._replication = Replication(primary, replicas) if replicas else None
        self._waiting: list[Run] = []
        self.unsent: dict[tuple[Script, str], Reply] = {}
        """For callers that share a run. It is emptied as each batch leaves."""
        self._sender: asyncio.Task[None] | None = None
        self._loaded: set[Script] = set()
        self._may_write = False
        self._is_replicating = False
        self._outage: type[Exception] | None = None

    def add(self, script: Script, arguments: list[str | bytes], patience: float) -> Reply:
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append(Run(script, arguments, patience, reply))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return reply

    def close(self) -> None:
        if self._sender:
            self._sender.cancel()
        for run in self._waiting:
            run.reply.cancel()

    async def _send_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:BATCH], self._waiting[BATCH:]
            self.unsent.clear()
            began = time.monotonic()
            try:
                async with borrowed(self._pool) as link:
                    replies = await self._send(link, batch)
            except Exception as error:
                replies = [error] * len(batch)
            outage = next((r for r in replies if isinstance(r, Exception) and is_outage(r)), None)
            is_hopeless = bool(outage and self._diagnose())
            again = [
                (run, reply)
                for run, reply in zip(batch, replies, strict=True)
                if not self._deliver(run, reply, began, is_hopeless)
            ]
            self._waiting[:0] = [run for run, _ in again]
            if again or not outage:
                self._note(outage)
            if outage:
                self._loaded.clear()
                self._is_replicating = False
                if is_demotion(outage) or self._may_have_moved(outage):
                    self._primary.drop_connections()
                await asyncio.sleep(0.2 if self._waiting else 0)

    def _may_have_moved(self, outage: Exception) -> bool:
        """With no Sentinels to ask, only a new connection shows where the address leads now."""
        return isinstance(outage, redis.TimeoutError) and not self._primary.sentinels

    async def _send(self, link: Any, batch: list[Run]) -> list[Any]:
        if not self._may_write and any("reads" not in run.script.flags for run in batch):
            access.check(access.STORE, *await exchange(link, [access.question(access.STORE)]))
            self._may_write = True
        if (replication := self._replication) is None:
            return await exchange(link, [*map(self._command, batch)])
        if not self._is_replicating:
            # First, so that a caller who gives up has changed nothing.
            await self._await_replicas(replication, link, batch, await replication.count(link))
        live = [run for run in batch if not run.reply.done()]
        *replies, mark, held = await exchange(
            link, [*map(self._command, live), *replication.commands()]
        )
        await self._await_replicas(replication, link, batch, counted([mark, held]))
        by_run = dict(zip(map(id, live), replies, strict=True))
        return [by_run.get(id(run)) for run in batch]

    def _command(self, run: Run) -> tuple[Any, ...]:
        run.was_sent = True
        if run.script in self._loaded:
            return ("EVALSHA", run.script.sha, 0, *run.arguments)
        self._loaded.add(run.script)
        return ("EVAL", run.script.source, 0, *run.arguments)

    async def _await_replicas(
        self, replication: Replication, link: Any, batch: list[Run], holding: int
    ) -> None:
        """On the same connection, since only the server that ran the batch can answer for it."""
        while trouble := await replication.trouble(link, holding):
            for run in (*batch, *self._waiting):
                if not run.reply.done() and run.gives_up(trouble, time.monotonic() - 1):
                    self._finish(run, trouble)
            self._waiting = [run for run in self._waiting if not run.reply.done()]
            if all(run.reply.done() for run in batch):
                raise trouble
            self._note(trouble)
            await asyncio.sleep(0.05)
            elsewhere = not self._primary.sentinels and await self._count_afresh(replication)
            holding = await replication.count(link)
            if holding < replication.needed <= elsewhere:
                self._primary.drop_connections()
                raise redis.ConnectionError("Its address leads to another server now.")
        self._is_replicating = True

    async def _count_afresh(self, replication: Replication) -> int:
        link = self._pool.make_connection()
        try:
            await link.connect()
            return await replication.count(link)
        except (redis.RedisError, OSError):
            return 0
        finally:
            await link.disconnect(nowait=True)

    def _deliver(self, run: Run, reply: Any, began: float, is_hopeless: bool) -> bool:
        """Hand `reply` over, or return false if the script must be run again."""
        if isinstance(reply, Exception) and not run.reply.done():
            if isinstance(reply, redis.exceptions.NoScriptError):
                self._loaded.discard(run.script)
                return False
            if is_outage(reply) and not is_hopeless and not run.gives_up(reply, began):
                return False
        if reply is not None:
            self._finish(run, reply)
        return True

    def _note(self, outage: Exception | None) -> None:
        kind = type(outage) if outage else None
        if kind is NotReplicated and self._outage is not kind:
            waiting_log.warning("Work waits for Redis, because %s.", outage)
        elif kind and not self._outage:
            log.warning("Redis is out of reach, trying again: %s", outage)
        elif self._outage and not kind:
            log.warning("Redis is back.")
        self._outage = kind


@contextlib.asynccontextmanager
async def borrowed(pool: Any) -> AsyncIterator[Any]:
    link = await pool.get_connection()
    try:
        yield link
    finally:
        await pool.release(link)


def is_lasting(error: Exception) -> bool:
    """No failover will mend it."""
    return isinstance(error, redis.AuthenticationError) or isinstance(error.__cause__, NoSentinel)


def is_outage(error: Exception) -> bool:
    kinds = (redis.ConnectionError, redis.TimeoutError, redis.exceptions.MasterDownError, OSError)
    passes = isinstance(error, (*kinds, NotReplicated)) or str(error).startswith(PASSING)
    return passes or is_demotion(error)

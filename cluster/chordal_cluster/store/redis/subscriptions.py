"""Wakes any number of waiters from one subscription. It only saves time: each waiter also polls."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any

import redis

ALWAYS = "chordal::nothing"
"""Keeps the connection subscribed while no channel is wanted."""


class Bell(asyncio.Event):
    async def rung(self, within: float) -> None:
        """Returns when it has rung since the last time, or after `within` seconds."""
        timer = asyncio.get_running_loop().call_later(within, self.set)
        try:
            await self.wait()
        finally:
            timer.cancel()
        self.clear()


class Bells:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._bells: dict[str, set[Bell]] = {}
        self._changed = asyncio.Event()
        self._listener: asyncio.Task[None] | None = None

    @contextlib.contextmanager
    def on(self, channel: str) -> Iterator[Bell]:
        """It also rings once it is subscribed, for whatever happened until then."""
        bell = Bell()
        if channel in self._bells:
            bell.set()
        self._bells.setdefault(channel, set()).add(bell)
        self._changed.set()
        if self._listener is None or self._listener.done():
            self._listener = asyncio.create_task(self._listen())
        try:
            yield bell
        finally:
            self._bells[channel].discard(bell)
            if not self._bells[channel]:
                del self._bells[channel]
                self._changed.set()

    async def close(self) -> None:
        if self._listener:
            self._listener.cancel()
            await asyncio.wait([self._listener])

    async def _listen(self) -> None:
        while self._bells:
            with contextlib.suppress(redis.RedisError, OSError, ExceptionGroup):
                async with self._client.pubsub() as subscription, asyncio.TaskGroup() as group:
                    await subscription.subscribe(ALWAYS)
                    group.create_task(self._keep_up(subscription))
                    await self._ring(subscription)
            await asyncio.sleep(0.5)

    async def _keep_up(self, subscription: Any) -> None:
        subscribed: set[str] = set()
        while True:
            self._changed.clear()
            wanted = set(self._bells)
            if new := wanted - subscribed:
                await subscription.subscribe(*new)
            if old := subscribed - wanted:
                await subscription.unsubscribe(*old)
            subscribed = wanted
            await self._changed.wait()

    async def _ring(self, subscription: Any) -> None:
        while True:
            if (message := await subscription.get_message(timeout=30)) is None:
                await subscription.ping()
            elif message["channel"]:
                for bell in self._bells.get(message["channel"].decode(), ()):
                    bell.set()

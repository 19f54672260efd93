"""Sends whatever is due: work whose lease expired, retries, lost messages and overdue merges.

Every supervisor replica runs one. Each sweep is atomic, so they need not agree on anything.
"""

import asyncio
import contextlib
import logging

import redis

from chordal_cluster.node import Node
from chordal_schemas.errors import ChordalError
from chordal_schemas.team import SUPERVISOR

log = logging.getLogger("chordal")


async def run(node: Node) -> None:
    roles = {name: [SUPERVISOR, *team.spec.workers] for name, team in node.teams.items()}
    woken = asyncio.Event()
    listener: asyncio.Task[None] | None = None
    while not node.draining:
        woken.clear()
        try:
            pause, channel = await node.processes.sweep(roles)
            if listener is None or listener.done():
                listener = asyncio.create_task(_listen(node, channel, woken))
        except Exception as error:
            log.error(
                "Could not reconcile: %s", error, exc_info=not isinstance(error, ChordalError)
            )
            pause = 5
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(pause):
                await woken.wait()


async def _listen(node: Node, channel: str, woken: asyncio.Event) -> None:
    """Only saves time: without it, the next sweep is at most half a second away."""
    with contextlib.suppress(redis.RedisError, OSError):
        async with node.connection.redis.pubsub() as subscription:
            await subscription.subscribe(channel)
            while True:
                if await subscription.get_message(timeout=30):
                    woken.set()
                else:
                    await subscription.ping()

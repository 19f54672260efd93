"""Sends whatever is due: work whose lease expired, retries, lost messages and overdue merges.

Every supervisor replica runs one. Each sweep is atomic, so they need not agree on anything.
"""

import asyncio
import contextlib
import logging

from chordal_cluster.runtime.node import Node
from chordal_schemas.errors import ChordalError
from chordal_schemas.team.spec import SUPERVISOR

log = logging.getLogger("chordal")


async def run(node: Node) -> None:
    roles = {name: [SUPERVISOR, *team.spec.workers] for name, team in node.teams.items()}
    subscription = None
    with contextlib.ExitStack() as stack:
        while not node.draining:
            try:
                pause, channel = await node.processes.sweep(node.team.name, node.version, roles)
                subscription = subscription or stack.enter_context(
                    node.connection.subscriptions.on(channel)
                )
            except Exception as error:
                unexpected = not isinstance(error, ChordalError)
                log.error("Could not reconcile: %s", error, exc_info=unexpected)
                pause = 5
            await (subscription.wait_for_message(pause) if subscription else asyncio.sleep(pause))

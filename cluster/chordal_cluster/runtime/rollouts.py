"""Leaves work that only a newer version of the team can do to a process that has it."""

from collections.abc import Iterable

from chordal_cluster.runtime.node import Node
from chordal_cluster.store.lease import Lease
from chordal_schemas.text import listed


async def leave_to_newer(node: Node, lease: Lease, roles: Iterable[str]) -> None:
    """Hand the work back if it needs a queue or tool that only a newer team has."""
    if lacking := sorted({*roles} - {*node.team.roster}):
        newer = await node.processes.newer_roles(node.team.name, node.version, lacking)
        if newer:
            text = f"It waits for a {node.role} with the newer team, which has {listed(newer)}."
            await lease.defer(text)

"""Brings stored data up to the current format. A script that needs that has it done first."""

from chordal_cluster.store.redis.connection import Connection


async def run(connection: Connection) -> None:
    """Any number of processes may do it at once, and one that is killed leaves it to the next."""
    from chordal_cluster.store.migrations import format_3

    await format_3.run(connection)

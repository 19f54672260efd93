"""Deletes the objects that nothing needs any more."""

import functools
from dataclasses import dataclass

from chordal_cluster.store.cluster_store import path_of
from chordal_cluster.store.redis.connection import Connection


@dataclass(frozen=True)
class Left:
    objects: int
    """Another process is deleting them, or a backup keeps them."""
    is_backing_up: bool


async def empty(connection: Connection, team: str) -> Left:
    take = functools.partial(connection.run, "trash/take", team=team)
    if not (page := await take(deleted=(), only_look=True))["left"]:
        return Left(0, page["is_backing_up"])
    store, deleted = await connection.store.require(), list[str]()
    await store.check()  # What is taken and not deleted costs a new name.
    while True:
        if not (deleted := list((page := await take(deleted=deleted))["taken"])):
            return Left(page["left"], page["is_backing_up"])
        await store.delete([path_of(team, name) for name in deleted])

"""Moves blobs and their counts from Redis to the store, and trashes those that no job uses."""

from typing import Any

from chordal_cluster.objects import found_in
from chordal_cluster.store.blobs.counts import Counts
from chordal_cluster.store.blobs.holds import Hold
from chordal_cluster.store.blobs.in_redis import RedisObjects
from chordal_cluster.store.cluster_store import path_of
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.errors import LostObjectError


async def run(connection: Connection, team: str, only_unused: bool = False) -> None:
    """With `only_unused`, it looks only at blobs that have lost users, and moves none."""
    cursor, failed = "0", None
    while True:
        named: dict[str, Any] = {"team": team, "cursor": cursor, "only_unused": only_unused}
        page = await connection.run("blobs/read_changes", **named)
        # One that has lost a user is moved next time, unless it was its last.
        if not only_unused and (here := [b for b in page["here"] if page["changes"][b] >= 0]):
            await _move(connection, team, here)
        try:
            if page["changes"] and not await _commit(connection, team, page):
                continue
        except LostObjectError:
            if failed == (failed := page["root"]):
                raise
            continue
        if (cursor := page["cursor"]) == "0":
            return


async def _move(connection: Connection, team: str, blobs: list[str]) -> None:
    store = await connection.store.require()
    async for batch in found_in(RedisObjects(connection, team), blobs):
        async with Hold(connection, store, team).held() as hold:
            held = await hold.add(list(batch), even_if_used=True)
            await hold.objects.put({blob: batch[blob] for blob in held})
            hold.moved = held


async def _commit(connection: Connection, team: str, page: dict[str, Any]) -> bool:
    store = await connection.store.require()
    update = await Counts(store, team, page.get("root")).changed(page["changes"])
    named: dict[str, Any] = {"team": team, "written": list(update.written)}
    if update.written:
        await connection.run("blobs/name_counts", **named)
        await store.put({path_of(team, name): each for name, each in update.written.items()})
    named |= {"root": update.root, "replaced": update.replaced, "version": page.get("version")}
    named |= {"changes": page["changes"], "unused": dict.fromkeys(update.unused, True)}
    return bool(await connection.run("blobs/commit_counts", None, **named))

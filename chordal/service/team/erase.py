"""Erases one customer's data, or clears a team's cache."""

import asyncio

from chordal.local import redis_server
from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.runtime import erase_local_data
from chordal_cluster.store import ids
from chordal_cluster.store.erasure import Erasure
from chordal_cluster.store.tokens import Tokens
from chordal_schemas.errors import InputError, StateError, StoreUnavailableError
from chordal_schemas.operations import Erased


async def erase(cluster: ClusterHandle, scope: str, by: str) -> Erased:
    if (checked := arguments.name("scope", scope)) is None:
        raise InputError("Name the scope to erase.")
    team, connection = cluster.team, await cluster.connection()
    store, teams = Erasure(connection), team.tree().values()
    counts = {"tokens": await Tokens(connection, team.name).revoke_scope(checked, by)}
    # Jobs go next, since one that still ran could fill the cache again.
    counts["jobs"] = await store.jobs(team.name, checked)
    await store.effects(team.name, checked)
    counts["cache_entries"] = await store.cache(team.name, checked)
    counts["indexed_files"] = await store.indexes(team.name, [t.index_name for t in teams], checked)
    scope_ids = [ids.of_scope(name, checked) for name in {team.name, team.owner}]
    await store.announce(team.name, [each.address for each in teams], checked, scope_ids)
    alias = await store.name(team.name, checked, by)
    await asyncio.to_thread(erase_local_data.drop_folders, dict.fromkeys(scope_ids, 0))
    if redis_server.is_local(connection.url):
        await redis_server.rewrite_log(connection.redis)
    await _erase_objects(store, team.name)
    return Erased(team=team.name, scope=checked, alias=alias, **counts)


async def _erase_objects(store: Erasure, team: str) -> None:
    again = "The scope has left Redis, but its files are still in the store."
    try:
        while (left := await store.objects(team)).objects:
            if left.is_backing_up:
                raise StateError(f"{again} A backup is reading them. Run this again after it.")
            await asyncio.sleep(0.2)  # A supervisor is deleting them.
    except StoreUnavailableError as error:
        raise type(error)(f"{again} {error} Run this again once it is back.") from None


async def clear_cache(cluster: ClusterHandle, scope: str | None) -> Erased:
    team, scope = cluster.team, arguments.name("scope", scope)
    cached = await Erasure(await cluster.connection()).cache(team.name, scope)
    return Erased(team=team.name, scope=scope, cache_entries=cached)

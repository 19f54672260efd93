"""Erases one customer's data, or clears a team's cache."""

import asyncio

from chordal.local import redis_server
from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.runtime import erase_local_data
from chordal_cluster.store import ids
from chordal_cluster.store.erasure import Erasure
from chordal_cluster.store.tokens import Tokens
from chordal_schemas.errors import InputError
from chordal_schemas.operations import Erased


async def erase(cluster: ClusterHandle, scope: str) -> Erased:
    if (checked := arguments.name("scope", scope)) is None:
        raise InputError("Name the scope to erase.")
    team, store = cluster.team, Erasure(await cluster.connection())
    indexes = [each.index_name for each in team.tree().values()]
    tokens = await Tokens(await cluster.connection(), team.name).revoke_scope(checked)
    # Jobs go next, since one that still ran could fill the cache again.
    jobs = await store.jobs(team.name, checked)
    await store.effects(team.name, checked)
    cached = await store.cache(team.name, checked)
    indexed = await store.indexes(team.name, indexes, checked)
    scope_ids = [ids.of_scope(name, checked) for name in {team.name, team.owner}]
    await store.announce(team.name, [t.address for t in team.tree().values()], checked, scope_ids)
    await asyncio.to_thread(erase_local_data.drop_folders, dict.fromkeys(scope_ids, 0))
    connection = await cluster.connection()
    if redis_server.is_local(connection.url):
        await redis_server.rewrite_log(connection.redis)
    return Erased(
        team=team.name,
        scope=checked,
        jobs=jobs,
        cache_entries=cached,
        indexed_files=indexed,
        tokens=tokens,
    )


async def clear_cache(cluster: ClusterHandle, scope: str | None) -> Erased:
    team, scope = cluster.team, arguments.name("scope", scope)
    cached = await Erasure(await cluster.connection()).cache(team.name, scope)
    return Erased(team=team.name, scope=scope, cache_entries=cached)

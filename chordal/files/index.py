"""Indexes files on this machine for search."""

import os
from collections.abc import Callable
from pathlib import Path

from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.team import budgets
from chordal_schemas.errors import InputError
from chordal_schemas.search import Indexed


async def index(
    cluster: ClusterHandle,
    *paths: str | os.PathLike[str],
    scope: str | None = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> Indexed:
    """Make files searchable. Indexing again touches what changed, and drops what is gone."""
    from chordal_cluster.search import retrieval
    from chordal_cluster.store.search import StoredIndex

    if not paths:
        raise InputError("Name the files or folders to index.")
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Give each path as its own argument, not as {type(path).__name__}.")
        # An unset shell variable would otherwise stand for the whole current folder.
        if not os.fspath(path) or "\0" in os.fspath(path):
            raise InputError(f"{os.fspath(path)!r} is not a path.")
    team, scope = cluster.team, arguments.name("scope", scope)
    stored = StoredIndex(await cluster.connection(), team.index_name, scope)
    await budgets.put_in_force(cluster)
    await retrieval.imported("indexing")
    from chordal_cluster.search import indexing

    return await indexing.index(stored, team, [Path(path) for path in paths], on_progress)

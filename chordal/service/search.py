"""Checks what a caller gives to `index` and `search`."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.search import retrieval
from chordal_cluster.search.stored_index import StoredIndex
from chordal_schemas.errors import InputError
from chordal_schemas.search import Hit, Indexed
from chordal_schemas.size_limits import valid_text

MOST_HITS = 1000


async def index(
    cluster: ClusterHandle,
    paths: Sequence[str | os.PathLike[str]],
    scope: str | None,
    on_progress: Callable[[int, int], object] | None,
) -> Indexed:
    if not paths:
        raise InputError("Name the files or folders to index, as in: chordal index docs")
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Give each path as its own argument, not as {type(path).__name__}.")
        # An unset shell variable would otherwise stand for the whole current folder.
        if not os.fspath(path) or "\0" in os.fspath(path):
            raise InputError(f"{os.fspath(path)!r} is not a path.")
    team, scope = cluster.team, checked_scope(scope)
    stored = StoredIndex((await cluster.jobs()).connection, team.index_name, scope)
    await retrieval.imported("indexing")
    from chordal_cluster.search import indexing

    return await indexing.index(stored, team, [Path(path) for path in paths], on_progress)


async def search(cluster: ClusterHandle, query: str, top: int, scope: str | None) -> list[Hit]:
    if not isinstance(query, str) or not query.strip():
        raise InputError('Say what to look for, as in: chordal search "refund policy"')
    if type(top) is not int or not 1 <= top <= MOST_HITS:
        raise InputError(f"top should be a whole number from 1 to {MOST_HITS:,}, but is {top!r}.")
    team, scope = cluster.team, checked_scope(scope)
    return (await retrieval.search((await cluster.jobs()).connection, team, scope, query, top)).hits


def checked_scope(scope: str | None) -> str | None:
    if scope is not None and not (isinstance(scope, str) and 0 < len(scope) <= 500):
        raise InputError("The scope should be text of 1 to 500 characters.")
    return scope and valid_text(scope)

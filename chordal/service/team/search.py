"""Searches a team's index."""

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.search import retrieval
from chordal_cluster.search.embedding_calls import TeamPays
from chordal_schemas.errors import InputError
from chordal_schemas.search import Hits
from chordal_schemas.text import valid_text

MOST_HITS = 1000


async def search(cluster: ClusterHandle, query: str, top: int, scope: str | None) -> Hits:
    if not isinstance(query, str) or not query.strip():
        raise InputError("Say what to look for.")
    if type(top) is not int or not 1 <= top <= MOST_HITS:
        raise InputError(f"top should be a whole number from 1 to {MOST_HITS:,}, but is {top!r}.")
    team, scope = cluster.team, checked_scope(scope)
    payer = TeamPays((await cluster.jobs()).connection, team)
    hits = Hits((await retrieval.search(payer, team, scope, query, top)).hits)
    hits.spent = payer.spent
    return hits


def checked_scope(scope: str | None) -> str | None:
    if scope is not None and not (isinstance(scope, str) and 0 < len(scope) <= 500):
        raise InputError("The scope should be text of 1 to 500 characters.")
    return scope and valid_text(scope)

"""Searches a team's index."""

from chordal.service import arguments
from chordal.service.cluster_handle import ClusterHandle
from chordal.service.team import budgets
from chordal_schemas.errors import InputError
from chordal_schemas.search import Hits

MOST_HITS = 1000


async def search(
    cluster: ClusterHandle, query: str, top: int = 5, *, scope: str | None = None
) -> Hits:
    """The indexed passages that best match `query`."""
    from chordal_cluster.search import retrieval
    from chordal_cluster.search.embedding.calls import TeamPays

    if not isinstance(query, str) or not query.strip():
        raise InputError("Say what to look for.")
    if type(top) is not int or not 1 <= top <= MOST_HITS:
        raise InputError(f"top should be a whole number from 1 to {MOST_HITS:,}, but is {top!r}.")
    team, scope = cluster.team, arguments.name("scope", scope)
    await budgets.put_in_force(cluster)
    payer = TeamPays(await cluster.connection(), team, scope, "search")
    hits = Hits((await retrieval.search(payer, team, scope, query, top)).hits)
    hits.spent = payer.spent
    return hits

"""Reads and forgets what a team remembers of its jobs."""

from chordal.service.arguments import NEWEST
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store.episodes import Episodes
from chordal_schemas.errors import InputError, NotFoundError
from chordal_schemas.memory import Episode


async def newest(
    cluster: ClusterHandle, *, scope: str | None = None, last: int | None = NEWEST
) -> list[Episode]:
    """The episodes of one scope, newest first."""
    return await _of_scope(cluster, scope, last, forget=False)


async def _of_scope(
    cluster: ClusterHandle, scope: str | None, last: int | None, forget: bool
) -> list[Episode]:
    from chordal_cluster.team.loaded_team import address

    connection, found = await cluster.connection(), []
    tree = cluster.team.tree().values() if cluster.team_name else ()
    # A team that is named by its own folder may have worked as a sub-team too.
    own = {address(home, t.name) for t in tree for home in (cluster.team.name, cluster.team.owner)}
    for team in own or await cluster.teams():
        episodes = Episodes(connection, team)
        found += await episodes.read([job for job, _ in await episodes.goals(scope, last)], forget)
    return sorted(found, key=lambda episode: episode.at, reverse=True)[:last]


async def show(cluster: ClusterHandle, job: str) -> Episode:
    return (await _of_job(cluster, job, forget=False))[0]


async def forget(
    cluster: ClusterHandle,
    job: str | None = None,
    *,
    everything: bool = False,
    scope: str | None = None,
) -> list[Episode]:
    """Forget one job's episode, or `everything` of one scope. The jobs themselves stay."""
    if (job is None) != everything:
        raise InputError("Name one job to forget, or all of them, but not both.")
    if job is None:
        return await _of_scope(cluster, scope, None, forget=True)
    return await _of_job(cluster, job, forget=True)


async def _of_job(cluster: ClusterHandle, prefix: str, forget: bool) -> list[Episode]:
    """The job's own episode first, if it has one. To forget is to forget its sub-teams' too."""
    jobs, found = await cluster.jobs(), []
    for job in (family := [await cluster.find(prefix)]):
        found += await Episodes(jobs.connection, job.team).read([job.id], forget)
        if forget:
            subtasks = (await jobs.load(job, outputs=False)).subtasks
            family += [each.child for each in subtasks if each.child]
    if not found:
        kept = "One is kept when a job ends, if its team has `memory: true`."
        raise NotFoundError(f"Job {family[0].id} has no episode. {kept}")
    return found

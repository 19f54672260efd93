"""Reads and forgets what a team remembers of its jobs."""

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store.episodes import Episodes
from chordal_cluster.team.loaded_team import address
from chordal_schemas.errors import InputError, NotFoundError
from chordal_schemas.memory import Episode


async def newest(
    cluster: ClusterHandle, scope: str | None, last: int | None, forget: bool = False
) -> list[Episode]:
    connection, found = (await cluster.jobs()).connection, []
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
    cluster: ClusterHandle, job: str | None, everything: bool, scope: str | None
) -> list[Episode]:
    if (job is None) != everything:
        raise InputError("Name one job to forget, or all of them, but not both.")
    return await (
        newest(cluster, scope, None, True) if job is None else _of_job(cluster, job, True)
    )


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

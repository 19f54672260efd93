"""What a user can do with a team's past: read and forget episodes, and keep a job's plan."""

from typing import Any

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.store.episodes import Episodes
from chordal_cluster.store.rows import StoredJob
from chordal_cluster.team.loaded_team import address
from chordal_schemas.errors import NotFoundError, StateError
from chordal_schemas.memory import Episode
from chordal_schemas.text import clip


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


async def of_job(cluster: ClusterHandle, prefix: str, forget: bool) -> list[Episode]:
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


def plan_of(job: StoredJob) -> dict[str, Any]:
    if not job.subtasks:
        raise StateError(f"Job {job.ref.id} has no plan: none of its rounds has begun.")
    # Each goes under its first id, which is the one that its dependents' code and prompts know.
    first = {
        each.number: job.subtasks[(*each.lineage, each.number)[0] - 1] for each in job.subtasks
    }
    latest = {first[each.number].number: each for each in job.subtasks}
    after = {
        number: [first[need].number for need in each.needs if not each.lineage]
        for number, each in latest.items()
    }
    writers = [number for number, each in latest.items() if each.changes]
    redone = any(each.lineage for each in latest.values())
    for number, each in latest.items():
        # A later round saw the files of the earlier ones without saying so.
        unsaid = [n for n in writers if first[n].shown.round < first[number].shown.round]
        for need in [*(first[n].number for n in each.needs if each.lineage), *unsaid]:
            # A redo may have come after what was built on its original.
            if not (redone and _reaches(after, need, number)):
                after[number].append(need)
    subtasks = []
    for number, each in latest.items():
        kept = {k: v for k, v in each.planned.items() if k not in ("redo", "after")}
        names = [first[need].shown.id for need in dict.fromkeys(after[number])]
        subtasks.append(kept | {"id": first[number].shown.id} | ({"after": names} if names else {}))
    return {"description": clip(job.shown.goal, 200), "subtasks": subtasks}


def _reaches(after: dict[int, list[int]], start: int, goal: int) -> bool:
    seen, edge = set[int](), {start}
    while edge and goal not in edge:
        seen |= edge
        edge = {need for number in edge for need in after[number]} - seen
    return bool(edge)

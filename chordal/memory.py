"""What a user can do with a team's past: read and forget episodes, and keep a job's plan."""

from typing import Any

from chordal.link import Link
from chordal_cluster.store.episodes import Episodes
from chordal_cluster.store.rows import StoredJob
from chordal_schemas.errors import NotFoundError, StateError
from chordal_schemas.memory import Episode
from chordal_schemas.text import clip


async def newest(
    link: Link, scope: str | None, last: int | None, forget: bool = False
) -> list[Episode]:
    connection, found = (await link.jobs()).connection, []
    for team in list(link.team.tree()) if link.team_name else await link.teams():
        episodes = Episodes(connection, team)
        found += await episodes.read([job for job, _ in await episodes.goals(scope, last)], forget)
    return sorted(found, key=lambda episode: episode.at, reverse=True)[:last]


async def of_job(link: Link, prefix: str, forget: bool) -> Episode:
    job = await link.find(prefix)
    for episode in await Episodes((await link.jobs()).connection, job.team).read([job.id], forget):
        return episode
    raise NotFoundError(
        f"Job {job.id} has no episode. One is kept when a job ends, if its team has `memory: true`."
    )


def plan_of(job: StoredJob) -> dict[str, Any]:
    if not job.subtasks:
        raise StateError(f"Job {job.ref.id} has no plan: none of its rounds has begun.")
    latest = {old: each.number for each in job.subtasks for old in each.lineage}
    ids = {each.number: each.shown.id for each in job.subtasks}
    subtasks = []
    for each in (each for each in job.subtasks if each.number not in latest):
        # Under its first id, which is the one that its dependents' code and prompts know.
        first = {n: job.subtasks[latest.get(n, n) - 1] for n in [*each.needs, each.number]}
        names = {n: ids[(*redo.lineage, redo.number)[0]] for n, redo in first.items()}
        after = [names[n] for n in each.needs if names[n] != names[each.number]]
        kept = {k: v for k, v in each.planned.items() if k not in ("redo", "after")}
        subtasks.append(kept | {"id": names[each.number]} | ({"after": after} if after else {}))
    return {"description": clip(job.shown.goal, 200), "subtasks": subtasks}

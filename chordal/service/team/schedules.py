"""Which of a team's schedules are due, and what became of their last ticks."""

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster import fingerprint
from chordal_cluster.store import schedules
from chordal_cluster.store.jobs import Tick
from chordal_cluster.store.rows import JobRef
from chordal_schemas.errors import NotFoundError
from chordal_schemas.team.schedule import ScheduleView

UNSERVED = "No lasting supervisor is running, so it will not start. Run `up` or `supervisor`."


def _clocks(cluster: ClusterHandle) -> dict[str, str]:
    specs = cluster.team.spec.schedules.items()
    return {name: fingerprint.digest(spec.cron, spec.timezone)[:8] for name, spec in specs}


async def due(cluster: ClusterHandle) -> tuple[list[Tick], float]:
    """The latest missed tick of each, and the seconds until the next of any, by Redis's clock."""
    specs, clocks = cluster.team.spec.schedules, _clocks(cluster)
    await schedules.start(await cluster.connection(), cluster.team.name, clocks)
    stored, now = await schedules.read(await cluster.connection(), cluster.team.name, clocks)
    ticks = [
        Tick(name, clocks[name], round(latest.timestamp() * 1000))
        for name, spec in specs.items()
        if (latest := spec.latest_tick(stored[name].tick, now))
    ]
    coming = filter(None, (next(spec.ticks_after(now), None) for spec in specs.values()))
    return ticks, min(((each - now).total_seconds() for each in coming), default=3600)


async def could_not_start(cluster: ClusterHandle, tick: Tick, problem: str) -> None:
    await schedules.note_failure(await cluster.connection(), cluster.team.name, tick, problem)


async def views(cluster: ClusterHandle) -> list[ScheduleView]:
    """The team's schedules, with their next and last runs."""
    team, store = cluster.team, await cluster.jobs()
    stored, now = await schedules.read(store.connection, team.name, _clocks(cluster))
    processes, _ = await (await cluster.processes()).read()
    served = any(team.queue("supervisor") in each.queues for each in processes)
    found = []
    for name, spec in team.spec.schedules.items():
        job, state = stored[name].job, None
        try:
            state = job and (await store.progress(JobRef(team.name, job))).state
        except NotFoundError:
            job = None
        view = ScheduleView(
            name=name,
            cron=spec.cron,
            timezone=spec.timezone,
            next=next(spec.ticks_after(now), None),
            last=stored[name].last,
            job=job,
            state=state,
            skipped=stored[name].skipped,
            problem=stored[name].problem if served else UNSERVED,
        )
        found.append(view)
    return found

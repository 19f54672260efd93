"""Which of a team's schedules are due, and what became of their last ticks."""

from datetime import datetime
from typing import Any

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster import fingerprint
from chordal_cluster.store.jobs import Tick
from chordal_cluster.store.rows import JobRef, moment
from chordal_schemas.errors import NotFoundError
from chordal_schemas.team.schedule import ScheduleSpec, ScheduleView

UNSERVED = "No lasting supervisor is running, so it will not start. Run `up` or `supervisor`."


def _clock(spec: ScheduleSpec) -> str:
    return fingerprint.digest(spec.cron, spec.timezone)[:8]


async def _run(cluster: ClusterHandle, script: str, **arguments: Any) -> Any:
    return await (await cluster.connection()).run(script, team=cluster.team.name, **arguments)


async def due(cluster: ClusterHandle) -> tuple[list[Tick], float]:
    """The latest missed tick of each, and the seconds until the next of any, by Redis's clock."""
    specs = cluster.team.spec.schedules
    clocks = {name: _clock(spec) for name, spec in specs.items()}
    await _run(cluster, "schedules/note", clocks=clocks)
    record = await _run(cluster, "schedules/read")
    now: datetime = moment(record["now"])
    ticks = [
        Tick(name, clocks[name], round(latest.timestamp() * 1000))
        for name, spec in specs.items()
        if (latest := spec.latest_tick(moment(record[f"tick:{name}:{clocks[name]}"]), now))
    ]
    coming = filter(None, (next(spec.ticks_after(now), None) for spec in specs.values()))
    return ticks, min(((each - now).total_seconds() for each in coming), default=3600)


async def could_not_start(cluster: ClusterHandle, tick: Tick, problem: str) -> None:
    await _run(cluster, "schedules/note", failed=vars(tick), problem=problem)


async def views(cluster: ClusterHandle) -> list[ScheduleView]:
    """The team's schedules, with their next and last runs."""
    team, store = cluster.team, await cluster.jobs()
    record = await _run(cluster, "schedules/read")
    processes, _ = await (await cluster.processes()).read()
    served = any(team.queue("supervisor") in each.queues for each in processes)
    found = []
    for name, spec in team.spec.schedules.items():
        job, state = record.get(f"job:{name}"), None
        try:
            state = job and (await store.progress(JobRef(team.name, job))).state
        except NotFoundError:
            job = None
        view = ScheduleView(
            name=name,
            cron=spec.cron,
            timezone=spec.timezone,
            next=next(spec.ticks_after(moment(record["now"])), None),
            last=moment(record.get(f"last:{name}")),
            job=job,
            state=state,
            skipped=record.get(f"skipped:{name}", 0),
            problem=record.get(f"problem:{name}") if served else UNSERVED,
        )
        found.append(view)
    return found

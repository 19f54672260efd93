"""The supervisor and worker processes that one caller starts for itself, and that end with it.

They serve a lane, a set of queues of their own, so that no job lands on a process with other code
or settings. Processes started by `up` or by hand serve the plain queues, and are used instead
when they match.
"""

import asyncio
import contextlib
import os
import socket
from collections.abc import AsyncIterator, Sequence

import psutil

from chordal.local.process_supervisor import ProcessSupervisor, restarting
from chordal.local.redis_server import LocalRedis
from chordal_cluster.programs import process_trees
from chordal_cluster.settings import Settings
from chordal_cluster.store import ids, migrations
from chordal_cluster.store.processes import Processes, ProcessInfo
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import JobRef
from chordal_cluster.team.code_version import of_deployment
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.team.spec import SUPERVISOR

GRACE_SECONDS = 30


def queues_of(team: Team) -> set[str]:
    teams = team.tree().values()
    return {each.queue(role) for each in teams for role in (SUPERVISOR, *each.spec.workers)}


async def forget_dead(processes: Processes) -> list[ProcessInfo]:
    """Forget what has died on this machine, rather than wait for its lease. Returns the living."""
    infos, lanes = await processes.read()
    here = socket.gethostname()
    dead = [c for c in infos if c.host == here and not process_trees.is_alive(c.pid, c.started)]
    for info in dead:
        await processes.forget(info.id)
    for lane, owner in lanes.items():
        pid, started, *queues = owner.split()
        if not process_trees.is_alive(int(pid), float(started)):
            await processes.close_lane(lane, queues)
    return [info for info in infos if info not in dead]


class LocalProcesses:
    def __init__(
        self, url: str, team: Team, settings: Settings, concurrency: int | None = None
    ) -> None:
        self.lane: str | None = None
        self._team = team
        self._settings = settings
        self._concurrency = concurrency
        self._queues = queues_of(team)
        self._supervisor = ProcessSupervisor(team.name, url, settings)
        self._taking = asyncio.Lock()

    @property
    def at_work(self) -> bool:
        return bool(self._supervisor.children)

    def _permanent(self, infos: list[ProcessInfo]) -> list[ProcessInfo]:
        return [info for info in infos if not info.lane and self._queues & set(info.queues)]

    async def take(self, processes: Processes, jobs: Sequence[JobRef] = ()) -> None:
        """Return once every queue is served by a process with this code, and move `jobs` there."""
        async with self._taking:
            infos = await forget_dead(processes)
            if self.lane is None:
                mine = await asyncio.to_thread(of_deployment, self._team, self._settings)
                if {info.fingerprint for info in self._permanent(infos)} != {mine}:
                    self.lane = ids.fresh()[:6]
            if self.lane:
                owner = [str(os.getpid()), str(psutil.Process().create_time())]
                owner += self._on_lane(self._queues)
                await processes.open_lane(self.lane, " ".join(owner), jobs)
            await self.fill(processes, infos)

    async def ensure_running(
        self, processes: Processes, job: JobRef, lane: str | None, others: Sequence[JobRef]
    ) -> None:
        """See that somebody serves `job`, which is on `lane`. If it must move, so do `others`."""
        infos = await forget_dead(processes)
        served = {queue for info in self._permanent(infos) for queue in info.queues}
        if (self.lane and lane == self.lane) or (lane is None and not self._queues <= served):
            await self.take(processes, [job, *others])

    async def fill(self, processes: Processes, infos: list[ProcessInfo]) -> None:
        """Start a process for whatever none of `infos` serves, and wait until it is ready."""

        async def is_ready(pid: int) -> bool:
            return any(info.pid == pid for info in (await processes.read())[0])

        served = self._supervisor.served().union(*(info.queues for info in infos))
        missing = {queue for queue in self._queues if served.isdisjoint(self._on_lane({queue}))}
        supervisors = {queue for queue in missing if queue.endswith(f".{SUPERVISOR}")}
        workers = missing - supervisors
        slots = ["--concurrency", str(self._concurrency)] if self._concurrency else []
        lane = ["--lane", self.lane] if self.lane else []
        wanted = (["supervisor"], supervisors), (["worker", *slots, *sorted(workers)], workers)
        starting = [self._supervisor.start(w + lane, self._on_lane(q)) for w, q in wanted if q]
        for child in starting:
            await child.until(is_ready)

    def _on_lane(self, queues: set[str]) -> list[str]:
        return sorted(f"{queue}.{self.lane}" if self.lane else queue for queue in queues)

    async def stop(self, processes: Processes, grace: float, cut_off: bool) -> None:
        if processes.are_stranded:
            grace, cut_off = 0, True
        await self._supervisor.stop(grace, cut_off)
        if self.lane:
            await processes.close_lane(self.lane, self._on_lane(self._queues))
            self.lane = None


@contextlib.asynccontextmanager
async def kept_running(
    team: Team, settings: Settings, concurrency: int | None = None, share: bool = False
) -> AsyncIterator[str]:
    """A supervisor and a worker, restarted when they die. Gives Redis's URL.

    With `share`, only what no other process serves is started.
    """

    async def start_missing() -> None:
        if redis:  # It stops when its disk is full.
            await asyncio.to_thread(redis.hold)
        living = await forget_dead(processes)
        await own.fill(processes, living if share else [])

    async with contextlib.AsyncExitStack() as stack:
        redis = None
        if (url := settings.redis) is None:
            redis = LocalRedis()
            stack.callback(redis.release)
            redis.hold()
            url = redis.url
        processes = Processes(connection := Connection(url, patience=3))
        await migrations.run(connection)
        own = LocalProcesses(url, team, settings, concurrency)
        stack.push_async_callback(own.stop, processes, GRACE_SECONDS, cut_off=True)
        await start_missing()
        async with restarting(start_missing):
            yield url

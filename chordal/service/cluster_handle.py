"""A client's way to its cluster: the connection, the team, and the local cluster if it is used."""

import asyncio
import atexit
import contextlib
import dataclasses
import functools
import os
import threading
import time
import weakref
from typing import TYPE_CHECKING, Any

from chordal.local.redis_server import LocalRedis, store_for
from chordal_cluster import event_loops
from chordal_cluster.settings import FAILOVER_PATIENCE, Settings
from chordal_cluster.store import migrations
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.processes import Processes
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.store.rows import JobRef, StoredJob
from chordal_schemas.errors import ChordalError, InputError, NotFoundError, Remedy, StateError
from chordal_schemas.operations import Migrated
from chordal_schemas.text import clip, listed

if TYPE_CHECKING:
    from chordal.local.local_processes import LocalProcesses
    from chordal_cluster.team.loaded_team import Team

PATIENCE = 2.0
"""Seconds for which a call tries to reach Redis."""
AFTERWORK_SECONDS = 60


class ClusterHandle:
    def __init__(self, settings: Settings, waits_for_failover: bool = True) -> None:
        self.settings = settings
        is_patient = waits_for_failover and settings.can_fail_over
        self.patience = FAILOVER_PATIENCE if is_patient else PATIENCE
        self.is_local = settings.redis is None
        self.own_processes: LocalProcesses | None = None
        self.submitted: list[JobRef] = []
        """Jobs submitted to the local cluster that none of our processes has taken yet."""
        self.served: set[JobRef] = set()
        """Jobs that our own processes may have worked on."""
        self.poll_seconds = 1.0
        """How often a waiter looks at its job when Redis has announced no change."""
        self.takes_prefixes = False
        """Only for a person at a terminal. In an app, a guess would find another scope's job."""
        self._local: LocalRedis | None = None
        self._migrated: Migrated | None = None
        self._has_checked_store = False
        self._starting = threading.Lock()
        self._stores: weakref.WeakKeyDictionary[object, Jobs] = weakref.WeakKeyDictionary()

    @classmethod
    def serving(cls, team: "Team", settings: Settings, url: str) -> "ClusterHandle":
        """For a lasting process, which has loaded its team, and starts no other process."""
        cluster = cls(dataclasses.replace(settings, redis=url))
        cluster.team, cluster.team_name = team, team.name
        return cluster

    @functools.cached_property
    def team(self) -> "Team":
        from chordal.local import team_names

        return team_names.load(self.settings)

    @functools.cached_property
    def team_name(self) -> str | None:
        """Null if no team is named. Commands that only read then cover every team."""
        from chordal.local import team_names

        return team_names.name_of(self.settings)

    async def has_store(self) -> bool:
        """The local cluster is not started for this."""
        if self.settings.redis is None or store_for(self.settings.redis, self.settings):
            return True
        return await (await self.connection()).store.find() is not None

    async def jobs(self) -> Jobs:
        loop = asyncio.get_running_loop()
        if loop not in self._stores:
            # Not asyncio's own pool, which takes no work once the program is exiting.
            url = self.settings.redis or await event_loops.in_thread(self._hold_local)
            replicas, store = self.settings.replicas, store_for(url, self.settings)
            connection = Connection(
                url, self.patience, diagnose=self._diagnose, replicas=replicas, store=store
            )
            self._stores.setdefault(loop, Jobs(connection))
        # A shared Redis waits to be told, since programs that are not upgraded may rely on it.
        if self.is_local and not self._migrated:
            self._migrated = await migrations.run(self._stores[loop].connection)
        if self.settings.store and not self._has_checked_store:
            await self._stores[loop].connection.store.find()
            self._has_checked_store = True
        return self._stores[loop]

    async def connection(self) -> Connection:
        return (await self.jobs()).connection

    async def migrate(self) -> Migrated:
        """Bring every team's stored data to the current format. Older processes must be stopped."""
        self._migrated = None
        connection = await self.connection()
        return self._migrated or await migrations.run(connection)

    async def processes(self) -> Processes:
        return Processes(await self.connection())

    def _diagnose(self) -> str | None:
        return self._local.disk_trouble() if self._local else None

    def _hold_local(self) -> str:
        with self._starting:
            if self._local is None:
                self._local = LocalRedis()
                atexit.register(self._at_exit, os.getpid())
            self._local.hold()
            return self._local.url

    async def teams(self) -> list[str]:
        name = self.team_name
        return [name] if name else await (await self.jobs()).teams()

    async def one_team(self) -> str:
        """For figures that must not mix several teams'."""
        if (teams := await self.teams())[1:]:
            raise InputError(f"There are several teams: {listed(teams)}.", Remedy("name_team"))
        return teams[0] if teams else self.team.name

    async def find(self, name: str, request: bool = False) -> JobRef:
        """The one job, or request, that has this id. See `takes_prefixes`."""
        what = "request" if request else "job"
        see = Remedy("list_requests" if request else "list_jobs")
        if not isinstance(name, str) or not name.strip():
            raise NotFoundError(f"Name a {what} by its id.", see)
        teams, jobs, wanted = await self.teams(), await self.jobs(), name.strip().lower()

        async def matches(teams: list[str]) -> list[JobRef]:
            found = await jobs.find(teams, wanted, request)
            for team in teams if self.takes_prefixes else ():
                found += await jobs.find_archived(team, wanted, request)
            return [
                each for each in dict.fromkeys(found) if self.takes_prefixes or each.id == wanted
            ]

        if len(found := await matches(teams)) == 1:
            return found[0]
        if found:
            raise NotFoundError(f'"{name}" starts several ids: {listed(e.id for e in found)}.')
        for team in await jobs.teams():
            if team not in teams and await matches([team]):
                text = f'The {what} {name} belongs to team "{team}", not "{self.team_name}".'
                raise NotFoundError(text, Remedy("name_team"))
        if self.takes_prefixes:
            raise NotFoundError(f'No {what} has an id that starts with "{clip(name, 60)}".', see)
        raise NotFoundError(f'No {what} has the id "{clip(name, 60)}". Give the whole id.', see)

    async def load(self, name: str, **how: Any) -> StoredJob:
        return await (await self.jobs()).load(await self.find(name), **how)

    async def _get_own_processes(self) -> "LocalProcesses":
        from chordal.local.local_processes import LocalProcesses

        url = (await self.connection()).url
        self.own_processes = self.own_processes or LocalProcesses(url, self.team, self.settings)
        return self.own_processes

    async def serve(self, job: JobRef | None = None) -> str | None:
        """Have processes with this team's code ready on the local cluster. Returns their lane."""
        if not self.is_local or (job and await self._served_for_another_team(job)):
            return None
        own_processes = await self._get_own_processes()
        await own_processes.take(await self.processes(), [job] if job else [])
        return own_processes.lane

    async def ensure_running(self, job: JobRef, lane: str | None) -> None:
        """On the local cluster, start or restart what `job` needs."""
        if self.is_local and not await self._served_for_another_team(job):
            await asyncio.to_thread(self._hold_local)
            own_processes = await self._get_own_processes()
            others, self.submitted = self.submitted, []
            self.served.update([job, *others])
            await own_processes.ensure_running(await self.processes(), job, lane, others)

    async def _served_for_another_team(self, job: JobRef) -> bool:
        from chordal.local import local_processes

        home = (await (await self.jobs()).progress(job)).home
        if home == self.team.name:
            return False
        infos = await local_processes.forget_dead(await self.processes())
        if any(queue.startswith(f"{home}.") for info in infos for queue in info.queues):
            return True
        text = f'Job {job.id} belongs to team "{home}", which nothing is running.'
        raise StateError(text, Remedy("name_team"))

    async def _finish_afterwork(self) -> None:
        """Let our processes draw their lessons and send their notices before they stop."""
        deadline = time.monotonic() + AFTERWORK_SECONDS
        while self.served and time.monotonic() < deadline:
            job = self.served.pop()
            with contextlib.suppress(ChordalError):
                jobs = await self.jobs()
                while (await jobs.progress(job)).afterwork and time.monotonic() < deadline:
                    await asyncio.sleep(0.05)

    async def close(self, grace: float, cut_off: bool = False) -> None:
        try:
            if self.own_processes:
                own_processes, self.own_processes = self.own_processes, None
                try:
                    if grace and own_processes.at_work:
                        await self._finish_afterwork()
                finally:
                    with contextlib.suppress(ChordalError):
                        await own_processes.stop(await self.processes(), grace, cut_off)
            if jobs := self._stores.pop(asyncio.get_running_loop(), None):
                await jobs.connection.close()
        finally:
            if self._local:
                local, self._local = self._local, None
                self._stores.clear()
                atexit.unregister(self._at_exit)
                local.release()

    def _at_exit(self, pid: int) -> None:
        if pid == os.getpid():
            event_loops.chordal.run(self.close(grace=10))

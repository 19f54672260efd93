"""The parts that a supervisor process and a worker process both have."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from chordal_cluster import event_loops, fingerprint, tracing
from chordal_cluster.queue import celery_app
from chordal_cluster.queue.publisher import Publisher
from chordal_cluster.runtime import erase_local_data, logs
from chordal_cluster.runtime.heartbeat import Heartbeat
from chordal_cluster.secrets import known_secrets
from chordal_cluster.settings import Settings
from chordal_cluster.store import ids
from chordal_cluster.store.claims import Claimant
from chordal_cluster.store.lease import Lease
from chordal_cluster.store.processes import Processes
from chordal_cluster.store.redis import scripts
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.team import code_version
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_schemas.text import listed

log = logging.getLogger("chordal")


@dataclass(frozen=True)
class ProcessOptions:
    url: str
    slots: int
    lane: str | None = None
    owner: int | None = None
    """The process that it must not outlive, unless it has been told to stop."""
    is_local: bool = False
    """It serves this user's local cluster."""
    store: str | None = None


@dataclass(eq=False, repr=False)
class Node:
    role: Literal["supervisor", "worker"]
    team: Team
    settings: Settings
    options: ProcessOptions

    def __post_init__(self) -> None:
        team, settings, options = self.team, self.settings, self.options
        scripts.preload()
        self.teams = team.tree()
        self.id = f"{self.role}-{ids.fresh()[:8]}@{socket.gethostname()}"
        self.draining = False
        self.sick: str | None = None
        """What is wrong with this machine. The process takes no work meanwhile."""
        self.version = 0
        """Of its team, among the versions that Redis has seen."""
        # First, since they check the settings.
        logs.start()
        self.app = celery_app.build(options.url)
        self.scratch = erase_local_data.new_scratch()
        self.heartbeat = Heartbeat(options.url, settings.lease_seconds, self.scratch, options.owner)
        known_secrets.learn_settings([("redis", options.url)])
        tracing.start()
        # Taken before the team's code is imported, which may change the environment.
        self.fingerprint = code_version.of_deployment(team, settings)
        self._publisher = Publisher(self.app)
        self.connection = Connection(
            options.url,
            lease_seconds=settings.lease_seconds,
            publisher=self._publisher,
            replicas=settings.replicas,
            store=options.store,
        )
        self.processes = Processes(self.connection)
        code = fingerprint.digest([code_version.of_code(each) for each in self.teams.values()])
        version = fingerprint.digest(code, [each.spec.model_dump() for each in self.teams.values()])
        self.claimant = Claimant(self.id, [team.name, team.owner], code, version[:12])
        self.blob_cache = BlobCache(self.scratch, has_store=bool(options.store))
        self.running: dict[Lease, asyncio.Task[Any]] = {}

    def unwilling(self) -> str | None:
        if self.draining:
            return "its process is stopping"
        return self.sick and f"its process is sick: {self.sick}"

    def warm_models(self, roles: Sequence[tuple[Team, str]]) -> None:
        """Import the model stack now, if these roles need it, rather than in a job's first call."""
        named = [team.model(role, self.settings.model) for team, role in roles]
        if models := [each for resolved in named for each in resolved.with_fallbacks()]:
            from chordal_cluster.models.providers import clients

            for warning in dict.fromkeys(filter(None, (each.missing_key() for each in models))):
                log.warning(warning)
            event_loops.chordal.run(clients.warm(models))

    async def leave_to_newer(self, lease: Lease, roles: Iterable[str]) -> None:
        """Hand the work back if it needs a queue or tool that only a newer team has."""
        lacking = sorted({*roles} - {*self.team.roster})
        newer = lacking and await self.processes.newer_roles(self.team.name, self.version, lacking)
        if newer:
            text = f"It waits for a {self.role} with the newer team, which has {listed(newer)}."
            await lease.defer(text)

    @contextlib.contextmanager
    def guarding(self, program: int) -> Iterator[None]:
        """Have this program ended if the process dies within the block."""
        self.heartbeat.tell({f"program {program}": program})
        try:
            yield
        finally:
            self.heartbeat.tell({f"program {program}": None})

    def close(self) -> None:
        tracing.stop()
        self._publisher.close()
        self.heartbeat.close()

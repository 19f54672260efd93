"""What a supervisor process and a worker process have in common: a Celery worker with leases."""

import asyncio
import contextlib
import functools
import gc
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar

import celery
import psutil
import redis
from celery.exceptions import Ignore

from chordal_cluster import fingerprint, loops, machine_health, secrets, tracing
from chordal_cluster.isolation.calls import Caller, CodeFailed, CutOff, caller
from chordal_cluster.queue import celery_app, consumer
from chordal_cluster.queue.publisher import Publisher
from chordal_cluster.runtime import erased_copies, logs
from chordal_cluster.runtime.heartbeat import Heartbeat
from chordal_cluster.runtime.watchdog import Watchdog
from chordal_cluster.settings import Settings
from chordal_cluster.store import ids
from chordal_cluster.store.erasure import Erasure
from chordal_cluster.store.lease import NEEDS_NEWER_CHORDAL, Claimant, Lease, LeaseEnded
from chordal_cluster.store.processes import Processes, ProcessInfo
from chordal_cluster.store.redis.connection import Connection, eviction_warning
from chordal_cluster.store.rows import JobRef
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_schemas.errors import ChordalError, DamagedError, FormatError
from chordal_schemas.text import listed

log = logging.getLogger("chordal")
T = TypeVar("T")
UNFIT_SECONDS = 10


@dataclass(frozen=True)
class ProcessOptions:
    """Where a process stands in the cluster."""

    url: str
    slots: int
    lane: str | None = None
    owner: int | None = None
    """The process that it must not outlive, unless it has been told to stop."""


class Node:
    def __init__(
        self,
        role: Literal["supervisor", "worker"],
        team: Team,
        settings: Settings,
        options: ProcessOptions,
    ) -> None:
        self.role = role
        self.team = team
        self.teams = team.tree()
        self.settings = settings
        self.options = options
        self.id = f"{role}-{ids.fresh()[:8]}@{socket.gethostname()}"
        self.draining = False
        self.sick: str | None = None
        """What is wrong with this machine. The process takes no work meanwhile."""
        self.version = 0
        """Of its team, among the versions that Redis has seen."""
        # First, since they check the settings.
        logs.start()
        self.app = celery_app.build(options.url)
        self.scratch = Path(tempfile.mkdtemp(prefix="chordal-")).resolve()
        self.heartbeat = Heartbeat(options.url, settings.lease_seconds, self.scratch, options.owner)
        secrets.learn_settings([("redis", options.url)])
        tracing.start()
        # Taken before the team's code is imported, which may change the environment.
        self._fingerprint = fingerprint.of_deployment(team, settings)
        self._publisher = Publisher(self.app)
        self.connection = Connection(
            options.url, lease_seconds=settings.lease_seconds, publisher=self._publisher
        )
        self.processes = Processes(self.connection)
        self.watchdog = Watchdog(self.heartbeat, self.processes)
        code = fingerprint.digest([fingerprint.of_code(each) for each in self.teams.values()])
        self.claimant = Claimant(self.id, [team.name, team.owner], code)
        self.blob_cache = BlobCache(self.scratch)
        self._running: dict[Lease, asyncio.Task[Any]] = {}

    def default_model(self, lease: Lease) -> str | None:
        return lease.model or self.settings.model

    def _unwilling(self) -> str | None:
        if self.draining:
            return "its process is stopping"
        return self.sick and f"its process is sick: {self.sick}"

    async def check_health(self) -> None:
        was, self.sick = self.sick, machine_health.probe(self.scratch)
        (consumer.resting.set if self.sick else consumer.resting.clear)()
        if self.sick != was:
            log.warning(f"Taking no work: {self.sick}." if self.sick else "Taking work again.")
        if self.sick or was:
            await self.processes.report_health(self.id, self.sick)

    async def excuse(self, lease: Lease, error: Exception | None = None) -> None:
        """Call before failing work. Hands it back instead, if this machine is to blame."""
        await self.check_health()
        if self.sick:
            await lease.stop_if_asked()
        # The machine may lack room for this job alone, and so go on with others.
        if not isinstance(error, CodeFailed) and (fault := machine_health.fault_in(error)):
            text = f"It waits for another process, or for {self.id} to recover: {fault}."
            log.warning("%s", text)
            await lease.defer(text, UNFIT_SECONDS)

    async def leave_to_newer(self, lease: Lease, roles: Iterable[str]) -> None:
        """Hand the work back if it needs a queue or tool that only a newer team has."""
        if lacking := sorted({*roles} - {*self.team.roster}):
            newer = await self.processes.newer_roles(self.team.name, self.version, lacking)
            if newer:
                text = f"It waits for a {self.role} with the newer team, which has {listed(newer)}."
                await lease.defer(text)

    def warm_models(self, roles: Sequence[tuple[Team, str]]) -> None:
        """Import the model stack now, if these roles need it, rather than in a job's first call."""
        named = [team.model(role, self.settings.model) for team, role in roles]
        if resolved_models := [each for resolved in named for each in resolved.with_fallbacks()]:
            from chordal_cluster.models import clients

            for warning in dict.fromkeys(
                filter(None, (each.missing_key() for each in resolved_models))
            ):
                log.warning(warning)
            loops.chordal.run(clients.warm(resolved_models))

    def perform(
        self,
        task: Any,
        job: JobRef,
        number: int,
        chord: str | None,
        work: Callable[[Lease], Awaitable[T]],
    ) -> T:
        """Claim the work and do it, on behalf of a Celery task.

        Raises `Ignore`, which leaves its slot in the chord open, unless this call finished it.
        """
        # The threads pool gives only the host's name, which Flower would list as a worker.
        task.request.hostname = self.id
        try:
            outcome = loops.chordal.run(self._perform(job, number, chord, work))
        except LeaseEnded:
            tell_flower(task, "task-retried", job.id)
            raise Ignore from None
        if outcome is None:
            raise Ignore
        return outcome

    async def _perform(
        self, job: JobRef, number: int, chord: str | None, work: Callable[[Lease], Awaitable[T]]
    ) -> T | None:
        lease = None
        with contextlib.suppress(DamagedError):
            lease = await Lease.claim(
                self.connection, self.claimant, job, number, chord, self._unwilling
            )
        if lease is None:
            return None
        subtask = lease.message.subtask
        logs.working_on.set({"job": job.id} | ({"subtask": subtask} if subtask else {}))
        secrets.given.set(lease.given)
        caller.set(Caller(self.watchdog, lease.code, lease.isolate, lease.stopwatch, lease.token))
        task = asyncio.current_task()
        assert task
        self._running[lease] = task
        self.heartbeat.leases = len(self._running)
        try:
            await lease.stop_if_asked()
            name = lease.message.worker
            with (
                self.blob_cache.in_use(lease.scope_id),
                tracing.span("invoke_agent", name, lease) as facts,
            ):
                outcome = await work(lease)
                facts["error.type"] = "failed" if outcome == "failed" else None
                return outcome
        except asyncio.CancelledError:
            log.info("Stopped: the job was cancelled, or the lease ran out.")
            raise LeaseEnded("its lease is gone") from None
        except LeaseEnded:
            raise
        except DamagedError as error:
            log.error("%s", error)
            raise LeaseEnded("its job is damaged") from None
        except CutOff:
            await lease.park("other code blocked the event loop that its own was on")
        except FormatError:
            await lease.defer(NEEDS_NEWER_CHORDAL)
        except Exception as error:
            # The lease lives as long as the process, so it must be ended whatever went wrong.
            await self.excuse(lease, error)
            log.exception("Unexpected error")
            text = f"Chordal hit an unexpected error: {error!r}. See the log of {self.id}."
            await (lease.fail(text, resumable=True) if number else lease.finish(error=text))
            raise LeaseEnded(text) from None
        finally:
            del self._running[lease]
            self.heartbeat.leases = len(self._running)

    async def _watch_leases(self) -> None:
        """Stop work whose lease has gone, within half a second."""
        while True:
            await asyncio.sleep(0.4)
            self.heartbeat.keep_alive()
            if before := list(self._running):
                with contextlib.suppress(ChordalError):
                    held = await self.processes.tokens(self.id)
                    for lease in before:
                        task = self._running.get(lease)
                        if task and lease.token not in held and not lease.ending:
                            lease.ending = True
                            task.cancel()

    async def _keep_house(self) -> None:
        """Check the machine's health, and drop its copies of what has been erased."""
        erasure, since, busy = Erasure(self.connection), 0, set[str]()
        while True:
            with contextlib.suppress(ChordalError, OSError):
                await self.check_health()
                erased, now = await erasure.announced(since)
                busy = {each for each in {*busy, *erased} if not self.blob_cache.forget(each)}
                if erased:
                    await loops.in_thread(functools.partial(erased_copies.drop_folders, erased))
                since = now
            await asyncio.sleep(1)

    async def _register(self, info: ProcessInfo) -> None:
        await self.processes.read(patience=5)
        self.version = await self.processes.enrol(self.team.name, self.team.roster)
        with contextlib.suppress(redis.RedisError):  # Some hosts forbid INFO.
            if warning := eviction_warning(await self.connection.redis.info("memory")):
                log.warning("%s", warning)
        self.heartbeat.begin(info)
        # Claiming before the heartbeat runs could let a short lease expire.
        while info not in (await self.processes.read())[0]:
            self.heartbeat.keep_alive()
            await asyncio.sleep(0.02)

    def serve(self, queues: Sequence[str], *chores: Coroutine[Any, Any, None]) -> int:
        """Take tasks until SIGTERM or SIGINT. Returns the exit status."""
        from celery.worker import state

        def stop(*_: object) -> None:
            if self.draining:
                os._exit(1)
            self.draining = True
            self.heartbeat.disown()
            state.should_stop = 0  # type: ignore[assignment]

        lane = f".{self.options.lane}" if self.options.lane else ""
        info = ProcessInfo(
            id=self.id,
            role=self.role,
            host=socket.gethostname(),
            pid=os.getpid(),
            started=psutil.Process().create_time(),
            queues=[queue + lane for queue in queues],
            slots=self.options.slots,
            fingerprint=self._fingerprint,
            lane=self.options.lane,
        )
        # Team code runs on other threads, where its own Celery app must be the current one too.
        celery.current_app.set_default()
        assert self.app.backend  # Made now, rather than in the first task.
        worker = self.app.WorkController(
            hostname=self.id,
            pool_cls=consumer.Pool,
            consumer_cls="chordal_cluster.queue.consumer:Consumer",
            concurrency=self.options.slots,
            queues=info.queues,
            without_gossip=True,
            without_mingle=True,
            heartbeat_interval=5,
        )
        loops.chordal.run(self._register(info))
        own = self._watch_leases(), self._keep_house(), self.watchdog.run()
        running = [loops.chordal.start(chore) for chore in (*own, *chores)]
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, stop)
        # What was imported lives for ever, so collections need not walk it.
        gc.freeze()
        gc.set_threshold(20_000, 20, 50)
        log.info("%s is ready, with %d slots for %s", self.id, info.slots, ", ".join(info.queues))
        worker.start()
        for chore in running:
            chore.cancel()
        return int(worker.exitcode or not self.draining)

    def close(self) -> None:
        tracing.stop()
        self._publisher.close()
        self.heartbeat.close()

    def exit(self, status: int) -> NoReturn:
        """End the process, although team code that timed out may still be running on a thread."""
        self.close()
        log.info("%s has stopped.", self.id)
        sys.stdout.flush()
        os._exit(status)


def tell_flower(task: Any, kind: str, job: str) -> None:
    """With no error's text, which may quote a goal or a result."""
    task.send_event(kind, retry=False, exception=f"See: chordal status {job}", traceback="")

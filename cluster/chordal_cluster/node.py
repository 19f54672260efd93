"""What a supervisor process and a worker process have in common: a Celery worker with leases."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar

import psutil
from celery.exceptions import Ignore

from chordal_cluster import celery_app, fingerprint, logs, loops, secrets, tracing
from chordal_cluster.courier import Courier
from chordal_cluster.heartbeat import Heartbeat
from chordal_cluster.settings import Settings
from chordal_cluster.store import ids
from chordal_cluster.store.connection import Connection
from chordal_cluster.store.lease import Lease, LeaseEnded
from chordal_cluster.store.processes import Card, Processes
from chordal_cluster.store.rows import JobRef
from chordal_cluster.team import Team
from chordal_cluster.workspace.shelf import Shelf
from chordal_schemas.errors import ChordalError

log = logging.getLogger("chordal")
T = TypeVar("T")


@dataclass(frozen=True)
class Post:
    """Where a process stands in the cluster."""

    url: str
    slots: int
    lane: str | None = None
    owner: int | None = None
    """The process that it must not outlive, unless it has been told to stop."""


class Node:
    def __init__(
        self, role: Literal["supervisor", "worker"], team: Team, settings: Settings, post: Post
    ) -> None:
        self.role = role
        self.team = team
        self.teams = team.tree()
        self.settings = settings
        self.post = post
        self.id = f"{role}-{ids.fresh()[:8]}@{socket.gethostname()}"
        self.draining = False
        # First, since they check the settings.
        logs.start()
        self.app = celery_app.build(post.url)
        self.scratch = Path(tempfile.mkdtemp(prefix="chordal-")).resolve()
        self.heartbeat = Heartbeat(post.url, settings.lease_seconds, self.scratch, post.owner)
        secrets.learn_settings([("redis", post.url)])
        tracing.start()
        # Taken before the team's code is imported, which may change the environment.
        self._fingerprint = fingerprint.of_deployment(team, settings)
        self._courier = Courier(self.app)
        self.connection = Connection(
            post.url, lease_seconds=settings.lease_seconds, courier=self._courier
        )
        self.processes = Processes(self.connection)
        self.shelf = Shelf(self.scratch)
        self._running: dict[Lease, asyncio.Task[Any]] = {}

    def default_model(self, lease: Lease) -> str | None:
        return lease.model or self.settings.model

    def warm_models(self, roles: Sequence[tuple[Team, str]]) -> None:
        """Import the model stack now, if these roles need it, rather than in a job's first call."""
        named = [team.model(role, self.settings.model) for team, role in roles]
        if choices := [each for choice in named for each in choice.with_fallbacks()]:
            from chordal_cluster.models import clients

            for warning in dict.fromkeys(filter(None, (each.missing_key() for each in choices))):
                log.warning(warning)
            loops.chordal.run(clients.warm(choices))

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
        lease = await Lease.claim(
            self.connection, self.id, job, number, chord, lambda: self.draining
        )
        if lease is None:
            return None
        subtask = lease.message.subtask
        logs.working_on.set({"job": job.id} | ({"subtask": subtask} if subtask else {}))
        secrets.given.set(lease.given)
        task = asyncio.current_task()
        assert task
        self._running[lease] = task
        try:
            await lease.stop_if_asked()
            name = lease.message.worker
            with self.shelf.in_use(), tracing.span("invoke_agent", name, lease) as facts:
                outcome = await work(lease)
                facts["error.type"] = "failed" if outcome == "failed" else None
                return outcome
        except asyncio.CancelledError:
            log.info("Stopped: the job was cancelled, or the lease ran out.")
            raise LeaseEnded("its lease is gone") from None
        except LeaseEnded:
            raise
        except Exception as error:
            # The lease lives as long as the process, so it must be ended whatever went wrong.
            log.exception("Unexpected error")
            text = f"Chordal hit an unexpected error: {error!r}. See the log of {self.id}."
            await (lease.fail(text, resumable=True) if number else lease.finish(error=text))
            raise LeaseEnded(text) from None
        finally:
            del self._running[lease]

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

    async def _register(self, card: Card) -> None:
        await self.processes.read(patience=5)
        self.heartbeat.begin(card)
        # Claiming before the heartbeat runs could let a short lease expire.
        while card not in (await self.processes.read())[0]:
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

        lane = f".{self.post.lane}" if self.post.lane else ""
        card = Card(
            id=self.id,
            role=self.role,
            host=socket.gethostname(),
            pid=os.getpid(),
            started=psutil.Process().create_time(),
            queues=[queue + lane for queue in queues],
            slots=self.post.slots,
            fingerprint=self._fingerprint,
            lane=self.post.lane,
        )
        self.app.set_default()
        self.app.set_current()
        assert self.app.backend  # Made now, rather than in the first task.
        worker = self.app.WorkController(
            hostname=self.id,
            pool_cls="threads",
            consumer_cls="chordal_cluster.consumer:Consumer",
            concurrency=self.post.slots,
            queues=card.queues,
            without_gossip=True,
            without_mingle=True,
            heartbeat_interval=5,
        )
        loops.chordal.run(self._register(card))
        running = [loops.chordal.start(chore) for chore in (self._watch_leases(), *chores)]
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, stop)
        # What was imported lives for ever, so collections need not walk it.
        gc.freeze()
        gc.set_threshold(20_000, 20, 50)
        log.info("%s is ready, with %d slots for %s", self.id, card.slots, ", ".join(card.queues))
        worker.start()
        for chore in running:
            chore.cancel()
        return int(worker.exitcode or not self.draining)

    def close(self) -> None:
        tracing.stop()
        self._courier.close()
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

"""Tells each receiver in a team's `notify`, at least once, when a job ends or needs a person."""

import asyncio
import contextlib
import inspect
import json
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial

from chordal_cluster import secrets
from chordal_cluster.runtime.isolation import calls
from chordal_cluster.runtime.isolation.team_function import TeamFunction
from chordal_cluster.runtime.node import Node
from chordal_cluster.secrets import known_secrets
from chordal_cluster.stopwatch import Stopwatch
from chordal_cluster.store import rows
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.notices import Failure, Notice, Notices
from chordal_cluster.store.rows import JobRef
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.errors import ChordalError, CodeFailed
from chordal_schemas.events import Event
from chordal_schemas.job import Job
from chordal_schemas.text import excerpt
from chordal_supervisor.notices import retries
from chordal_supervisor.notices.receiver import Receiver

log = logging.getLogger("chordal")
AT_ONCE, AT_ONCE_TO_AN_ADDRESS = 16, 2
MOST_IN_HAND = 500
"""With several receivers. Most of them then wait for the slowest."""
TIMEOUT = 60


def _caller(node: Node, team: Team, reference: str) -> Callable[[Job, Event], Awaitable[None]]:
    code = TeamFunction(team.folder, reference, _ignored)
    name = f"{team.queue('notify')}:{node.claimant.code}"
    takes_event = "event" in inspect.signature(code.function).parameters

    async def call(job: Job, event: Event) -> None:
        caller = calls.Caller(node, name, await node.processes.is_isolated(name), Stopwatch(0))
        calls.caller.set(caller)
        async with caller.stopwatch.limit(TIMEOUT):
            await code.call([job], {"event": event} if takes_event else {})

    return call


class Notifier:
    def __init__(self, node: Node, team: Team) -> None:
        spec = team.spec.notify
        assert spec
        self._node, self._team = node, team
        self._programs: dict[str, Callable[[Job, Event], Awaitable[None]]] = {}
        self._people = None
        if spec.function:
            self._programs["function"] = _caller(node, team, spec.function)
        if spec.url and spec.secret_env:
            from chordal_supervisor.notices import webhook

            self._programs["webhook"] = webhook.Sender(spec.url, spec.secret_env).post
        if spec.to:
            from chordal_supervisor.notices import people

            workers = (each for t in team.tree().values() for each in t.spec.workers.items())
            self._people = people.People(spec, workers)
        self._receivers = defaultdict(
            lambda: Receiver(AT_ONCE_TO_AN_ADDRESS),
            {name: Receiver(AT_ONCE) for name in self._programs},
        )
        self._most = MOST_IN_HAND if len(self._programs) + len(spec.to) > 1 else AT_ONCE
        self._notices = Notices(node.connection, team.name, team.spec)
        self._busy: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        while not self._node.draining:
            due = []
            with contextlib.suppress(ChordalError):
                room = min(self._most - len(self._busy), AT_ONCE)
                due = await self._notices.take([*self._busy], room)
            for each in (each for each in due if each.name not in self._busy):
                self._busy[each.name] = asyncio.create_task(self._deliver(each))
            await asyncio.sleep(0.01 if due else 0.2)

    async def _deliver(self, notice: Notice) -> None:
        reached = notice.reached.split()
        try:
            failure = retries.combined(await self._try_all(notice, reached))
        finally:
            del self._busy[notice.name]
        if failure is None:
            await self._notices.delivered(notice)
            return
        then = "will be tried again" if failure.retry_seconds else "is given up on"
        log.warning("`notify` failed for job %s, and %s: %s", notice.job, then, failure.error)
        await self._notices.failed(notice, failure, reached)

    async def _try_all(self, notice: Notice, reached: list[str]) -> list[Failure | None]:
        """Adds to `reached`, so that one receiver's failure tells no other twice."""

        async def tell(name: str, send: Callable[[], Awaitable[None]]) -> Failure | None:
            if name == "webhook" and notice.quiet_ms > 0:
                return Failure("The receiver has asked for quiet.", notice.quiet_ms / 1000)
            try:
                if name == "webhook" and notice.is_unwanted:
                    raise retries.Refused(retries.GONE)
                await self._receivers[name].tell(send)
            except Exception as error:
                return _failure(error, notice)
            reached.append(name)
            return None

        jobs, ref = Jobs(self._node.connection), JobRef(self._team.name, notice.job)
        try:
            event = rows.event(notice.id, notice.event, **json.loads(notice.more))
            job = await jobs.load(ref, subtasks=False, outputs=False)
            sends = self._people.sends(job.shown, event) if self._people else {}
        except Exception as error:
            return [_failure(error, notice)]

        async def with_whole_job(send: Callable[[Job, Event], Awaitable[None]]) -> None:
            await send((await jobs.load(ref)).shown, event)

        sends |= {name: partial(with_whole_job, send) for name, send in self._programs.items()}
        with known_secrets.of_work(job.job_settings.context, lambda _: False):
            return await asyncio.gather(*(tell(n, s) for n, s in sends.items() if n not in reached))


def _failure(error: Exception, notice: Notice) -> Failure:
    said = secrets.hide(str(error) if isinstance(error, CodeFailed) else repr(error))
    return retries.decide(error, excerpt(said, 500), notice.failures)


def _ignored(_result: object) -> None:
    """What `notify` returns means nothing."""

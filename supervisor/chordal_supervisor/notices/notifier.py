"""Calls a team's `notify` function or webhook, at least once, when a job ends or needs a person."""

import asyncio
import contextlib
import inspect
import logging
from collections.abc import Awaitable, Callable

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

log = logging.getLogger("chordal")
AT_ONCE = 16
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
        assert team.spec.notify
        self._node, self._team = node, team
        if isinstance(team.spec.notify, str):
            self._send = _caller(node, team, team.spec.notify)
        else:
            from chordal_supervisor.notices import webhook

            self._send = webhook.Sender(team.spec.notify).post
        self._notices = Notices(node.connection, team.name, team.spec)
        self._busy: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        while not self._node.draining:
            due = []
            with contextlib.suppress(ChordalError):
                due = await self._notices.take([*self._busy], AT_ONCE - len(self._busy))
            for each in (each for each in due if each.name not in self._busy):
                self._busy[each.name] = asyncio.create_task(self._deliver(each))
            await asyncio.sleep(0.01 if due else 0.2)

    async def _deliver(self, notice: Notice) -> None:
        try:
            failure = await self._try(notice)
        finally:
            del self._busy[notice.name]
        if failure is None:
            await self._notices.delivered(notice)
            return
        then = "will be tried again" if failure.retry_seconds else "is given up on"
        log.warning("`notify` failed for job %s, and %s: %s", notice.job, then, failure.error)
        await self._notices.failed(notice, failure)

    async def _try(self, notice: Notice) -> Failure | None:
        with contextlib.ExitStack() as stack:
            try:
                if notice.is_unwanted:
                    raise retries.Refused(retries.GONE)
                job = await Jobs(self._node.connection).load(JobRef(self._team.name, notice.job))
                stack.enter_context(
                    known_secrets.of_work(job.job_settings.context, lambda _: False)
                )
                await self._send(job.shown, rows.event(notice.id, notice.event))
            except Exception as error:
                said = secrets.hide(str(error) if isinstance(error, CodeFailed) else repr(error))
                return retries.decide(error, excerpt(said, 500), notice.failures)
        return None


def _ignored(_result: object) -> None:
    """What `notify` returns means nothing."""

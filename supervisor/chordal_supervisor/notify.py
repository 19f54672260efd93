"""Calls a team's `notify` function, at least once, when a job ends or needs a person."""

import asyncio
import contextlib
import inspect
import logging
from typing import Any

from chordal_cluster.isolation import calls
from chordal_cluster.isolation.team_function import TeamFunction
from chordal_cluster.runtime.node import Node
from chordal_cluster.stopwatch import Stopwatch
from chordal_cluster.store import rows
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import JobRef
from chordal_cluster.team.loaded_team import Team
from chordal_schemas.errors import ChordalError, CodeFailed

log = logging.getLogger("chordal")
AT_ONCE = 16
TIMEOUT = 60


class Notifier:
    def __init__(self, node: Node, team: Team) -> None:
        assert team.spec.notify
        self._node = node
        self._team = team
        self._code = TeamFunction(team.folder, team.spec.notify, _ignored)
        self._name = f"{team.queue('notify')}:{node.claimant.code}"
        self._takes_event = "event" in inspect.signature(self._code.function).parameters
        self._busy: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        while not self._node.draining:
            due = []
            with contextlib.suppress(ChordalError):
                due = await self._run(
                    "notify/take", busy=[*self._busy], room=AT_ONCE - len(self._busy)
                )
            for each in (each for each in due if each["notice"] not in self._busy):
                self._busy[each["notice"]] = asyncio.create_task(self._deliver(each))
            await asyncio.sleep(0.01 if due else 0.2)

    async def _run(self, script: str, **arguments: Any) -> Any:
        return await self._node.connection.run(script, team=self._team.name, **arguments)

    async def _deliver(self, notice: dict[str, str]) -> None:
        failed = False
        try:
            job = await Jobs(self._node.connection).load(JobRef(self._team.name, notice["job"]))
            event = (
                {"event": rows.event(notice["id"], notice["event"])} if self._takes_event else {}
            )
            isolate = await self._node.processes.is_isolated(self._name)
            caller = calls.Caller(
                self._node.watchdog, self._node, self._name, isolate, Stopwatch(0)
            )
            calls.caller.set(caller)
            async with caller.stopwatch.limit(TIMEOUT):
                await self._code.call([job.shown], event)
        except (CodeFailed, calls.CutOff, OSError, ChordalError) as error:
            log.warning(
                "`notify` failed for job %s, and will be tried again: %r", notice["job"], error
            )
            failed = True
        finally:
            del self._busy[notice["notice"]]
        await self._run("notify/end", notice=notice["notice"], failed=failed)


def _ignored(_result: object) -> None:
    """What `notify` returns means nothing."""

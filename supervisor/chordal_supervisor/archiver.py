"""Moves ended jobs and files from Redis to the object store, and deletes what nothing needs there.

Every supervisor replica runs one. Any of its steps can be cut off, or be done by two at once.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from chordal_cluster.runtime.node import Node
from chordal_cluster.store import trash
from chordal_cluster.store.archive import Archive, Due
from chordal_cluster.store.blobs import collect
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.rows import JobRef
from chordal_schemas.errors import ChordalError, NotFoundError, StoreUnavailableError

log = logging.getLogger("chordal")
JOBS_AT_ONCE = 32
PAUSE_SECONDS = 0.5
Step = Callable[[], Awaitable[object]]


class Archiver:
    def __init__(self, node: Node) -> None:
        self._node, self._connection, self._team = node, node.connection, node.team.name
        self._archive = Archive(node.connection, node.team.spec)
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._others: dict[str, asyncio.Task[None]] = {}
        self._errors: dict[str, str] = {}
        """The latest of each kind of step that has not worked since."""

    async def run(self) -> None:
        reported = None
        while not self._node.draining:
            is_away = "check" in self._errors
            room = 0 if is_away else JOBS_AT_ONCE - len(self._jobs)
            try:
                due = await self._archive.take(room, self._jobs, "collect" in self._others)
                self._start(due, is_away)
                error = self._errors.get("check") or next(iter(self._errors.values()), None)
                if error != reported or due.has_error != bool(error):
                    await self._archive.report(reported := error)
                if self._jobs and len(due.jobs) == room:  # There may be more.
                    await asyncio.wait(self._jobs.values(), timeout=PAUSE_SECONDS)
                    continue
            except Exception as failure:
                unexpected = not isinstance(failure, ChordalError)
                log.error("Could not archive: %s", failure, exc_info=unexpected)
                await asyncio.sleep(5)
            await asyncio.sleep(PAUSE_SECONDS)

    def _start(self, due: Due, is_away: bool) -> None:
        for task, job in due.jobs:
            step = partial(self._archive.move if task == "archive" else self._delete, job)
            self._begin(self._jobs, job, task, step)
        team = self._connection, self._team
        others: list[tuple[str, bool, Step]] = [
            ("check", is_away, self._check),
            ("wake", due.has_waiters, self._archive.wake_waiters),
            ("list", not (is_away or due.is_listed), self._archive.list_ended),
            ("collect", not is_away and due.is_to_count, partial(collect.run, *team)),
            ("trash", not is_away and due.has_trash, partial(trash.empty, *team)),
        ]
        for kind, is_due, other in others:
            if is_due:
                self._begin(self._others, kind, kind, other)

    def _begin(
        self, tasks: dict[str, asyncio.Task[None]], name: str, kind: str, step: Step
    ) -> None:
        async def run() -> None:
            try:
                await step()
                self._errors.pop(kind, None)
            except Exception as error:
                if str(error) not in self._errors.values():
                    unexpected = not isinstance(error, ChordalError)
                    log.warning("History stays in Redis for now: %s", error, exc_info=unexpected)
                self._errors[kind] = str(error)
                if isinstance(error, StoreUnavailableError):
                    self._errors["check"] = str(error)
            finally:
                del tasks[name]

        if name not in tasks:
            tasks[name] = asyncio.create_task(run())

    async def _check(self) -> None:
        await (await self._connection.store.require()).probe()
        self._errors.clear()
        log.warning("The store is back.")

    async def _delete(self, job: str) -> None:
        with contextlib.suppress(NotFoundError):
            await Jobs(self._connection).delete(JobRef(self._team, job), "retention", expired=True)

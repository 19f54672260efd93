"""Says whether an address stands in a job's text that no model wrote.

Nothing is stored for this. A process reads each source once, and stops at the first that has it.
"""

import asyncio
import functools
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from typing import Any

from chordal_cluster import event_loops
from chordal_cluster.store import threads
from chordal_cluster.store.rows import JobRef, StoredJob
from chordal_cluster.workspace import tree
from chordal_schemas.errors import NotFoundError
from chordal_schemas.events import Event, MessageSent, RequestClosed
from chordal_worker_pool.tools.web import address_sources, addresses
from chordal_worker_pool.worker import Attempt

JOBS_KEPT = 64
WRITTEN_BY_TEAM: Any = {
    "description": True,
    "supervisor": {"instructions"},
    "workers": {"__all__": {"description", "instructions"}},
    "plans": True,
}
Source = tuple[object, Callable[[], set[str]]]
"""Its name, if it can no longer change, and what reads it."""


class _Known:
    def __init__(self) -> None:
        self.hashes: set[int] = set()
        """Not the addresses, which must not outlive a job that is erased."""
        self.sources: set[object] = set()
        self.last_events: dict[JobRef, str] = {}
        self.reading = asyncio.Lock()


@functools.lru_cache(JOBS_KEPT)
def _known_in(root: JobRef, created: object) -> _Known:
    return _Known()


def had(root: StoredJob, address: str) -> bool:
    """In what this process has read so far. `root` is the top job, and `address` is canonical."""
    return hash(address) in _known_in(root.ref, root.shown.created_at).hashes


async def has(attempt: Attempt, root: StoredJob, address: str) -> bool:
    known = _known_in(root.ref, root.shown.created_at)
    async with known.reading, aclosing(_Sources(attempt, root, known).unread()) as unread:
        while hash(address) not in known.hashes:
            if (source := await anext(unread, None)) is None:
                return False
            known.hashes.update(map(hash, await event_loops.in_thread(source[1])))
            known.sources.add(source[0])
    return True


class _Sources:
    def __init__(self, attempt: Attempt, root: StoredJob, known: _Known) -> None:
        self._attempt, self._root, self._known = attempt, root, known

    async def unread(self) -> AsyncGenerator[Source]:
        """The likeliest first."""
        yield None, functools.partial(address_sources.in_journal, list(self._attempt.journal))
        if self._is_new("team"):
            specs = [each.spec for each in self._attempt.node.teams.values()]
            yield "team", _typed([each.model_dump(include=WRITTEN_BY_TEAM) for each in specs])
        async for source in self._of_job(self._root.ref):
            yield source
        async for source in self._files():
            yield source
        for turn in await threads.earlier_turns(self._attempt):
            async for source in self._of_job(turn):
                yield source

    def _is_new(self, name: object) -> bool:
        return name not in self._known.sources

    async def _of_job(self, ref: JobRef) -> AsyncIterator[Source]:
        try:
            if self._is_new(ref):
                yield ref, _submitted(await self._attempt.jobs.load(ref, subtasks=False))
            job = await self._attempt.jobs.load(ref, outputs=False)
            for sources in (self._journals(job), self._messages(ref), self._code(job)):
                async for source in sources:
                    yield source
        except NotFoundError:  # An earlier turn, or a fork's original, may have been deleted.
            return
        for child in filter(None, (each.child for each in job.subtasks)):
            async for source in self._of_job(child):
                yield source

    async def _journals(self, job: StoredJob) -> AsyncIterator[Source]:
        for each in job.subtasks:
            name = (job.ref, each.number) if each.shown.state == "done" else None
            if each.shown.tools and (name is None or self._is_new(name)):
                journal = await self._attempt.jobs.journal(job.ref, each.number)
                yield name, functools.partial(address_sources.in_journal, journal)

    async def _messages(self, job: JobRef) -> AsyncIterator[Source]:
        if events := await self._attempt.jobs.events(job, self._known.last_events.get(job)):
            yield None, _typed(list(map(_said_by_person, events)))
            self._known.last_events[job] = events[-1].id

    async def _code(self, job: StoredJob) -> AsyncIterator[Source]:
        """What the team's `plan` function, its functions and its commands have returned."""
        if (team := self._attempt.node.teams.get(job.ref.team)) is None:
            return
        code = {name for name, spec in team.spec.workers.items() if spec.is_code}
        done = sum(e.shown.worker in code and e.shown.state == "done" for e in job.subtasks)
        if not (done or team.spec.supervisor.plan) or not self._is_new((job.ref, "code", done)):
            return
        whole = await self._attempt.jobs.load(job.ref)
        is_first = job.ref == job.root and not job.job_settings.forked_from
        by_code = is_first and bool(whole.submission.plan or team.spec.supervisor.plan)
        planned = [each.planned for each in whole.subtasks if by_code and each.shown.round == 1]

        def read() -> set[str]:
            returned = address_sources.in_results_of_code(whole.subtasks, code, int(by_code))
            return addresses.in_data(planned, bare=True) | returned

        yield (job.ref, "code", done), read

    async def _files(self) -> AsyncIterator[Source]:
        files = self._attempt.files
        submitted = await files.blobs.tree(self._root.job_settings.origin)
        own = [name for name in files.start if name in submitted]
        for name in (*own, *submitted):
            if (file := submitted[name]).mode != tree.LINK and self._is_new(file.blob):
                await files.blobs.fetch([file.blob])
                path = files.blobs.cache.path(file.blob)
                yield file.blob, functools.partial(address_sources.in_file, name, path)


def _typed(data: Any) -> Callable[[], set[str]]:
    return functools.partial(addresses.in_data, data, bare=True)


def _submitted(job: StoredJob) -> Callable[[], set[str]]:
    """A sub-team's goal and input are a model's, as a rule."""
    given = job.submission.model_dump(include={"goal", "input", "plan", "note", "said_before"})
    return _typed(given if job.ref == job.root else None)


def _said_by_person(event: Event) -> str | None:
    if isinstance(event, RequestClosed) and event.kind in ("request_answered", "request_rejected"):
        return event.text
    return event.text if isinstance(event, MessageSent) else None

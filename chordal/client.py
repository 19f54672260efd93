"""The blocking client. It runs an `AsyncClient` on a background loop, so any thread may use it."""

import functools
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from chordal.async_client import AsyncClient, File
from chordal_cluster import event_loops
from chordal_schemas.events import Event
from chordal_schemas.job import Job

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def call(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return event_loops.chordal.run(method(client._async, *args, **kwargs))

    return call


class Client:
    """Each job command of the CLI, as a method. See `AsyncClient` for the settings."""

    def __init__(
        self,
        team: File | None = None,
        *,
        redis: str | None = None,
        model: str | None = None,
        base_url: str | None = None,
    ) -> None:
        self._async = AsyncClient(team, redis=redis, model=model, base_url=base_url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def runs_processes(self) -> bool:
        """Whether this client has started local processes, which end with it."""
        return self._async.runs_processes

    close = _blocking(AsyncClient.close)
    submit = _blocking(AsyncClient.submit)
    run = _blocking(AsyncClient.run)
    map = _blocking(AsyncClient.map)
    table = _blocking(AsyncClient.table)
    wait = _blocking(AsyncClient.wait)
    status = _blocking(AsyncClient.status)
    events = _blocking(AsyncClient.events)
    jobs = _blocking(AsyncClient.jobs)
    pause = _blocking(AsyncClient.pause)
    resume = _blocking(AsyncClient.resume)
    fork = _blocking(AsyncClient.fork)
    tell = _blocking(AsyncClient.tell)
    send = _blocking(AsyncClient.send)
    schedules = _blocking(AsyncClient.schedules)
    cancel = _blocking(AsyncClient.cancel)
    delete = _blocking(AsyncClient.delete)
    diff = _blocking(AsyncClient.diff)
    apply = _blocking(AsyncClient.apply)
    export = _blocking(AsyncClient.export)
    inbox = _blocking(AsyncClient.inbox)
    approve = _blocking(AsyncClient.approve)
    reject = _blocking(AsyncClient.reject)
    answer = _blocking(AsyncClient.answer)
    read = _blocking(AsyncClient.read)
    index = _blocking(AsyncClient.index)
    search = _blocking(AsyncClient.search)
    plan = _blocking(AsyncClient.plan)
    memory_list = _blocking(AsyncClient.memory_list)
    memory_show = _blocking(AsyncClient.memory_show)
    memory_forget = _blocking(AsyncClient.memory_forget)
    erase = _blocking(AsyncClient.erase)
    budget = _blocking(AsyncClient.budget)
    usage = _blocking(AsyncClient.usage)
    audit = _blocking(AsyncClient.audit)
    backup = _blocking(AsyncClient.backup)
    restore = _blocking(AsyncClient.restore)
    migrate = _blocking(AsyncClient.migrate)
    cache_clear = _blocking(AsyncClient.cache_clear)
    token_create = _blocking(AsyncClient.token_create)
    token_list = _blocking(AsyncClient.token_list)
    token_revoke = _blocking(AsyncClient.token_revoke)
    sign_in_code = _blocking(AsyncClient.sign_in_code)
    eval = _blocking(AsyncClient.eval)
    eval_add = _blocking(AsyncClient.eval_add)
    team = _blocking(AsyncClient.team)
    doctor = _blocking(AsyncClient.doctor)
    workers = _blocking(AsyncClient.workers)
    report = _blocking(AsyncClient.report)

    def stream(
        self,
        job: str,
        after: str | None = None,
        timeout: float | None = None,
        *,
        text: bool = False,
    ) -> Iterator[Event]:
        """The job's events after the one with the id `after`, until `wait` would return."""
        events = self._async.stream(job, after, timeout, text=text)

        async def following() -> Event | None:
            return await anext(events, None)

        while event := event_loops.chordal.run(following()):
            yield event

    def watch(
        self,
        job: str,
        timeout: float | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> Job:
        """`wait`, calling `on_event` on this thread with each of the job's events."""
        for event in self.stream(job, timeout=timeout):
            if on_event:
                on_event(event)
        return self.wait(job, None if timeout is None else 0)


class CommandLineClient(Client):
    """It also takes any unique start of an id."""

    def __init__(self, team: File | None = None, **settings: str | None) -> None:
        super().__init__(team, **settings)
        self._async._cluster.takes_prefixes = True

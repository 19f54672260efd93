"""One run of a framework's agent, as the hooks that Chordal puts into the framework find it."""

import asyncio
import contextvars
import functools
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, cast

from chordal_schemas.errors import NoEffectError
from chordal_schemas.journal import Result
from chordal_worker_pool.durable.channel import Channel
from chordal_worker_pool.durable.client import Client, Performing, Suspended
from chordal_worker_pool.durable.messages import GiveUp, ModelStep, ToolStep
from chordal_worker_pool.kinds.framework.context_changes import ContextChanges
from chordal_worker_pool.tools.frameworks import contexts


@dataclass(frozen=True)
class Given:
    prompt: str
    input: Any
    context: dict[str, Any]
    scope: str
    checkpoints: list[Any]
    feedback: str | None
    """Why the attempt that made the last checkpoint failed, if that is an earlier one."""
    has_budget: bool
    worker: str


class Run(Client):
    def __init__(self, channel: Channel, folder: Path, given: Given) -> None:
        super().__init__(channel, folder)
        self.given, self._loop = given, asyncio.get_running_loop()
        self._changes = ContextChanges(self, given.scope, given.checkpoints)
        self.on_threads: set[Future[Any]] = set()
        self.is_asked_about: Callable[[str], bool] = lambda _: False
        """Whether a graph has a person look at a tool's calls before they are made."""

    async def give_up(self, why: str, resumable: bool = False) -> NoReturn:
        await self.take_async(GiveUp(why, resumable))
        raise Suspended

    async def context_as(self, kind: Any) -> Any:
        try:
            return contexts.as_type(kind, self.given.context)
        except NoEffectError as error:
            await self.give_up(f"{error}. Submit a new job with another --context.")

    async def take_tool(
        self, step: ToolStep, body: Callable[[Performing], Awaitable[Any]], context: object
    ) -> Result:
        """For a tool that may change its agent's `context`."""

        async def perform(now: Performing) -> Any:
            with self._changes.recorded(context, now.order.number):
                return await body(now)

        said, last = await self.outcome_of(step, perform)
        self._changes.restore(context, said.call)
        return cast(Result, self.unless_failed(said, last))

    async def take_model(
        self, step: ModelStep, body: Callable[[Performing], Coroutine[Any, Any, Any]]
    ) -> Any:
        """Its client is always used on the agent's own loop. One that loops share loses replies."""

        async def perform(now: Performing) -> Any:
            if self._loop is asyncio.get_running_loop():
                return await body(now)
            return await asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(body(now), self._loop)
            )

        return await self.take_async(step, perform)


current: ContextVar[Run | None] = ContextVar("run", default=None)
"""Where it is null, the frameworks behave as they do without Chordal."""
thread_starter: ContextVar[Run | None] = ContextVar("thread_starter", default=None)
"""The run that started this thread. It may serve other jobs too, so it can take no step."""


def current_or_starter() -> Run | None:
    return current.get() or thread_starter.get()


def active() -> Run:
    run = current.get()
    assert run
    return run


def around(
    owner: type,
    name: str,
    wrapper: Callable[..., Any],
    find: Callable[[], Run | None] = current.get,
) -> None:
    """Within a run, that method becomes `wrapper(run, method, self, ...)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(self: object, /, *args: Any, **kwargs: Any) -> Any:
        if (run := find()) is None:
            return original(self, *args, **kwargs)
        return wrapper(run, original, self, *args, **kwargs)

    setattr(owner, name, method)


@functools.cache
def follow_into_threads() -> None:
    """They would otherwise know of no run, and call models past its budget."""

    def submit(
        run: Run, method: Any, pool: Any, function: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        task = contextvars.copy_context().run, function, *args
        # A thread that the pool starts for this task is not this run's.
        run.on_threads.add(future := contextvars.Context().run(method, pool, *task, **kwargs))
        future.add_done_callback(run.on_threads.discard)
        return future

    def start(run: Run, method: Any, thread: Any) -> None:
        (context := contextvars.Context()).run(thread_starter.set, run)
        thread.run = functools.partial(context.run, thread.run)
        method(thread)

    around(ThreadPoolExecutor, "submit", submit, current_or_starter)
    around(threading.Thread, "start", start, current_or_starter)

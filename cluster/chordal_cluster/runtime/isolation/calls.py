"""Calls a team's own functions, sync or async, without blocking the store's loop."""

import asyncio
import concurrent.futures
import functools
import inspect
import itertools
import logging
import sys
import threading
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from chordal_cluster import event_loops
from chordal_cluster.programs.runner import Host
from chordal_cluster.stopwatch import Stopwatch
from chordal_cluster.team import team_code
from chordal_schemas.errors import CodeFailed, KnownFailure, NoEffectError

log = logging.getLogger("chordal")


class CutOff(Exception):
    """Other code has blocked the event loop that the call was on."""

    def __init__(self, started: bool) -> None:
        self.started = started


class Watcher(Protocol):
    def began(self, call: "CodeCall") -> None:
        """On the thread that is about to run the code."""

    def ended(self, call: "CodeCall") -> None: ...

    def isolate(self, codes: list[str]) -> None: ...

    def ran_well(self, code: str) -> None: ...


@dataclass(eq=False)
class Caller:
    """The work on whose behalf team code runs."""

    watcher: Watcher
    host: Host
    code: str
    """Names this version of the worker's code."""
    isolate: bool
    stopwatch: Stopwatch
    token: str | None = None
    """Of its lease, if it has one."""
    running: set["CodeCall"] = field(default_factory=set)
    """Its calls that have begun and not ended, whether or not anybody still waits for them."""


caller: ContextVar[Caller] = ContextVar("caller")
running: ContextVar["CodeCall"] = ContextVar("call")
"""Tasks that team code starts inherit it."""
_numbers = itertools.count()


@dataclass(eq=False)
class CodeCall:
    """One stay of team code on a thread, or on the team's event loop."""

    caller: Caller
    function: str
    seconds_used: float
    seconds_left: float
    loop: asyncio.AbstractEventLoop | None = None
    number: int = field(default_factory=_numbers.__next__)
    thread: threading.Thread | None = None
    """Null until it has begun, and once it has ended."""
    abandoned: bool = False
    """Nobody waits for it any more: its time is up, or its job was cancelled."""
    timed_out: bool = False
    outcome: concurrent.futures.Future[Any] = field(default_factory=concurrent.futures.Future)
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def begin(self) -> bool:
        with self._turn:
            if self.abandoned or self.outcome.done():
                return False
            self.thread = threading.current_thread()
            self.caller.running.add(self)
        running.set(self)
        self.caller.watcher.began(self)
        return True

    def end(self) -> None:
        with self._turn:
            self.thread = None
            self.caller.running.discard(self)
        self.caller.watcher.ended(self)

    def abandon(self) -> None:
        with self._turn:
            self.abandoned, self.timed_out = True, self.caller.stopwatch.left <= 0

    def settle(self, result: Any = None, error: BaseException | None = None) -> None:
        with self._turn:
            if not self.outcome.done():
                self.outcome.set_exception(error) if error else self.outcome.set_result(result)

    def cut_off(self) -> None:
        with self._turn:
            if not self.outcome.done():
                self.outcome.set_exception(CutOff(started=self.thread is not None))

    def stop_thread(self) -> None:
        """Raise `SystemExit` in the code, at its next line of Python."""
        import ctypes

        with self._turn:
            if self.thread:
                thread = ctypes.c_ulong(self.thread.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))


on_loop: set[CodeCall] = set()
"""The async calls that somebody waits for, begun or not."""


async def call(folder: Path, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Raises `CodeFailed` or, for async code, `CutOff`."""
    start = functools.partial(function, *args, **kwargs)
    if not inspect.iscoroutinefunction(function):
        result = await _on_thread(_new_call(function), folder, start)
        if not is_async(result):
            return result
        start = functools.partial(awaited, result)
    return await _on_loop(_new_call(function, event_loops.team.current), folder, start)


def is_async(result: object) -> bool:
    return inspect.isawaitable(result) or inspect.isasyncgen(result)


async def awaited(result: Any) -> Any:
    return [each async for each in result] if inspect.isasyncgen(result) else await result


def _new_call(function: object, loop: asyncio.AbstractEventLoop | None = None) -> CodeCall:
    by = caller.get()
    return CodeCall(
        by, getattr(function, "__name__", ""), by.stopwatch.used, by.stopwatch.left, loop
    )


def promises_no_effect(error: BaseException) -> bool:
    # Code that raises a `ModelRetry` has imported it. Other processes are spared the import.
    retry = getattr(sys.modules.get("pydantic_ai.exceptions"), "ModelRetry", NoEffectError)
    return isinstance(error, NoEffectError | retry)


def _failure(error: BaseException, folder: Path) -> CodeFailed:
    log.info("Team code raised:", exc_info=error)
    # Its locals may hold the very files or memory that the process has run out of.
    traceback.clear_frames(error.__traceback__)
    kind = KnownFailure if promises_no_effect(error) else CodeFailed
    return kind(team_code.describe(error, folder))


# Both catch everything: a SystemExit that reached an event loop would end it.
async def _on_thread(this: CodeCall, folder: Path, start: Callable[[], Any]) -> Any:
    def run() -> Any:
        try:
            return start() if this.begin() else None
        except BaseException as error:
            raise _failure(error, folder) from None
        finally:
            this.end()

    try:
        return await event_loops.in_thread(run)
    finally:
        this.abandon()


async def _on_loop(this: CodeCall, folder: Path, start: Callable[[], Any]) -> Any:
    async def run() -> None:
        try:
            if this.begin():
                this.settle(await start())
        except BaseException as error:
            if not this.abandoned:
                this.settle(error=_failure(error, folder))
        finally:
            this.end()

    this.outcome.set_running_or_notify_cancel()
    on_loop.add(this)
    task = event_loops.team.start(run())
    try:
        return await asyncio.wrap_future(this.outcome)
    finally:
        this.abandon()
        on_loop.discard(this)
        if this.thread:
            task.cancel()

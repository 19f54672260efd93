"""The event loops of a process, each on a thread of its own and shared by all other threads."""

import asyncio
import concurrent.futures
import contextvars
import functools
import os
import queue
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Loop:
    def __init__(self, name: str) -> None:
        self._name = name
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def current(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(
                    target=self._loop.run_forever, name=self._name, daemon=True
                ).start()
            return self._loop

    def replace(self) -> None:
        """Leave a blocked loop to itself. What starts from now on gets a new one."""
        self._loop = None

    def start(self, coroutine: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self.current)

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        future = self.start(coroutine)
        try:
            return future.result()
        finally:
            future.cancel()


chordal = Loop("chordal")
"""Redis and model clients live here. A client shared between loops fails."""

team = Loop("team code")
"""A team's async functions live here, so that one that blocks cannot stall a deadline."""


_Errand = Callable[[], None]
_idle: list[queue.SimpleQueue[_Errand]] = []
"""The inboxes of threads that have nothing to do."""
os.register_at_fork(after_in_child=_idle.clear)
MOST_IDLE = 64


async def in_thread(function: Callable[[], T]) -> T:
    """Run blocking code. Unlike a pool's thread, one that is stuck can be left behind."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_run_errands, args=[inbox], daemon=True).start()
    inbox.put(functools.partial(contextvars.copy_context().run, run))
    return await asyncio.wrap_future(future)


def _run_errands(inbox: queue.SimpleQueue[_Errand]) -> None:
    while True:
        inbox.get()()
        if len(_idle) >= MOST_IDLE:
            return
        _idle.append(inbox)

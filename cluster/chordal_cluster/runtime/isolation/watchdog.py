"""Keeps team code that blocks its event loop, or spins on after its timeout, from harming others.

Code that holds the GIL, or crashes, stops this too. The heartbeat's process deals with that.
"""

import asyncio
import contextlib
import logging
import weakref
from collections import Counter
from collections.abc import Awaitable
from typing import Any

import psutil

from chordal_cluster import event_loops
from chordal_cluster.runtime.crash_cause import LONGEST_STALL
from chordal_cluster.runtime.heartbeat import Heartbeat
from chordal_cluster.runtime.isolation import calls
from chordal_cluster.runtime.isolation.calls import CodeCall
from chordal_cluster.stopwatch import clock
from chordal_cluster.store.processes import Processes
from chordal_schemas.errors import ChordalError

log = logging.getLogger("chordal")
TICK = 0.25
SPARE_CPU_SECONDS = 0.25
"""What code may still use once nobody waits for it."""


class Watchdog:
    def __init__(self, heartbeat: Heartbeat, processes: Processes) -> None:
        self._heartbeat = heartbeat
        self._processes = processes
        self._running: set[CodeCall] = set()
        self._owners: weakref.WeakKeyDictionary[object, CodeCall] = weakref.WeakKeyDictionary()
        self._cpu_when_left: weakref.WeakKeyDictionary[CodeCall, float] = (
            weakref.WeakKeyDictionary()
        )
        self._loop: asyncio.AbstractEventLoop | None = None
        self._answered = True
        self._blocker: object = None
        self._blocked_seconds = 0.0
        self._reports: set[asyncio.Task[None]] = set()

    def began(self, call: CodeCall) -> None:
        assert call.thread
        self._running.add(call)
        if call.loop:
            call.loop.set_task_factory(call.loop.get_task_factory() or self._new_task)
            self._owners[asyncio.current_task()] = call
        self._heartbeat.began(call)

    def ended(self, call: CodeCall) -> None:
        self._running.discard(call)
        self._heartbeat.ended(call)

    def _new_task(self, loop: Any, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(coroutine, loop=loop, **options)
        if owner := calls.running.get(None):
            self._owners[task] = owner
        return task

    async def run(self) -> None:
        last = clock.now()
        while True:
            clock.tick()
            self._heartbeat.tick()
            passed, last = clock.now() - last, clock.now()
            self._watch_loop(passed)
            with contextlib.suppress(OSError):
                self._watch_threads()
            await asyncio.sleep(TICK)

    def _watch_loop(self, passed: float) -> None:
        if self._loop is None or self._answered:
            self._loop = event_loops.team.current if calls.on_loop else self._loop
            self._blocked_seconds, self._blocker = 0, None
            if self._loop:
                self._answered = False
                self._loop.call_soon_threadsafe(self._answer, self._loop)
            return
        if (task := asyncio.current_task(self._loop)) is not self._blocker:
            self._blocked_seconds, self._blocker = 0, task
        self._blocked_seconds += passed
        culprit = self._owners.get(task) if task else None
        waiting = [each for each in calls.on_loop if each.loop is self._loop]
        others = [each for each in waiting if not culprit or each.caller is not culprit.caller]
        for stopwatch in {each.caller.stopwatch for each in others}:
            stopwatch.turn_back(max(stopwatch.used - passed, 0))

        overdue = culprit and culprit.abandoned and self._blocked_seconds > TICK
        if overdue or (others and self._blocked_seconds > LONGEST_STALL):
            log.warning("Async team code blocks its event loop. Other code moves to a new one.")
            suspects = [culprit] if culprit else [each for each in waiting if each.thread]
            self.isolate(sorted({each.caller.code for each in suspects}))
            event_loops.team.replace()
            self._loop = None
            for each in others:
                each.caller.isolate |= bool(culprit and each.caller.code == culprit.caller.code)
                each.cut_off()

    def _answer(self, loop: asyncio.AbstractEventLoop) -> None:
        self._answered |= loop is self._loop

    def _watch_threads(self) -> None:
        # On the loop that is in use, the thread's time is that of other calls too.
        left = [c for c in [*self._running] if c.abandoned and (not c.loop or self._is_stuck(c))]
        if not left:
            return
        used = Counter({t.id: t.user_time + t.system_time for t in psutil.Process().threads()})
        for call in left:
            cpu = used[thread.native_id or 0] if (thread := call.thread) else 0
            if cpu - self._cpu_when_left.setdefault(call, cpu) > SPARE_CPU_SECONDS:
                log.warning("Team code ran on after its attempt had ended, so it is stopped.")
                self._running.discard(call)
                call.stop_thread()
                if call.timed_out:
                    self.isolate([call.caller.code])

    def _is_stuck(self, call: CodeCall) -> bool:
        task = asyncio.current_task(call.loop)
        return call.loop is not self._loop and bool(task) and self._owners.get(task) is call

    def isolate(self, codes: list[str]) -> None:
        """Have every process isolate this code: for longer if there is only one suspect."""
        self._report(self._processes.isolate(codes, proven=len(codes) == 1))

    def ran_well(self, code: str) -> None:
        self._report(self._processes.clear_suspicion(code))

    def _report(self, write: Awaitable[None]) -> None:
        async def quietly() -> None:
            with contextlib.suppress(ChordalError):
                await write

        task = asyncio.create_task(quietly())
        self._reports.add(task)
        task.add_done_callback(self._reports.discard)

"""Keeps team code that blocks its event loop, or spins on after its timeout, from harming others.

Code that holds the GIL, or crashes, stops this too. The heartbeat's process deals with that.
"""

import asyncio
import contextlib
import logging
import math

import psutil

from chordal_cluster import event_loops
from chordal_cluster.runtime.crash_cause import LONGEST_STALL
from chordal_cluster.runtime.isolation import calls
from chordal_cluster.runtime.isolation.calls import CodeCall
from chordal_cluster.runtime.node import Node
from chordal_cluster.stopwatch import clock

log = logging.getLogger("chordal")
TICK = 0.25
SPARE_CPU_SECONDS = 0.25
"""What code may still use once nobody waits for it."""


async def watch_threads(node: Node) -> None:
    while True:
        clock.tick()
        node.heartbeat.tick(len(node.running))
        with contextlib.suppress(OSError):
            _stop_spinning_threads()
        await asyncio.sleep(TICK)


def _stop_spinning_threads() -> None:
    # On the loop that is in use, the thread's time is that of other calls too.
    left = [c for c in [*calls.running] if c.abandoned and (not c.loop or _blocks_old_loop(c))]
    threads = psutil.Process().threads() if left else []
    used: dict[int | None, float] = {t.id: t.user_time + t.system_time for t in threads}
    for call in left:
        cpu = used.get(thread.native_id, 0) if (thread := call.thread) else 0
        if call.cpu_when_abandoned is None:
            call.cpu_when_abandoned = cpu
        elif cpu - call.cpu_when_abandoned > SPARE_CPU_SECONDS:
            log.warning("Team code ran on after its attempt had ended, so it is stopped.")
            call.cpu_when_abandoned = math.inf  # Its `finally` blocks may take their time.
            call.stop_thread()
            if call.timed_out:
                call.caller.blame()


def _blocks_old_loop(call: CodeCall) -> bool:
    task = asyncio.current_task(call.loop)
    return call.loop is not event_loops.team.current and calls.owners.get(task or call) is call


async def watch_loop(node: Node) -> None:
    """While the team's loop is blocked, the clocks of the other calls on it stand still."""
    answered, blocker, since = None, None, 0.0
    while True:
        if answered is None or answered.done():
            answered, blocker, since = event_loops.team.start(asyncio.sleep(0)), None, clock.now()
        before = clock.now()
        await asyncio.sleep(TICK)
        if answered.done():
            continue
        if (task := asyncio.current_task(event_loops.team.current)) is not blocker:
            blocker, since = task, before
        culprit = calls.owners.get(task) if task else None
        waiting = [each for each in calls.on_loop if each.loop is event_loops.team.current]
        others = [each for each in waiting if not culprit or each.caller is not culprit.caller]
        for stopwatch in {each.caller.stopwatch for each in others}:
            stopwatch.turn_back(max(stopwatch.used - (clock.now() - before), 0))

        blocked = clock.now() - since
        overdue = culprit and culprit.abandoned and blocked > TICK
        if overdue or (others and blocked > LONGEST_STALL):
            log.warning("Async team code blocks its event loop. Other code moves to a new one.")
            suspects = [culprit] if culprit else [each for each in waiting if each.thread]
            codes = sorted({each.caller.code for each in suspects})
            event_loops.chordal.start(node.processes.isolate(codes, proven=len(codes) == 1))
            event_loops.team.replace()
            answered = None
            for each in others:
                each.caller.isolate |= bool(culprit and each.caller.code == culprit.caller.code)
                each.cut_off()

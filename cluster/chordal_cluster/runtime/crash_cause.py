"""Works out, from outside a process, which team code has crashed it or holds its GIL."""

import contextlib
import math
import re
import signal
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import psutil

from chordal_cluster.store.heartbeats import Cause

DUMP_SIGNAL = signal.SIGURG
"""Has the process write out its stacks. Without a handler, it does nothing."""
LONGEST_STALL = 20
"""Seconds for which code that is within its timeout may hold up other work."""
LONGEST_UNEXPLAINED_STALL = 60
"""The same while no call is running. It may be a thread that one left, or Chordal's own work."""


class RunningCall(NamedTuple):
    """A call of team code. Its times are by `time.monotonic`, which all processes share."""

    code: str
    token: str | None
    function: str
    ident: int
    native_id: int
    attempt_began: float
    deadline: float


def stored(suspects: list[RunningCall]) -> Cause:
    """With the lease, if all the suspects have the same one."""
    cause: Cause = {"codes": sorted({each.code for each in suspects})}
    if len({each.token for each in suspects}) == 1:
        cause["token"] = suspects[0].token
        if (now := time.monotonic()) >= suspects[0].deadline:
            cause["ran_ms"] = math.ceil((now - suspects[0].attempt_began) * 1000)
    return cause


def read_dump(file: Path) -> str:
    """What faulthandler has written."""
    with contextlib.suppress(OSError):
        return file.read_text(errors="replace")
    return ""


def of_crash(dump: str, running: list[RunningCall]) -> list[RunningCall]:
    named = re.search(r"Current thread (0x[0-9a-f]+)", dump)
    on_thread = [each for each in running if named and each.ident == int(named[1], 16)]
    return _on_stack(dump, on_thread) or running


def _on_stack(dump: str, running: list[RunningCall]) -> list[RunningCall]:
    """Async calls share a thread. The one that is at work is on that thread's stack."""
    found = re.findall(r"hread (0x[0-9a-f]+).*\n((?:  .*\n)*)", dump)
    stacks = {int(ident, 16): stack for ident, stack in found}
    return [c for c in running if f" in {c.function}\n" in stacks.get(c.ident, "")] or running


class Stall:
    """A process that has said nothing `since` then, while these calls were `running`."""

    def __init__(
        self,
        process: psutil.Process,
        running: list[RunningCall],
        ticker: int,
        dump: Path,
        since: float,
    ) -> None:
        self._ticker = ticker
        """The thread that should have spoken. Any other may be one that team code has started."""
        self._process, self._running, self._dump, self.since = process, running, dump, since
        self._measured, (self._cpu, self._wakes) = time.monotonic(), self._usage()
        if running:
            process.send_signal(DUMP_SIGNAL)

    def to_end(self, leases: int) -> list[RunningCall] | None:
        """Null until the GIL has been held for long enough to end the process. Then, by what."""
        if (holders := self._holders()) is None:
            return None
        now, suspects = time.monotonic(), holders or self._running
        if not suspects:
            return [] if now - self.since > LONGEST_UNEXPLAINED_STALL else None
        overdue = [now > each.deadline for each in suspects]
        certain = len({each.code for each in suspects}) == 1
        holds_up_others = leases > 1 or any(each.deadline == math.inf for each in suspects)
        too_long = holds_up_others and now - self.since > LONGEST_STALL
        if not (too_long or (any(overdue) if certain else all(overdue))):
            return None
        # A call that only waits for the GIL has not used up its own time.
        return holders or [each._replace(deadline=math.inf) for each in suspects]

    def _holders(self) -> list[RunningCall] | None:
        """Null if nothing seems to hold the GIL, and empty if it is no call's own thread."""
        (cpu, wakes), now, dump = self._usage(), time.monotonic(), read_dump(self._dump)
        for busiest, seconds in (cpu - self._cpu).most_common(1):
            if seconds > (now - self._measured) / 10:
                on_thread = [each for each in self._running if each.native_id == busiest]
                return _on_stack(dump, on_thread) or (None if busiest == self._ticker else [])
        if now - self.since < 3:
            return None
        # The holder sleeps. Threads that want the GIL ask for it up to 200 times a second.
        woken = wakes - self._wakes
        if not (asleep := [each for each in self._running if woken[each.native_id] < 10]):
            return [] if woken[self._ticker] > 20 * (now - self._measured) else None
        # Code that was left behind before the stall has held nothing up so far.
        return _on_stack(dump, [each for each in asleep if each.deadline > self.since] or asleep)

    def _usage(self) -> tuple[Counter[int], Counter[int]]:
        """Each thread's CPU time and, on Linux, how often it has woken."""
        cpu, wakes = Counter[int](), Counter[int]()
        with contextlib.suppress(psutil.AccessDenied):
            cpu.update({t.id: t.user_time + t.system_time for t in self._process.threads()})
        threads = {self._ticker, *(each.native_id for each in self._running)}
        for thread in threads if psutil.LINUX else ():
            with contextlib.suppress(psutil.Error):
                wakes[thread] = psutil.Process(thread).num_ctx_switches().voluntary
        return cpu, wakes

"""Works out, from outside a process, which team code has crashed it or holds its GIL."""

import contextlib
import math
import re
import signal
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import psutil

DUMP_SIGNAL = signal.SIGURG
"""Has the process write out its stacks. Without a handler, it does nothing."""
STALLED_AFTER = 1.5
LONGEST_STALL = 20
"""Seconds for which code that is within its timeout may hold up other work."""


@dataclass(frozen=True)
class RunningCall:
    """A call of team code, as its process has described it."""

    code: str
    token: str | None
    function: str
    ident: int
    native_id: int
    used: float
    left: float | None
    since: float = field(default_factory=time.monotonic)

    @property
    def deadline(self) -> float:
        return self.since + (math.inf if self.left is None else self.left)


@dataclass(frozen=True)
class Cause:
    suspects: list[RunningCall]

    def stored(self) -> dict[str, Any]:
        cause: dict[str, Any] = {"codes": sorted({each.code for each in self.suspects})}
        if len({each.token for each in self.suspects}) == 1:
            first = self.suspects[0]
            cause["token"] = first.token
            if (now := time.monotonic()) >= first.deadline:
                cause["ran_ms"] = math.ceil((first.used + now - first.since) * 1000)
        return cause


def of_crash(dump: str, running: list[RunningCall]) -> Cause | None:
    """`dump` is what faulthandler wrote. A process that was killed, or exited, leaves none."""
    if not dump:
        return None
    named = re.search(r"Current thread (0x[0-9a-f]+)", dump)
    on_thread = [each for each in running if named and each.ident == int(named[1], 16)]
    return Cause(suspects) if (suspects := _on_stack(dump, on_thread) or running) else None


def _on_stack(dump: str, running: list[RunningCall]) -> list[RunningCall]:
    """Async calls share a thread. The one that is at work is on that thread's stack."""
    stacks = dict(re.findall(r"hread (0x[0-9a-f]+).*\n((?:  .*\n)*)", dump))
    by_ident = {int(ident, 16): stack for ident, stack in stacks.items()}
    found = [each for each in running if f" in {each.function}\n" in by_ident.get(each.ident, "")]
    return found or running


class Stall:
    """Follows a process that has stopped ticking."""

    def __init__(self, process: psutil.Process, dump: Callable[[], str]) -> None:
        self._process = process
        self._dump = dump
        self._ticker: int | None = None
        self._ticked = time.monotonic()
        self._first_look: _Look | None = None

    def tick(self, thread: int | None = None) -> None:
        self._ticker = thread or self._ticker
        self._ticked, self._first_look = time.monotonic(), None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._ticked

    def cause(self, running: list[RunningCall], leases: int) -> Cause | None:
        """What holds the process, once that has gone on for long enough to end it."""
        if self.seconds < STALLED_AFTER / 2 or not running:
            return None
        look = _Look.at(self._process, running)
        if (first := self._first_look) is None:
            self._first_look = look
            self._process.send_signal(DUMP_SIGNAL)
        if first is None or look.time - first.time < STALLED_AFTER / 2:
            return None
        suspects = self._suspects(running, first, look)
        overdue = [look.time > each.deadline for each in suspects]
        certain = len({each.code for each in suspects}) == 1
        holds_up_others = leases > 1 or any(each.left is None for each in suspects)
        too_long = holds_up_others and self.seconds > LONGEST_STALL
        ends = too_long or (any(overdue) if certain else all(overdue))
        return Cause(suspects) if suspects and ends else None

    def _suspects(
        self, running: list[RunningCall], first: "_Look", last: "_Look"
    ) -> list[RunningCall]:
        used = last.cpu - first.cpu
        if used and max(used.values()) > (last.time - first.time) / 10:
            busiest = used.most_common(1)[0][0]
            on_thread = [each for each in running if each.native_id == busiest]
            # Any thread but the one that ticks may be one that team code has started.
            others = [] if busiest == self._ticker else running
            return _on_stack(self._dump(), on_thread) or others
        if self.seconds < 2 * STALLED_AFTER:
            return []
        # The holder sleeps. Threads that want the GIL keep waking, to ask for it.
        woken = last.wakes - first.wakes
        asleep = [each for each in running if woken[each.native_id] < 10]
        # Code that was left behind before the stall has held nothing up so far.
        return _on_stack(self._dump(), [c for c in asleep if c.deadline > self._ticked] or asleep)


@dataclass(frozen=True)
class _Look:
    """By thread. Only Linux counts a thread's wakes."""

    time: float
    cpu: Counter[int]
    wakes: Counter[int]

    @classmethod
    def at(cls, process: psutil.Process, running: list[RunningCall]) -> "_Look":
        cpu, wakes = Counter[int](), Counter[int]()
        with contextlib.suppress(psutil.AccessDenied):
            cpu.update({t.id: t.user_time + t.system_time for t in process.threads()})
        for thread in {each.native_id for each in running} if psutil.LINUX else ():
            with contextlib.suppress(psutil.Error):
                wakes[thread] = psutil.Process(thread).num_ctx_switches().voluntary
        return cls(time.monotonic(), cpu, wakes)

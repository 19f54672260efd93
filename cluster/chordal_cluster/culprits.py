"""Works out, from outside a process, which team code has crashed it or holds its GIL."""

import math
import re
import time
from dataclasses import dataclass, field
from typing import Any

import psutil

STALLED_AFTER = 1.5
LONGEST_STALL = 20
"""Seconds for which code that is within its timeout may hold up other work."""


@dataclass(frozen=True)
class Running:
    """A call of team code, as its process has described it."""

    code: str
    token: str | None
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
    suspects: list[Running]

    def stored(self) -> dict[str, Any]:
        cause: dict[str, Any] = {"codes": sorted({each.code for each in self.suspects})}
        if len({each.token for each in self.suspects}) == 1:
            first = self.suspects[0]
            cause["token"] = first.token
            if (now := time.monotonic()) >= first.deadline:
                cause["ran_ms"] = math.ceil((first.used + now - first.since) * 1000)
        return cause


def of_crash(dump: str, running: list[Running]) -> Cause | None:
    """`dump` is what faulthandler wrote. A process that was killed from outside leaves none."""
    if "Fatal Python error" not in dump:
        return None
    named = re.search(r"Current thread (0x[0-9a-f]+)", dump)
    on_thread = [each for each in running if named and each.ident == int(named[1], 16)]
    return Cause(suspects) if (suspects := on_thread or running) else None


class Stall:
    """Follows a process that has stopped ticking."""

    def __init__(self, process: psutil.Process) -> None:
        self._process = process
        self._ticked = time.monotonic()
        self._first_look: tuple[float, dict[int, float]] | None = None

    def tick(self) -> None:
        self._ticked, self._first_look = time.monotonic(), None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._ticked

    def cause(self, running: list[Running], leases: int) -> Cause | None:
        """What holds the process, once that has gone on for long enough to end it."""
        if self.seconds < STALLED_AFTER / 2 or not running:
            return None
        now = time.monotonic()
        cpu = {each.id: each.user_time + each.system_time for each in self._process.threads()}
        since, before = self._first_look = self._first_look or (now, cpu)
        if now - since < STALLED_AFTER / 2:
            return None
        busiest = max(cpu, key=lambda thread: cpu[thread] - before.get(thread, 0))
        if cpu[busiest] - before.get(busiest, 0) > (now - since) / 10:
            suspects = [each for each in running if each.native_id == busiest]
        else:
            # Code that was left behind before the stall is most likely asleep.
            suspects = [each for each in running if each.deadline > self._ticked] or running
            if self.seconds < 2 * STALLED_AFTER:
                return None
        overdue = any(now > each.deadline for each in suspects)
        holds_up_others = leases > 1 or any(each.left is None for each in suspects)
        too_long = holds_up_others and self.seconds > LONGEST_STALL
        return Cause(suspects) if suspects and (overdue or too_long) else None

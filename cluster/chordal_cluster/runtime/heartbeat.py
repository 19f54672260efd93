"""A small child process that renews its parent's leases, and cleans up after its parent's death.

It also ends a parent whose GIL team code will not let go, and says which code was to blame.
A thread could do none of this. All that the child knows is a copy of one dict, whose changes the
parent writes to a pipe.
"""

import asyncio
import contextlib
import faulthandler
import json
import logging
import os
import select
import shutil
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any, NoReturn

import psutil

from chordal_cluster.programs import process_trees
from chordal_cluster.runtime import crash_cause
from chordal_cluster.runtime.crash_cause import RunningCall
from chordal_cluster.store import heartbeats
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.errors import ChordalError

DUMP = "stacks.txt"
SILENCE = 0.75
"""Seconds without a tick after which the parent counts as stalled."""
_forked_early: list[tuple[int, int]] = []


def fork_early() -> None:
    """Call it before the large imports, of which the child would otherwise hold a copy."""
    _forked_early.append(_new_child())


def _new_child() -> tuple[int, int]:
    """Its process id, and the pipe to it."""
    reader, writer = os.pipe()
    # A fork spares the child its imports, but is safe only before there are threads.
    if sys.platform == "linux" and psutil.Process().num_threads() == 1:
        if (pid := os.fork()) == 0:
            os.setsid()
            os.dup2(reader, 0)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            os.closerange(3, 2**20)
            _child_main()
    else:
        command = [sys.executable, "-P", "-m", __name__]
        actions: list[Any] = [(os.POSIX_SPAWN_DUP2, reader, 0)]
        actions.append((os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0))
        pid = os.posix_spawn(command[0], command, os.environ, file_actions=actions, setpgroup=0)
    os.close(reader)
    return pid, writer


class Heartbeat:
    """The parent's end. With an `owner`, the parent is killed once that process has gone."""

    def __init__(self, url: str, lease_seconds: float, scratch: Path, owner: int | None) -> None:
        self._state: dict[str, Any] = {"url": url, "lease_seconds": lease_seconds}
        self._state |= {"scratch": str(scratch), "parent": os.getpid(), "owner": owner}
        self._lock = threading.RLock()
        self._start()
        self.tick(leases=0)
        dump = os.open(scratch / DUMP, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        faulthandler.enable(dump)
        faulthandler.register(crash_cause.DUMP_SIGNAL, dump)

    def _start(self) -> None:
        pid, writer = _forked_early.pop() if _forked_early else _new_child()
        self._child, self._pipe = psutil.Process(pid), os.fdopen(writer, "wb", buffering=0)
        self.tell(dict(self._state))

    def tell(self, changes: dict[str, Any]) -> None:
        """Null removes a key. Besides those that it starts with, the child reads:

        - `beat`, the arguments with which it renews the leases;
        - `leases`, how many the parent holds;
        - `call NUMBER`, a `RunningCall`;
        - `program PID`, a program to end if the parent dies.
        """
        with self._lock, contextlib.suppress(BrokenPipeError):
            _apply(changes, self._state)
            self._pipe.write(json.dumps(changes).encode() + b"\n")

    def tick(self, leases: int) -> None:
        """Say that the process is not stalled, and replace a child that has died."""
        with self._lock, contextlib.suppress(OSError):
            if "closed" not in self._state and psutil.wait_procs([self._child], 0)[0]:  # It ended.
                self._start()
            self.tell({"ticker": threading.get_native_id(), "leases": leases})

    def close(self) -> None:
        self.tell({"closed": True})
        psutil.wait_procs([self._child], 10)


def _apply(changes: dict[str, Any], state: dict[str, Any]) -> None:
    for key, value in changes.items():
        state[key] = value
        if value is None:
            del state[key]


class _Child:
    """It imports as little as it can, since every supervisor and worker has one."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.parent = psutil.Process(state["parent"])
        self.dump = Path(state["scratch"], DUMP)
        self.unread = b""

    def every(self, kind: str) -> list[Any]:
        return [value for key, value in self.state.items() if key.startswith(f"{kind} ")]

    def calls(self) -> list[RunningCall]:
        return [RunningCall(*each) for each in self.every("call")]

    def is_frozen(self) -> bool:
        return self.parent.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)

    async def run(self) -> None:
        lease = self.state["lease_seconds"]
        # A beat waits for no replica, so leases last while work does. If a failover loses beats,
        # the new primary sees the silence and extends every lease.
        connection = Connection(self.state["url"], lease / 5, lease, timeout=max(lease / 3, 2))
        beating = asyncio.create_task(self.beat(connection, lease / 5))
        suspects = await asyncio.to_thread(self.watch) or self.suspects_of_crash()
        beating.cancel()
        if process := self.state.get("beat", {}).get("process"):
            process_trees.end(self.every("program"), f"{process}/")
            cause = crash_cause.stored(suspects) if suspects else None
            with contextlib.suppress(ChordalError, TimeoutError):
                async with asyncio.timeout(3):
                    await heartbeats.report_end(connection, process, cause)

    async def beat(self, connection: Connection, every: float) -> None:
        while "beat" not in self.state:
            await asyncio.sleep(0.02)
        while True:
            due = time.monotonic() + every
            with contextlib.suppress(Exception):  # The parent reports trouble with Redis.
                # A frozen parent must lose its leases as a dead one does.
                if not self.is_frozen():
                    await heartbeats.renew(connection, self.state["beat"])
            await asyncio.sleep(due - time.monotonic())

    def watch(self) -> list[RunningCall]:
        """Returns once the parent has gone. If it had to be ended, with the code to blame."""
        stall = None
        while "closed" not in self.state:
            began = time.monotonic()
            has_spoken = bool(select.select([0], [], [], SILENCE)[0])
            # A process that team code has forked may keep the pipe open.
            if not (self.read() if has_spoken else os.getppid() == self.parent.pid):
                break
            with contextlib.suppress(psutil.NoSuchProcess):
                if (owner := self.state.get("owner")) and owner != self.parent.ppid():
                    self.parent.kill()
                machine_stood_still = time.monotonic() - began > 2
                is_starting = "beat" not in self.state
                if has_spoken or machine_stood_still or is_starting or self.is_frozen():
                    stall = None
                elif stall is None:
                    ticker = self.state["ticker"]
                    stall = crash_cause.Stall(self.parent, self.calls(), ticker, self.dump, began)
                elif (suspects := stall.to_end(self.state["leases"])) is not None:
                    seconds = time.monotonic() - stall.since
                    _report_isolation(f"Team code has held the GIL for {seconds:.0f} s", suspects)
                    self.parent.kill()
                    return suspects
        return []

    def read(self) -> bool:
        """In batches: to wake for each call of team code would slow a job of small functions."""
        batch = os.read(0, 2**20)
        *lines, self.unread = (self.unread + batch).split(b"\n")
        for line in lines:
            _apply(json.loads(line), self.state)
        time.sleep(0.02 if 0 < len(batch) < 4096 else 0.002)
        return bool(batch)

    def suspects_of_crash(self) -> list[RunningCall]:
        """A process that was killed, or exited, leaves no dump."""
        dump = "".join(crash_cause.read_dump(self.dump).partition("Fatal Python error")[1:])
        _say(dump)
        if suspects := crash_cause.of_crash(dump, self.calls()) if dump else []:
            _report_isolation("The process has crashed", suspects)
        return suspects


def _report_isolation(what: str, suspects: list[RunningCall]) -> None:
    names = ", ".join(sorted({each.code.rpartition(":")[0] for each in suspects}))
    isolated = f"From now on, the code of {names} runs isolated."
    _say(f"{what}. {isolated if names else 'Look for a thread that outlives its call.'}\n")


def _say(text: str) -> None:
    with contextlib.suppress(OSError):
        os.write(2, text.encode())


def _child_main() -> NoReturn:
    try:
        logging.disable()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)  # The parent is still finishing its steps.
        # Unbuffered, to leave the next line in the pipe. There is none if the parent did not start.
        if line := os.fdopen(0, "rb", buffering=0, closefd=False).readline():
            state = json.loads(line)
            with contextlib.suppress(psutil.NoSuchProcess):
                asyncio.run(_Child(state).run())
            shutil.rmtree(state["scratch"], ignore_errors=True)
    except BaseException:
        traceback.print_exc()
    os._exit(0)  # A fork must not go on in its parent's code.


if __name__ == "__main__":
    _child_main()

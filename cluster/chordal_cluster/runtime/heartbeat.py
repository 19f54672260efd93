"""A small child process that renews its parent's leases, and cleans up after its parent's death.

It also ends a parent whose GIL team code will not let go, and says which code was to blame.
A thread could do none of this.
"""

import asyncio
import contextlib
import faulthandler
import io
import json
import logging
import math
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import psutil

from chordal_cluster.programs import process_trees
from chordal_cluster.runtime import crash_cause
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.errors import ChordalError

if TYPE_CHECKING:
    from chordal_cluster.store.processes import ProcessInfo

DUMP = "stacks.txt"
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
        # Given on stdin, since the URL may hold a password.
        self._config = {
            "url": url,
            "lease_seconds": lease_seconds,
            "scratch": str(scratch),
            "parent": os.getpid(),
            "owner": owner,
        }
        self.leases = 0
        self._info: ProcessInfo | None = None
        self._programs: set[int] = set()
        self._lock = threading.RLock()
        self._start()
        dump = os.open(scratch / DUMP, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        faulthandler.enable(dump)
        faulthandler.register(crash_cause.DUMP_SIGNAL, dump)

    def _start(self) -> None:
        pid, writer = _forked_early.pop() if _forked_early else _new_child()
        self._child, self._pipe = psutil.Process(pid), os.fdopen(writer, "wb", buffering=0)
        self._send(self._config)

    def _send(self, update: dict[str, Any]) -> None:
        with self._lock, contextlib.suppress(BrokenPipeError, ValueError):
            self._pipe.write(json.dumps(update).encode() + b"\n")

    def _has_ended(self, within: float) -> bool:
        try:
            self._child.wait(within)
        except psutil.TimeoutExpired:
            return False
        return True

    def begin(self, info: "ProcessInfo") -> None:
        self._info = info
        described = {"process": info.id, "info": info.model_dump_json()}
        self._send({"beat": described | {"queues": info.queues, "slots": info.slots}})

    def guard(self, program: int) -> None:
        self._programs.add(program)
        self._send({"guard": program})

    def unguard(self, program: int) -> None:
        self._programs.discard(program)
        self._send({"unguard": program})

    def tick(self) -> None:
        self._send({"tick": threading.get_native_id(), "leases": self.leases})

    def began(self, call: Any) -> None:
        running = {
            "code": call.caller.code,
            "token": call.caller.token,
            "function": call.function,
            "ident": threading.get_ident(),
            "native_id": threading.get_native_id(),
            "used": call.seconds_used,
            "left": call.seconds_left if call.seconds_left < math.inf else None,
        }
        self._send({"began": call.number, "running": running})

    def ended(self, call: Any) -> None:
        self._send({"ended": call.number})

    def disown(self) -> None:
        """Let the parent outlive its owner."""
        self._config["owner"] = None
        self._send({"disown": True})

    def keep_alive(self) -> None:
        with self._lock:
            if self._info and self._has_ended(0):
                self._pipe.close()
                self._start()
                self.begin(self._info)
                for program in list(self._programs):
                    self.guard(program)

    def close(self) -> None:
        with self._lock:
            self._info = None
            self._send({"end": True})
        self._has_ended(10)


class _Child:
    """It imports as little as it can, since every supervisor and worker has one."""

    def __init__(self, pipe: "io.BufferedReader[io.FileIO]", config: dict[str, Any]) -> None:
        self.pipe, self.config = pipe, config
        self.beat: dict[str, Any] | None = None
        self.programs: set[int] = set()
        self.ended = False
        self.calls: dict[int, crash_cause.RunningCall] = {}
        self.leases = 0
        self.stall: crash_cause.Stall | None = None

    def lines(self) -> Iterator[bytes]:
        """In batches: to wake for each call of team code would slow a job of small functions."""
        rest = b""
        while batch := self.pipe.read1(2**20):
            *whole, rest = (rest + batch).split(b"\n")
            yield from whole
            time.sleep(0.02 if len(batch) < 4096 else 0.002)

    def listen(self, loop: asyncio.AbstractEventLoop, updated: asyncio.Event) -> None:
        for line in self.lines():
            match json.loads(line):
                case {"began": number, "running": running}:
                    self.calls[number] = crash_cause.RunningCall(**running)
                case {"ended": number}:
                    self.calls.pop(number, None)
                case {"tick": thread, "leases": leases}:
                    self.leases = leases
                    if self.stall:
                        self.stall.tick(thread)
                case {"guard": program}:
                    self.programs.add(program)
                case {"unguard": program}:
                    self.programs.discard(program)
                case {"disown": _}:
                    self.config["owner"] = None
                case {"beat": beat}:
                    self.beat = beat
                    loop.call_soon_threadsafe(updated.set)
                case _:
                    break
        self.ended = True
        loop.call_soon_threadsafe(updated.set)

    async def run(self) -> None:
        lease = self.config["lease_seconds"]
        # A beat waits for no replica, so leases last while work does. If a failover loses beats,
        # the new primary sees the silence and extends every lease.
        connection = Connection(self.config["url"], lease / 5, lease, timeout=max(lease / 3, 2))
        updated = asyncio.Event()
        listener = [asyncio.get_running_loop(), updated]
        listening = threading.Thread(target=self.listen, args=listener, daemon=True)
        listening.start()
        cause: crash_cause.Cause | None = None
        looked = time.monotonic()
        beat: asyncio.Task[None] | None = None
        last = -lease
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(self.config["parent"])
            self.stall = stall = crash_cause.Stall(parent, self.dump)
            while not self.ended and os.getppid() == parent.pid:
                if self.config["owner"] not in (None, parent.ppid()):
                    parent.kill()
                # A frozen parent must lose its leases as a dead one does.
                awake = parent.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
                if not awake or time.monotonic() - looked > 2:  # Or the whole machine stood still.
                    stall.tick()
                looked = time.monotonic()
                if cause := stall.cause([*self.calls.values()], self.leases):
                    _report_isolation(
                        f"Team code has held the GIL for {stall.seconds:.0f} s", cause
                    )
                    parent.kill()
                    break
                due = time.monotonic() - last >= lease / 5 and (beat is None or beat.done())
                if self.beat and awake and due:
                    last = time.monotonic()
                    beat = asyncio.create_task(
                        _ignoring_errors(connection.run("processes/heartbeat", **self.beat))
                    )
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(updated.wait(), min(lease / 5, 0.4))
                updated.clear()
        if process := self.beat and self.beat["process"]:
            listening.join(0.2)
            cause = cause or self.cause_of_crash()
            process_trees.end(list(self.programs), f"{process}/")
            forgotten = connection.run(
                "processes/leave", patience=1, process=process, cause=cause and cause.stored()
            )
            await _ignoring_errors(asyncio.wait_for(forgotten, 3))
        shutil.rmtree(self.config["scratch"], ignore_errors=True)

    def dump(self) -> str:
        try:
            return Path(self.config["scratch"], DUMP).read_text(errors="replace")
        except OSError:
            return ""

    def cause_of_crash(self) -> crash_cause.Cause | None:
        dump = "".join(self.dump().partition("Fatal Python error")[1:])
        with contextlib.suppress(OSError):
            os.write(2, dump.encode())
        if cause := crash_cause.of_crash(dump, [*self.calls.values()]):
            _report_isolation("The process has crashed", cause)
        return cause


def _report_isolation(what: str, cause: crash_cause.Cause) -> None:
    names = ", ".join(sorted({each.code.rpartition(":")[0] for each in cause.suspects}))
    with contextlib.suppress(OSError):
        os.write(2, f"{what}. From now on, the code of {names} runs isolated.\n".encode())


async def _ignoring_errors(step: Any) -> None:
    """The parent reports trouble with Redis."""
    with contextlib.suppress(ChordalError, TimeoutError):
        await step


def _child_main() -> NoReturn:
    try:
        logging.disable()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)  # The parent is still finishing its steps.
        pipe = io.BufferedReader(io.FileIO(0), 2**16)
        if config := pipe.readline():  # There is none if the parent could not start.
            asyncio.run(_Child(pipe, json.loads(config)).run())
    except BaseException:
        traceback.print_exc()
    os._exit(0)  # The listener may be blocked on stdin.


if __name__ == "__main__":
    _child_main()

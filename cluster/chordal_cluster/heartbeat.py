"""A small child process that renews its parent's leases, and cleans up after its parent's death.

A thread could not do either: team code that holds the GIL would starve it.
"""

import asyncio
import contextlib
import json
import logging
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any, NoReturn

import psutil

from chordal_cluster import process_trees
from chordal_cluster.store.connection import Connection
from chordal_cluster.store.processes import Card, Processes
from chordal_schemas.errors import ChordalError


class Heartbeat:
    """The parent's end. With an `owner`, the parent is killed once that process has gone."""

    def __init__(self, url: str, lease_seconds: float, scratch: Path, owner: int | None) -> None:
        # Given on stdin, since the URL may hold a password.
        self._orders = {
            "url": url,
            "lease_seconds": lease_seconds,
            "scratch": str(scratch),
            "parent": os.getpid(),
            "owner": owner,
        }
        self._card: Card | None = None
        self._programs: set[int] = set()
        self._lock = threading.RLock()
        self._start()

    def _start(self) -> None:
        reader, writer = os.pipe()
        # A fork spares the child its imports, but is safe only before there are threads.
        if sys.platform == "linux" and psutil.Process().num_threads() == 1:
            if (pid := os.fork()) == 0:
                os.setsid()
                os.dup2(reader, 0)
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                os.closerange(3, 2**20)
                _live()
        else:
            command = [sys.executable, "-P", "-m", __name__]
            actions: list[Any] = [(os.POSIX_SPAWN_DUP2, reader, 0)]
            actions.append((os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0))
            pid = os.posix_spawn(command[0], command, os.environ, file_actions=actions, setpgroup=0)
        os.close(reader)
        self._child, self._pipe = psutil.Process(pid), os.fdopen(writer, "wb", buffering=0)
        self._tell(self._orders)

    def _tell(self, news: dict[str, Any]) -> None:
        with self._lock, contextlib.suppress(BrokenPipeError, ValueError):
            self._pipe.write(json.dumps(news).encode() + b"\n")

    def _has_ended(self, within: float) -> bool:
        try:
            self._child.wait(within)
        except psutil.TimeoutExpired:
            return False
        return True

    def begin(self, card: Card) -> None:
        self._card = card
        self._tell({"card": card.model_dump()})

    def guard(self, program: int) -> None:
        self._programs.add(program)
        self._tell({"guard": program})

    def unguard(self, program: int) -> None:
        self._programs.discard(program)
        self._tell({"unguard": program})

    def disown(self) -> None:
        """Let the parent outlive its owner."""
        self._orders["owner"] = None
        self._tell({"disown": True})

    def keep_alive(self) -> None:
        with self._lock:
            if self._card and self._has_ended(0):
                self._pipe.close()
                self._start()
                self.begin(self._card)
                for program in list(self._programs):
                    self.guard(program)

    def close(self) -> None:
        with self._lock:
            self._card = None
            self._tell({"end": True})
        self._has_ended(10)


class _Child:
    def __init__(self) -> None:
        self.news = os.fdopen(0, "rb")
        self.orders = json.loads(self.news.readline())
        self.card: Card | None = None
        self.programs: set[int] = set()
        self.ended = False

    def listen(self, loop: asyncio.AbstractEventLoop, news_came: asyncio.Event) -> None:
        for line in self.news:
            match json.loads(line):
                case {"guard": program}:
                    self.programs.add(program)
                case {"unguard": program}:
                    self.programs.discard(program)
                case {"disown": _}:
                    self.orders["owner"] = None
                case {"card": card}:
                    self.card = Card(**card)
                    loop.call_soon_threadsafe(news_came.set)
                case _:
                    break
        self.ended = True
        loop.call_soon_threadsafe(news_came.set)

    async def run(self) -> None:
        lease = self.orders["lease_seconds"]
        processes = Processes(Connection(self.orders["url"], lease_seconds=lease, patience=0))
        news_came = asyncio.Event()
        listener = [asyncio.get_running_loop(), news_came]
        threading.Thread(target=self.listen, args=listener, daemon=True).start()
        beat: asyncio.Task[None] | None = None
        last = -lease
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(self.orders["parent"])
            while not self.ended and os.getppid() == parent.pid:
                if self.orders["owner"] not in (None, parent.ppid()):
                    parent.kill()
                # A frozen parent must lose its leases as a dead one does.
                awake = parent.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
                due = time.monotonic() - last >= lease / 5 and (beat is None or beat.done())
                if self.card and awake and due:
                    last = time.monotonic()
                    beat = asyncio.create_task(_quietly(processes.beat(self.card)))
                longest = 0.5 if self.orders["owner"] else 2
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(news_came.wait(), min(lease / 5, longest))
                news_came.clear()
        if self.card:
            process_trees.end(list(self.programs), f"{self.card.id}/")
            await _quietly(asyncio.wait_for(processes.forget(self.card.id, patience=1), 3))
        shutil.rmtree(self.orders["scratch"], ignore_errors=True)


async def _quietly(step: Any) -> None:
    """The parent reports trouble with Redis."""
    with contextlib.suppress(ChordalError, TimeoutError):
        await step


def _live() -> NoReturn:
    try:
        logging.disable()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)  # The parent is still finishing its steps.
        asyncio.run(_Child().run())
    except BaseException:
        traceback.print_exc()
    os._exit(0)  # The listener may be blocked on stdin.


if __name__ == "__main__":
    _live()

"""Starts, restarts and stops `chordal` commands: supervisors, workers, servers and the daemon."""

import asyncio
import contextlib
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chordal_cluster import folders
from chordal_cluster.programs import process_trees
from chordal_cluster.settings import Settings
from chordal_cluster.store import ids
from chordal_schemas.errors import RedisUnavailableError, SetupError

log = logging.getLogger("chordal")
LOGS_KEPT = 40


@dataclass
class Child:
    process: subprocess.Popen[bytes]
    serves: Collection[str]
    log: Path

    async def until(self, is_ready: Callable[[int], Awaitable[bool]]) -> None:
        """`is_ready` is given its process id. If it ends first, the error has what it said."""
        while not await is_ready(self.process.pid):
            if (status := self.process.poll()) is not None:
                said = "\n".join(self.log.read_text(errors="replace").strip().splitlines()[-12:])
                for kind in (SetupError, RedisUnavailableError):
                    if status == kind.exit_status:
                        raise kind(said)
                raise SetupError(f"A process did not start. {self.log}:\n{said}")
            await asyncio.sleep(0.03)


class ProcessSupervisor:
    """Its children have this process's settings."""

    def __init__(self, team: str, url: str | None, settings: Settings) -> None:
        self.children: list[Child] = []
        self._team = team
        given = {"CHORDAL_REDIS_URL": url, "CHORDAL_REDIS_REPLICAS": str(settings.replicas)}
        given["CHORDAL_TEAM"] = str(settings.team.absolute()) if settings.team else None
        given["CHORDAL_STORE_URL"] = settings.store
        given |= {"CHORDAL_MODEL": settings.model, "PYTHONUNBUFFERED": "1"}
        self._variables = {name: value for name, value in given.items() if value}

    def served(self) -> set[str]:
        """By the children that are still running."""
        self.children = [each for each in self.children if each.process.poll() is None]
        return {name for each in self.children for name in each.serves}

    def start(self, words: list[str], serves: Collection[str] = (), owned: bool = True) -> Child:
        """One that is `owned` ends if this process dies."""
        # -P keeps the current folder's own modules from replacing ours.
        command = [sys.executable, "-P", "-m", "chordal", *words]
        command += ["--owner", str(os.getpid())] if owned else []
        env = os.environ | self._variables
        with (file := _new_log(f"{self._team}-{words[0]}")).open("w") as out:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": out}
            # In a session of its own, so that Ctrl-C reaches only us, and we can pause first.
            process = subprocess.Popen(command, env=env, start_new_session=True, **streams)
        self.children.append(Child(process, serves, file))
        return self.children[-1]

    async def stop(self, grace: float, cut_off: bool) -> None:
        """Have the children stop after their current steps, and wait `grace` seconds for that."""
        own, self.children = [c.process for c in self.children if c.process.poll() is None], []
        heartbeats = {each: process_trees.descendants(each.pid, recursive=False) for each in own}
        try:
            for process in own:
                process.terminate()
            # One that has not yet seen the signal would be ended with its owner.
            deadline = time.monotonic() + (grace if cut_off else max(grace, 1))
            while time.monotonic() < deadline and any(each.poll() is None for each in own):
                await asyncio.sleep(0.01)
        finally:
            for process in (each for each in own if each.poll() is None):
                if cut_off:
                    process.kill()
                    process.wait()
                else:
                    del heartbeats[process]
                    threading.Thread(target=process.wait, daemon=True).start()
        # Each one's heartbeat outlives it by a moment, to end the programs that it ran.
        left = [child for each in heartbeats.values() for child in each]
        deadline = time.monotonic() + 5
        while (left := process_trees.living(left)) and time.monotonic() < deadline:
            await asyncio.sleep(0.01)


@contextlib.asynccontextmanager
async def restarting(start_missing: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    """Calls it every two seconds, for as long as the block lasts."""

    async def repeat() -> None:
        while True:
            await asyncio.sleep(2)
            try:
                await start_missing()
            except (SetupError, RedisUnavailableError) as error:
                log.error("%s", error)

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        task.cancel()


def end_with(owner: int | None) -> None:
    """Have this process end once its owner has gone. One with a heartbeat leaves it to that."""

    def watch() -> None:
        while os.getppid() == owner:
            time.sleep(1)
        os._exit(0)

    if owner:
        threading.Thread(target=watch, daemon=True).start()


def _new_log(name: str) -> Path:
    folder = folders.private(folders.home() / "logs")
    for old in sorted(folder.glob("*.log"))[:-LOGS_KEPT]:
        if old.exists() and time.time() - old.stat().st_mtime > 86_400:
            old.unlink(missing_ok=True)
    return folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{name}-{ids.fresh()[:4]}.log"

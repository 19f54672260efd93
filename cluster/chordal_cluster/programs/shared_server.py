"""A program that the processes of one machine share, such as the local Redis.

The first user starts it and the last one stops it. Use is a file lock, so a user that is killed
counts as gone, and the program's monitor stops it then.
"""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from chordal_cluster import folders
from chordal_cluster.programs import server_monitor
from chordal_schemas.errors import SetupError

_monitors: list[subprocess.Popen[bytes]] = []


class SharedServer:
    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.folder = folders.private(folder)
        self.log = folder / "output.log"
        self._use: int | None = None

    def hold(
        self, command: Callable[[], list[str]], ready: Callable[[], bool], patience: float
    ) -> None:
        """Become a user, and return once the program is ready. It runs in the server's folder."""
        if self._use is None:
            self._use = server_monitor.open_lock(self.folder / server_monitor.USERS)
            fcntl.flock(self._use, fcntl.LOCK_SH)
        with (self.folder / "start.lock").open("w") as starting:
            fcntl.flock(starting, fcntl.LOCK_EX)
            if not self._is_monitored():
                self._start_monitor(command())
        deadline = time.monotonic() + patience
        pause = 0.004
        while not ready():
            if not self._is_monitored() or time.monotonic() > deadline:
                tail = "\n".join(self.log.read_text(errors="replace").splitlines()[-8:])
                raise SetupError(f"{self.name} did not start. {self.log} ends with:\n{tail}")
            time.sleep(pause)
            pause = min(pause * 1.1, 0.25)

    def release(self) -> None:
        """Stop being a user. The last one returns when the program has ended."""
        if self._use is None:
            return
        use, self._use = self._use, None
        try:
            if server_monitor.try_lock(use):
                server_monitor.end_holder(self.folder / server_monitor.MONITOR, patience=45)
                server_monitor.end_holder(self.folder / server_monitor.PROGRAM, patience=20)
                _reap()
        except FileNotFoundError:
            pass  # The folder was removed. The monitor still sees its last user go.
        finally:
            os.close(use)

    def _is_monitored(self) -> bool:
        return server_monitor.is_held(self.folder / server_monitor.MONITOR)

    def _start_monitor(self, command: list[str]) -> None:
        words = [sys.executable, "-I", "-S", server_monitor.__file__, str(self.folder), *command]
        with open(lock := server_monitor.open_lock(self.folder / server_monitor.MONITOR)):
            fcntl.flock(lock, fcntl.LOCK_EX)
            with self.log.open("w") as log:
                out: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                process = subprocess.Popen(words, pass_fds=[lock], start_new_session=True, **out)
            server_monitor.write_pid(lock, process.pid)
        _monitors.append(process)
        _reap()


def _reap() -> None:
    _monitors[:] = [each for each in _monitors if each.poll() is None]

"""The process behind a `SharedServer`: keeps one program running for as long as it has users.

It runs as a bare script, `python -I -S server_monitor.py FOLDER COMMAND...`, so it starts in
milliseconds and may import only the standard library.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import time

USERS = "users.lock"  # shared by every user; whoever gets it exclusively knows there are none
MONITOR = "keeper.lock"  # held by the monitor, and holds its pid
PROGRAM = "program.lock"  # held by the program, and holds its pid


def open_lock(path: str | os.PathLike[str]) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def try_lock(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_held(path: str | os.PathLike[str]) -> bool:
    with open(open_lock(path)) as lock:
        return not try_lock(lock.fileno(), fcntl.LOCK_SH)


def write_pid(descriptor: int, pid: int) -> None:
    try:
        os.ftruncate(descriptor, 0)
        os.pwrite(descriptor, str(pid).encode(), 0)
    except OSError:
        os.kill(pid, signal.SIGKILL)  # The disk is full, and nobody could find it to stop it.
        raise


def end_holder(path: str | os.PathLike[str], patience: float) -> None:
    """End the process that holds the lock at `path` and wrote its pid there, and wait for it."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        if not is_held(path):
            return
        with open(path) as lock, contextlib.suppress(ProcessLookupError, ValueError):
            os.kill(int(lock.read()), number)
        deadline = time.monotonic() + patience
        while is_held(path) and time.monotonic() < deadline:
            time.sleep(0.005)


def monitor(command: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    users = open_lock(USERS)
    program: subprocess.Popen[bytes] | None = None
    try:
        while not try_lock(users):
            if program and (program.poll() or 0) > 0:
                return  # It refused to run, and would again. Its log says why.
            lock = open_lock(PROGRAM)
            # If the lock is taken, the program is running, perhaps left by a killed monitor.
            if try_lock(lock):
                program = subprocess.Popen(command, pass_fds=[lock])
                write_pid(lock, program.pid)
            os.close(lock)
            time.sleep(0.25)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        end_holder(PROGRAM, patience=20)
        if program:
            program.wait()


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    monitor(sys.argv[2:])

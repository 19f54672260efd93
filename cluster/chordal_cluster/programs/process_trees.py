"""Ends a program that Chordal started, with all that it started in turn."""

import contextlib
import os
import signal
from collections.abc import Iterable

import psutil

TAG = "CHORDAL_PROGRAM"
"""Set for each program, so that a child which left its process group can still be found."""


def end_groups(groups: Iterable[int]) -> None:
    for group in groups:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)


def end(leaders: list[int], tag: str) -> None:
    """Kill the leaders' groups and descendants, and every process whose tag starts with `tag`."""
    found = [each for leader in leaders for each in descendants(leader)]
    end_groups(leaders)
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(TAG, "").startswith(tag):
                found.append(process)
    for process in found:
        with contextlib.suppress(psutil.Error):
            process.kill()


def descendants(pid: int, recursive: bool = True) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).children(recursive)
    return []


def living(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    return [each for each in processes if is_alive(each.pid, each.create_time())]


def is_alive(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False

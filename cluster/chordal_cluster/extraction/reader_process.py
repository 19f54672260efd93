"""Runs parsers in child processes, where a hostile or broken file can hurt nothing else.

A child serves one file at a time, under limits on memory and time. It ends when its parent does.
"""

import atexit
import contextlib
import os
import pickle
import queue
import resource
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from typing import IO, Any, TypeVar, cast

from chordal_schemas.errors import Unreadable
from chordal_schemas.size_limits import MB

T = TypeVar("T")
MOST_MEMORY = 2048 * MB
KEPT_MEMORY = 200 * MB
"""A child that has grown past this ends, since it would not give the memory back."""
SECONDS, SECONDS_PER_MB = 60, 10
"""Of the processor's time, so that a busy machine refuses no file."""
TOO_LARGE = f"it is damaged, or takes over {MOST_MEMORY // 2**30} GB of memory to read. Split it"

_idle: "queue.LifoQueue[subprocess.Popen[bytes]]" = queue.LifoQueue()
_turns = threading.Semaphore(min(os.cpu_count() or 1, 4))
os.register_at_fork(after_in_child=_idle.queue.clear)


class Interrupted(Unreadable):
    """It is no fault of the file's."""


def call(function: Callable[..., T], size: int, *arguments: object) -> T:
    """`size` is the file's, in bytes."""
    seconds = SECONDS + SECONDS_PER_MB * size // MB
    with _turns:
        child, is_kept = _child(), False
        try:
            _send(cast(IO[bytes], child.stdin), (function, arguments, seconds))
            outcome, is_kept = pickle.load(cast(IO[bytes], child.stdout))
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise _cause(child.wait(), seconds) from None
        finally:
            (_idle.put if is_kept else _end)(child)
    if isinstance(outcome, Unreadable):
        raise outcome
    return cast(T, outcome)


def _child() -> "subprocess.Popen[bytes]":
    with contextlib.suppress(queue.Empty):
        while (child := _idle.get_nowait()).poll() is not None:
            _end(child)
        return child
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(os.getpid())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd="/",
        # NumPy, which openpyxl loads, would reserve memory for every core.
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,
    )


def _end(child: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(BrokenPipeError), child:
        child.kill()


@atexit.register
def _end_idle() -> None:
    while not _idle.empty():
        _end(_idle.get())


def _cause(status: int, seconds: int) -> Unreadable:
    if status == -signal.SIGPROF:
        return Unreadable(f"it takes over {seconds} s to read. Split it")
    if status >= 0 or -status in (signal.SIGKILL, signal.SIGTERM):
        return Interrupted(f"the process that was reading it ended with status {status}. Try again")
    return Unreadable(TOO_LARGE)


def _send(pipe: IO[bytes], value: object) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Libraries print.
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError, OSError):  # A lower limit holds already, or this is macOS.
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    parent = int(sys.argv[1])
    signal.signal(signal.SIGALRM, lambda *_: os.getppid() == parent or os._exit(1))
    while True:  # Until the end of the input raises.
        outcome = _outcome(*pickle.load(sys.stdin.buffer))
        used = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        _send(replies, (outcome, used * (1 if sys.platform == "darwin" else 1024) < KEPT_MEMORY))


def _outcome(function: Callable[..., Any], arguments: tuple[object, ...], seconds: int) -> Any:
    signal.setitimer(signal.ITIMER_PROF, seconds)  # Unhandled, its signal also ends code in C.
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    try:
        return function(*arguments)
    except Unreadable as why:
        return why
    except MemoryError:
        return Unreadable(TOO_LARGE)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    _serve()

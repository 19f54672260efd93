"""Waits for a condition. The limit only ends a hung test: no test asserts a time."""

import contextlib
import itertools
import os
import random
import socket
import time

import psutil

# Below the range of outgoing ports, so that nothing takes one before its server starts or restarts.
# Each of pytest's processes has a share of its own, and goes through it in turn.
_SHARE = range(12000 + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 16, 32000, 16)
_PORTS = itertools.cycle(random.SystemRandom().sample(_SHARE, len(_SHARE)))


def until(condition, limit=60):
    first = time.monotonic()
    while True:
        began = time.monotonic()
        if result := condition():
            return result
        now = time.monotonic()
        assert now < first + limit, "the condition never came true"
        # One that is costly, or long in coming, is checked less often. That leaves the CPU to
        # what it waits for.
        time.sleep(min(0.02 + 4 * (now - began) + (now - first) / 10, 0.3))


def has_ended(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    """One that no other test is given, even before its server listens."""
    for port in itertools.islice(_PORTS, len(_SHARE)):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No port is free.")

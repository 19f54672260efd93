"""Waits for a condition. The limit only ends a hung test: no test asserts a time."""

import socket
import time

import psutil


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
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]

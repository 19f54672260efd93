"""Waits for a condition. The limit only ends a hung test: no test asserts a time."""

import socket
import time


def until(condition, limit=60):
    deadline = time.monotonic() + limit
    while True:
        began = time.monotonic()
        if result := condition():
            return result
        now = time.monotonic()
        assert now < deadline, "the condition never came true"
        # A costly condition is checked less often, which leaves the CPU to what it waits for.
        time.sleep(min(0.02 + 4 * (now - began), 0.3))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]

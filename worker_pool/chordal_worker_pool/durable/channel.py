"""Carries messages from the team's code to its runner: in memory, or over a socket."""

import asyncio
import contextlib
import functools
import itertools
import pickle
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from chordal_cluster.runtime.isolation import calls
from chordal_worker_pool.durable.messages import Message, Stop

Receive = Callable[[Message, Future[Any]], None]
LENGTH_BYTES = 8


class Channel(Protocol):
    def send(self, message: Message) -> Future[Any]:
        """From any thread. The future is its answer."""


def _new_answer() -> Future[Any]:
    answer = Future[Any]()
    answer.set_running_or_notify_cancel()  # So that code which is cancelled cannot cancel it.
    return answer


def _framed(value: object) -> bytes:
    pickled = pickle.dumps(value)
    return len(pickled).to_bytes(LENGTH_BYTES) + pickled


class InMemory:
    """Pickled for code that runs in a process of its own, it becomes an `OverSocket`."""

    def __init__(self, receive: Receive, on_end: Callable[[], None]) -> None:
        """`on_end` is called once such a process has ended."""
        self._receive, self._on_end, self._loop = receive, on_end, asyncio.get_running_loop()
        self._readers: set[asyncio.Task[None]] = set()

    def send(self, message: Message) -> Future[Any]:
        self._loop.call_soon_threadsafe(self._receive, message, answer := _new_answer())
        return answer

    def __reduce__(self) -> tuple[Any, ...]:
        ours, theirs = socket.socketpair()
        calls.caller.get().sockets.append(theirs)
        self._readers.add(self._loop.create_task(self._read(ours)))
        return OverSocket, (theirs.fileno(),)

    async def _read(self, ours: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=ours)

        def reply(serial: int, answer: Future[Any]) -> None:
            if not writer.is_closing():
                writer.write(_framed((serial, answer.result())))

        with contextlib.closing(writer), contextlib.suppress(EOFError, OSError):
            while True:
                length = int.from_bytes(await reader.readexactly(LENGTH_BYTES))
                serial, message = pickle.loads(await reader.readexactly(length))
                (answer := _new_answer()).add_done_callback(functools.partial(reply, serial))
                self._receive(message, answer)
        self._on_end()


class OverSocket:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._answers: dict[int, Future[Any]] = {}
        self._serials, self._sending = itertools.count(), threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message: Message) -> Future[Any]:
        with self._sending:
            self._answers[serial := next(self._serials)] = answer = _new_answer()
            self._socket.sendall(_framed((serial, message)))
        return answer

    def _read(self) -> None:
        with self._socket.makefile("rb") as file:
            while length := int.from_bytes(file.read(LENGTH_BYTES)):
                serial, answer = pickle.loads(file.read(length))
                self._answers.pop(serial).set_result(answer)
        for each in [*self._answers.values()]:
            each.set_result(Stop())

"""A TCP relay on loopback that a test can cut, as a network can be."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, port):
        self._target = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self._cut = False
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._cut = True
        while self._sockets:
            _close(self._sockets.pop())

    def mend(self):
        self._cut = False

    def close(self):
        self.cut()
        _close(self._listener)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._target))
                self._sockets += [near, far]
                if self._cut:
                    self.cut()
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=_relay, args=ends, daemon=True).start()


def _relay(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    _close(target)


def _close(each):
    with contextlib.suppress(OSError):
        each.shutdown(socket.SHUT_RDWR)
    each.close()

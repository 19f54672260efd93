"""A TCP relay on loopback that a test can cut, as a network can be."""

import contextlib
import socket
import threading


class Proxy:
    def __init__(self, port):
        self.target = port
        """New connections go here. Those that are open stay where they are."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self._cut = False
        self._trigger, self._held = None, set()
        self.is_holding = False
        """A reply has come that it has not passed on."""
        self.triggers = 0
        self.released = threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._cut = True
        while self._sockets:
            _close(self._sockets.pop())

    def mend(self):
        self._cut = False

    def hold_replies_after(self, sent):
        """On the connection that sends these bytes, until `released` is set."""
        self._trigger = sent

    def close(self):
        self.released.set()
        self.cut()
        _close(self._listener)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                try:
                    far = socket.create_connection(("127.0.0.1", self.target))
                except ConnectionError:
                    _close(near)
                    continue
                self._sockets += [near, far]
                if self._cut:
                    self.cut()
                for ends in ((near, far, True), (far, near, False)):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, target, is_to_server):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if source in self._held:
                    self.is_holding = True
                    self.released.wait()
                elif is_to_server and self._trigger and self._trigger in data:
                    self.triggers += 1
                    self._held.add(target)
                target.sendall(data)
        _close(target)


def _close(each):
    with contextlib.suppress(OSError):
        each.shutdown(socket.SHUT_RDWR)
    each.close()

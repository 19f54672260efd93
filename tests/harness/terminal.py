"""A command in a pseudo-terminal, as a person would run it."""

import contextlib
import os
import pty
import subprocess
import threading


class Terminal:
    def __init__(self, command, cluster):
        self._keyboard, tty = pty.openpty()
        self._shown = b""
        environment = cluster.environment | {"TERM": "xterm", "COLUMNS": "120", "LINES": "40"}
        self._process = subprocess.Popen(
            command, cwd=cluster.folder, env=environment, stdin=tty, stdout=tty, stderr=tty
        )
        os.close(tty)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with contextlib.suppress(OSError):
            while data := os.read(self._keyboard, 65536):
                self._shown += data

    @property
    def screen(self):
        return self._shown.decode(errors="replace")

    def type(self, text):
        os.write(self._keyboard, text.encode())

    def wait(self):
        status = self._process.wait(120)
        self._reader.join()
        os.close(self._keyboard)
        return status

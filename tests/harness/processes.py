"""Real `chordal` processes, forked from one that has done the slow imports."""

import contextlib
import json
import multiprocessing
import os
import signal
import sys
from dataclasses import dataclass

from harness import network

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["harness.preloaded"])
# Each spares a new process some work on what is only installed for development.
QUICK_START = {"PYDANTIC_DISABLE_PLUGINS": "1", "PYTEST_ADDOPTS": "-pno:schemathesis"}


def clean_environment():
    """No test can reach a real provider or the user's own cluster by accident."""
    unwanted = ("_API_KEY", "_AUTH_TOKEN", "_BASE_URL")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.endswith(unwanted)
        and not name.startswith(("CHORDAL_", "OTEL_", "FLOWER_", "AWS_"))
    }
    return kept | QUICK_START | {"HF_HUB_OFFLINE": "1", "OPENBLAS_NUM_THREADS": "1"}


def _become_chordal(words, environment, folder, files, namespace):
    os.setsid()
    if namespace:
        network.enter(namespace)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(files):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if descriptor else os.O_RDONLY), descriptor)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.argv = ["chordal", *words]
    from chordal.cli import main
    from harness import preloaded  # The fork server keeps quiet about an ImportError.

    sys.path[:] = preloaded.PATH
    main()


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


class Process:
    def __init__(self, words, environment, folder, prefix, stdin="", namespace=None):
        self._files = [prefix.with_suffix(suffix) for suffix in (".in", ".out", ".err")]
        for file, text in zip(self._files, (stdin, "", ""), strict=True):
            file.write_text(text)
        arguments = ([str(word) for word in words], environment, folder, self._files, namespace)
        # The fork server finds this package through PYTHONPATH.
        os.environ["PYTHONPATH"] = os.path.dirname(os.path.dirname(__file__))
        self._process = _context.Process(target=_become_chordal, args=arguments)
        try:
            self._process.start()
        finally:
            del os.environ["PYTHONPATH"]
        self.pid = self._process.pid
        self.stdout_path = self._files[1]

    @property
    def alive(self):
        return self._process.is_alive()

    @property
    def log(self):
        return self._files[2].read_text()

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            if self.alive:
                os.kill(self.pid, number)

    def wait(self, limit=120):
        self._process.join(limit)
        assert not self.alive, f"it is still running:\n{self.log}"
        return Ran(self._process.exitcode, self._files[1].read_text(errors="replace"), self.log)

    def kill(self, with_children=False):
        """`with_children` takes its heartbeat too, as when a whole machine dies."""
        import psutil

        children = []
        if with_children and self.alive:
            self.signal(signal.SIGSTOP)
            children = psutil.Process(self.pid).children(recursive=True)
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        self.signal(signal.SIGKILL)
        self.wait()

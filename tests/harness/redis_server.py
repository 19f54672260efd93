"""A real redis-server on loopback, with the persistence that Chordal ships."""

import functools
import os
import random
import subprocess

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from chordal.local import redis_server
from harness.waiting import until

program = functools.cache(redis_server.program)


class RedisServer:
    def __init__(self, folder, *options, host="127.0.0.1"):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._options = folder, options
        self.host = host
        self.process = None
        # Below the range of outgoing ports, so that nothing takes it during a restart.
        while self.process is None or self.process.poll() is not None:
            self.port = random.SystemRandom().randrange(12000, 32000)
            self.start(expect_port=False)

    @property
    def url(self):
        return f"redis://{self.host}:{self.port}/0"

    def start(self, expect_port=True):
        said = self._folder / "log"
        listen = ["--bind", self.host, "--port", str(self.port), "--protected-mode", "no"]
        with said.open("w") as log:
            self.process = subprocess.Popen(
                [program(), *listen, *redis_server.DURABLE, "--save", "", *self._options],
                cwd=self._folder,
                stdout=log,
                stderr=log,
            )
        until(lambda: self.process.poll() is not None or "Ready to accept" in said.read_text())
        busy = "Address already in use" in said.read_text() and not expect_port
        assert busy or self.process.poll() is None, said.read_text()
        self.client = redis.Redis(self.host, self.port, protocol=2, retry=Retry(NoBackoff(), 1))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def signal(self, number):
        os.kill(self.process.pid, number)

    def keys(self):
        return sorted(key.decode() for key in self.client.scan_iter(count=1000))

    def everything(self):
        """All that has been written since it started, from its append-only file."""
        return b"".join(file.read_bytes() for file in self._folder.glob("appendonlydir/*"))

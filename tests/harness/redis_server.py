"""A real redis-server on loopback, with the persistence that Chordal ships."""

import functools
import os
import signal
import subprocess
from urllib.parse import quote

import psutil
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from chordal.local import redis_server
from harness.waiting import free_port, until

program = functools.cache(redis_server.program)


def certify(folder, host):
    """Writes the server's certificate, and returns the file of the authority that signed it."""
    import trustme

    authority = trustme.CA()
    authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    authority.cert_pem.write_to_path(folder / "authority.pem")
    return folder / "authority.pem"


class RedisServer:
    def __init__(
        self, folder, *options, host="127.0.0.1", login=None, tls=False, prefix=(), binary=None
    ):
        """`login` is a password, or a user and a password. `prefix` goes before the command."""
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._options = folder, options
        self.host, self._prefix = host, prefix
        self._user, self._password = ("", login) if isinstance(login, str | None) else login
        self._authority = certify(folder, host) if tls else None
        self._binary, self.port = binary or program(), free_port()
        self.start()

    @property
    def url(self):
        login = f"{self._user}:{quote(self._password, safe='')}@" if self._password else ""
        place = f"{login}{self.host}:{self.port}/0"
        if self._authority:
            return f"rediss://{place}?ssl_ca_certs={self._authority}"
        return f"redis://{place}"

    def _listening(self):
        ports = ["--port", str(self.port)]
        if self._authority:
            ports = ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            ports += ["--tls-cert-file", "server.pem", "--tls-key-file", "server.pem"]
        login = ["--requirepass", self._password] if self._password else []
        if self._user:
            login = ["--user", "default", "off"]
            login += ["--user", self._user, "on", f">{self._password}", "~*", "&*", "+@all"]
        return ["--bind", self.host, "--protected-mode", "no", *ports, *login]

    def start(self):
        said = self.folder / "log"
        options = [*self._listening(), *redis_server.DURABLE, "--save", "", *self._options]
        with said.open("w") as log:
            self.process = subprocess.Popen(
                [*self._prefix, *redis_server.START, self._binary, *options],
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )
        until(lambda: self.process.poll() is not None or "Ready to accept" in said.read_text())
        assert self.process.poll() is None, said.read_text()
        self.client = redis.Redis.from_url(self.url, protocol=2, retry=Retry(NoBackoff(), 1))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def signal(self, number):
        os.kill(self.process.pid, number)
        if number == signal.SIGSTOP:  # It may go on for a moment after the signal is sent.
            until(lambda: psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED)

    def keys(self):
        return sorted(key.decode() for key in self.client.scan_iter(count=1000))

    def contents(self):
        """All that it holds now."""
        self.client.config_set("rdbcompression", "no")
        return b"".join(self.client.dump(key) or b"" for key in self.client.keys())

    def everything(self):
        """All that has been written since it started, from its append-only file."""
        return b"".join(file.read_bytes() for file in self.folder.glob("appendonlydir/*"))

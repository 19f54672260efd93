"""A real primary, two replicas and three Sentinels, on loopback or each on a host of a Network."""

import contextlib
import os
import signal
import subprocess
from urllib.parse import quote, urlencode

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from chordal.local.redis_server import START
from harness import redis_server
from harness.waiting import free_port, until

NAME = "chordal"
SERVERS = ["redis1", "redis2", "redis3"]
SENTINELS = ["sentinel1", "sentinel2", "sentinel3"]


class Member:
    """It starts from its file, in which Redis and Sentinel keep their roles."""

    def __init__(self, group, name, password):
        self.name, self.folder = name, group.folder / name
        (self.folder / "data").mkdir(parents=True, exist_ok=True)
        network = group.network
        self.host = network.address(name) if network else "127.0.0.1"
        self.port = free_port()
        self._command = [*(network.on(name) if network else []), *START]
        self._command += [group.program, self.folder / "redis.conf"]
        self._command += ["--sentinel"] if name in SENTINELS else []
        self.settings = [f"bind {self.host}", "protected-mode no", f"dir {self.folder / 'data'}"]
        self.settings += [f'requirepass "{password}"'] if password else []
        self.settings += group.listening(self.port)
        tls = {"ssl": True, "ssl_ca_certs": str(group.authority)} if group.authority else {}
        self.client = redis.Redis(
            *(self.host, self.port),
            **{"password": password, "protocol": 2, "decode_responses": True, **tls},
            socket_timeout=2,
            socket_connect_timeout=1,
            retry=Retry(NoBackoff(), 1),
        )
        self.process = None

    def start(self):
        if self.process is None:
            (self.folder / "redis.conf").write_text("\n".join([*self.settings, ""]))
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self.folder / "data", stdout=log, stderr=log
            )

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        os.kill(self.process.pid, signal.SIGSTOP)

    def thaw(self):
        os.kill(self.process.pid, signal.SIGCONT)


class ReplicatedRedis:
    def __init__(
        self,
        folder,
        *settings,
        network=None,
        password=None,
        sentinel_password=None,
        tls=False,
        program=None,
        down_after_ms=3000,
    ):
        """`settings` are further lines for each server's file."""
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.network = folder, network
        self.program = program or redis_server.program()
        self.authority = redis_server.certify(folder, "127.0.0.1") if tls else None
        self.login = f":{quote(password, safe='')}@" if password else ""
        self.query = {"ssl_ca_certs": self.authority} if tls else {}
        if sentinel_password not in (None, password):
            self.query["sentinel_password"] = sentinel_password
        self.servers = [Member(self, name, password) for name in SERVERS]
        self.sentinels = [Member(self, name, sentinel_password) for name in SENTINELS]
        first = f"{self.servers[0].host} {self.servers[0].port}"
        for each in self.servers:
            each.settings += ["appendonly yes", "appendfsync always", 'save ""', *settings]
            each.settings += ["repl-diskless-sync-delay 0"]
            each.settings += [f'masterauth "{password}"'] if password else []
            each.settings += [f"replicaof {first}"] if each is not self.servers[0] else []
        for each in self.sentinels:
            each.settings += [
                f"sentinel monitor {NAME} {first} 2",
                f"sentinel down-after-milliseconds {NAME} {down_after_ms}",
                f"sentinel failover-timeout {NAME} 3000",
                *([f'sentinel auth-pass {NAME} "{password}"'] if password else []),
            ]

    def listening(self, port):
        if not self.authority:
            return [f"port {port}"]
        certificate = self.folder / "server.pem"
        return [
            *("port 0", f"tls-port {port}", "tls-auth-clients no", "tls-replication yes"),
            *(f"tls-cert-file {certificate}", f"tls-key-file {certificate}"),
            f"tls-ca-cert-file {self.authority}",
        ]

    def start(self):
        try:
            self.servers[0].start()
            until(lambda: _asked(self.servers[0].client.ping))
            for each in self.servers[1:]:
                each.start()
            until(lambda: _asked(lambda: self._is_followed(self.servers[0])))
            for each in self.sentinels:
                each.start()
            until(self.is_healthy)
        except BaseException:
            self.kill()
            raise
        return self

    @property
    def url(self):
        hosts = ",".join(f"{each.host}:{each.port}" for each in self.sentinels)
        query = f"?{urlencode(self.query)}" if self.query else ""
        return f"redis{'s' * bool(self.authority)}+sentinel://{self.login}{hosts}/{NAME}{query}"

    def _views(self):
        asked = (_asked(lambda s=each: s.client.sentinel_master(NAME)) for each in self.sentinels)
        return [view for view in asked if view]

    @property
    def epoch(self):
        return max(view["config-epoch"] for view in self._views())

    @property
    def primary(self):
        newest = max(self._views(), key=lambda view: view["config-epoch"])
        return next(each for each in self.servers if each.port == newest["port"])

    @property
    def replicas(self):
        primary = self.primary
        return [each for each in self.servers if each is not primary]

    @property
    def client(self):
        return self.primary.client

    def _is_followed(self, primary):
        said = primary.client.info("replication")
        followers = [said[f"slave{n}"] for n in range(said["connected_slaves"])]
        current = [each for each in followers if each["state"] == "online" and each["lag"] <= 1]
        return said["role"] == "master" and len(current) == 2

    def is_healthy(self):
        """It can survive another failure."""

        def look():
            views = self._views()
            peers = [
                peer
                for each in self.sentinels
                for ask in (each.client.sentinel_slaves, each.client.sentinel_sentinels)
                for peer in ask(NAME)
            ]
            return (
                [view["flags"] for view in views] == ["master"] * 3
                and len({view["port"] for view in views}) == 1
                and sorted(peer["flags"] for peer in peers) == ["sentinel"] * 6 + ["slave"] * 6
                and all(peer.get("role-reported", "slave") == "slave" for peer in peers)
                and not any(
                    each.client.info("sentinel")["sentinel_tilt"] for each in self.sentinels
                )
                and self._is_followed(self.primary)
            )

        return _asked(look)

    def kill(self):
        for each in (*self.sentinels, *self.servers):
            each.kill()


def _asked(question):
    with contextlib.suppress(redis.RedisError):
        return question()

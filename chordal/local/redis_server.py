"""The local cluster's Redis: durable, closed to other users, and running only while it is used."""

import asyncio
import contextlib
import errno
import hashlib
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path
from typing import Any

import redis

from chordal_cluster import folders, machine_health
from chordal_cluster.programs.shared_server import SharedServer
from chordal_cluster.settings import Settings
from chordal_cluster.store.cluster_store import local_url
from chordal_schemas.errors import RedisUnavailableError, SetupError

PACKAGE = "redis-server >=7"
# With `everysec`, a crash of Redis can lose writes that it has acknowledged.
DURABLE = ["--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction"]
START = ["sh", str(Path(__file__).with_name("start_redis.sh"))]


def program() -> str:
    """A redis-server of version 7 or later."""
    if found := shutil.which("redis-server"):
        said = subprocess.run([found, "--version"], capture_output=True, text=True).stdout
        if not re.search(r"\bv=[1-6]\.", said):
            return found
    from chordal_cluster.programs import install

    return install.fetch("redis-server", PACKAGE)


def is_local(url: str) -> bool:
    return url.startswith("unix://") and url == LocalRedis().url


def store_for(url: str, settings: Settings) -> str | None:
    """The object store that goes with this Redis. The local cluster has a folder by default."""
    return settings.store or (local_url() if is_local(url) else None)


async def rewrite_log(client: Any) -> None:
    """The append-only file holds all that was ever written, until it is made again from memory."""

    async def last_status() -> str:
        while True:
            info = await client.info("persistence")
            if not (info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"]):
                return str(info["aof_last_bgrewrite_status"])
            await asyncio.sleep(0.02)

    with contextlib.suppress(redis.RedisError, OSError):
        await last_status()  # One that began earlier may still write what was erased.
        with contextlib.suppress(redis.ResponseError):  # Another has begun since.
            await client.bgrewriteaof()
        if await last_status() == "ok":
            return
    raise RedisUnavailableError(
        "The data is erased, but is still in the local Redis's append-only file, which could not "
        "be rewritten. Check that the disk has room, then run the command again."
    )


class LocalRedis:
    def __init__(self, home: Path | None = None) -> None:
        self._service = SharedServer("The local Redis", (home or folders.home()) / "redis")
        self._socket = self._service.folder.resolve() / "redis.sock"
        # A socket's path is limited to about 100 bytes, and must pass through URLs unharmed.
        if not re.fullmatch(r"[\w./-]{1,95}", str(self._socket), re.ASCII):
            name = hashlib.sha256(os.fsencode(self._socket)).hexdigest()[:16]
            self._socket = folders.private(Path(f"/tmp/chordal-{os.getuid()}")) / f"{name}.sock"
        self.url = f"unix://{self._socket}"

    def hold(self) -> None:
        try:
            self._service.hold(self._command, self._answers, patience=300)
        except (SetupError, OSError):
            if trouble := self.disk_trouble():
                raise RedisUnavailableError(trouble) from None
            raise

    def disk_trouble(self) -> str | None:
        """Redis exits when it cannot write, after it has freed the part that it did write."""
        folder, fault = self._service.folder, machine_health.probe(self._service.folder)
        with contextlib.suppress(OSError):
            last = self._service.log.read_text(errors="replace")[-2000:]
            if re.search(f"(?i){os.strerror(errno.ENOSPC)}|short write|AOF write error", last):
                fault = fault or machine_health.FAULTS[errno.ENOSPC]
        return fault and (
            f"The local cluster's Redis cannot write to {folder}: {fault}. Free some space. "
            "Finished work is kept, and a job that had begun goes on with: chordal resume JOB"
        )

    def release(self) -> None:
        self._service.release()

    def _command(self) -> list[str]:
        listen = ["--port", "0", "--unixsocket", str(self._socket), "--unixsocketperm", "700"]
        # Redis acts on SIGTERM at its next tick, and `status` waits for it to stop.
        return [*START, program(), *listen, *DURABLE, "--save", "", "--hz", "50"]

    def _answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(5)
            try:
                connection.connect(str(self._socket))
                connection.sendall(b"PING\r\n")
                return connection.recv(64).startswith(b"+PONG")
            except OSError:
                return False

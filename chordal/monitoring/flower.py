"""Starts Flower on the cluster: in this process, or beside the processes of `up`."""

import asyncio
import contextlib
import ipaddress
import os
import re
import socket
import subprocess
import threading
import time
from collections.abc import AsyncIterator

import psutil

from chordal.local import local_processes
from chordal_cluster.settings import Settings
from chordal_schemas.errors import InputError

PORT = 5555
AUTH = "FLOWER_BASIC_AUTH"


def check_address(address: str) -> None:
    try:
        private = address == "localhost" or ipaddress.ip_address(address).is_loopback
    except ValueError:
        private = False
    if not _logins() and not private:
        raise InputError(
            f'Flower shows your hosts and jobs, so it serves "{address}" only with a login. '
            f"Set {AUTH}=user:password, or leave --address out."
        )


def _logins() -> list[str]:
    logins = os.environ[AUTH].split(",") if os.environ.get(AUTH) else []
    if not all(re.fullmatch(r"[^:]+:.+", login) for login in logins):
        raise InputError(f"{AUTH} should be user:password, or several with commas between them.")
    return logins


def _free_port(port: int) -> int | None:
    try:
        with socket.create_server(("127.0.0.1", port)) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        return None


def serve(url: str, address: str, port: int, owner: int | None) -> None:
    """Serve until SIGTERM, or until the process `owner` has gone."""
    from chordal.monitoring import flower_app

    if owner:
        threading.Thread(target=_end_with, args=[owner], daemon=True).start()
    asyncio.run(flower_app.run(url, address, port, _logins()))


def _end_with(owner: int) -> None:
    while os.getppid() == owner:
        time.sleep(1)
    os._exit(0)


@contextlib.asynccontextmanager
async def beside(url: str, settings: Settings) -> AsyncIterator[str | None]:
    """Run Flower on loopback for as long as the block. Gives its address, if it started."""
    # Another `up` may take the usual port between the look and the start.
    for port in filter(None, map(_free_port, (PORT, 0))):
        words = ["flower", "--port", str(port), "--owner", str(os.getpid())]
        command, environment = local_processes.chordal_command(*words, url=url, settings=settings)
        process = subprocess.Popen(command, env=environment)
        try:
            while process.poll() is None and not _listening(process.pid):
                await asyncio.sleep(0.05)
            if process.poll() is None:
                yield f"http://127.0.0.1:{port}"
                return
        finally:
            process.kill()
            process.wait()
    yield None


def _listening(pid: int) -> bool:
    with contextlib.suppress(psutil.Error):
        sockets = psutil.Process(pid).net_connections("tcp")
        return any(each.status == psutil.CONN_LISTEN for each in sockets)
    return False

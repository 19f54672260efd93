"""Flower, started on the cluster's own Celery app."""

import asyncio
import contextlib
import ipaddress
import os
import socket
import subprocess
import threading
import time
from collections.abc import AsyncIterator

from chordal.local import crew
from chordal_cluster.settings import Settings
from chordal_schemas.errors import InputError, SetupError

PORT = 5555
AUTH = "FLOWER_BASIC_AUTH"


def check_address(address: str) -> None:
    try:
        private = address == "localhost" or ipaddress.ip_address(address).is_loopback
    except ValueError:
        private = False
    user, _, password = os.environ.get(AUTH, "").partition(":")
    if not private and not (user and password):
        raise InputError(
            f'Flower can stop workers, so it serves "{address}" only with a login. '
            f"Set {AUTH}=user:password, or leave --address out."
        )


def _free_port(address: str, port: int) -> int | None:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        with socket.create_server((address, port), family=family) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        return None


def serve(url: str, address: str, port: int, owner: int | None) -> None:
    from celery.bin.base import CLIContext
    from flower.command import flower

    from chordal_cluster import celery_app

    if _free_port(address, port) is None:
        raise SetupError(f"Cannot listen on {address}:{port}. Choose another with --port.")
    if owner:
        threading.Thread(target=_end_with, args=[owner], daemon=True).start()
    app = celery_app.build(url)
    app.set_default()
    # Its API is needed by its own pages, and is as open as they are.
    os.environ.setdefault("FLOWER_UNAUTHENTICATED_API", "true")
    options = [f"--address={address}", f"--port={port}", "--purge_offline_workers=600"]
    context = CLIContext(app=app, no_color=True, workdir=None, quiet=True)
    flower.main(options, prog_name="flower", obj=context, standalone_mode=False)


def _end_with(owner: int) -> None:
    while os.getppid() == owner:
        time.sleep(1)
    os._exit(0)


@contextlib.asynccontextmanager
async def beside(url: str, settings: Settings) -> AsyncIterator[str | None]:
    """Run Flower on loopback for as long as the block. Gives its address, if it started."""
    port = _free_port("127.0.0.1", PORT) or _free_port("127.0.0.1", 0)
    words = ["flower", "--port", str(port), "--owner", str(os.getpid())]
    command, environment = crew.chordal_command(*words, url=url, settings=settings)
    process = subprocess.Popen(command, env=environment)
    try:
        while process.poll() is None and not _listening(port or 0):
            await asyncio.sleep(0.05)
        yield f"http://127.0.0.1:{port}" if process.poll() is None else None
    finally:
        process.kill()
        process.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

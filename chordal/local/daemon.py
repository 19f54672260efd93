"""`up` and `down`: a supervisor, a worker, the server and Flower, in the background."""

import asyncio
import contextlib
import fcntl
import os
import signal
import socket
from pathlib import Path

import psutil

from chordal.local import team_names
from chordal.local.local_processes import GRACE_SECONDS, kept_running
from chordal.local.process_supervisor import ProcessSupervisor, restarting
from chordal_cluster import fingerprint, folders
from chordal_cluster.programs import server_monitor
from chordal_cluster.settings import Settings
from chordal_cluster.team import code_version
from chordal_schemas.errors import RedisUnavailableError, SetupError
from chordal_schemas.records import Record

USUAL_PORTS = {"flower": 5555, "serve": 8300}


class Daemon(Record):
    """What `up` has running for one team."""

    team: str
    pid: int
    flower: str | None
    console: str | None = None
    logs: str
    fingerprint: str


def _folder() -> Path:
    return folders.private(folders.home() / "up")


def _identity(settings: Settings, concurrency: int | None) -> str:
    deployment = code_version.of_deployment(team_names.load(settings), settings)
    return fingerprint.digest(
        deployment, settings.redis, settings.replicas, settings.store, concurrency
    )


def up(settings: Settings, concurrency: int | None) -> Daemon:
    """Start the team's processes, in place of any that hold other code."""
    name = team_names.load(settings).name
    lock, record = _folder() / f"{name}.lock", _folder() / f"{name}.json"

    async def is_ready(_pid: int) -> bool:
        return record.exists()

    with (_folder() / "start").open("w") as starting:
        fcntl.flock(starting, fcntl.LOCK_EX)
        if server_monitor.is_held(lock) and record.exists():
            running = Daemon.model_validate_json(record.read_text())
            if running.fingerprint == _identity(settings, concurrency):
                return running
        down(name)
        words = ["run_daemon", *(["--concurrency", str(concurrency)] if concurrency else [])]
        child = ProcessSupervisor(name, settings.redis, settings).start(words, owned=False)
        asyncio.run(child.until(is_ready))
    return Daemon.model_validate_json(record.read_text())


def down(team: str | None) -> list[str]:
    """Stop what `up` started for `team`, or for every team. Returns their names."""
    stopped = []
    for lock in sorted(_folder().glob(f"{team or '*'}.lock")):
        if server_monitor.is_held(lock):
            server_monitor.end_holder(lock, patience=GRACE_SECONDS + 30)
            stopped.append(lock.stem)
        lock.with_suffix(".json").unlink(missing_ok=True)
    return stopped


async def run_daemon(settings: Settings, concurrency: int | None) -> None:
    """The background process: restarts whatever dies, until SIGTERM."""
    team = team_names.load(settings)
    lock = server_monitor.open_lock(_folder() / f"{team.name}.lock")
    fcntl.flock(lock, fcntl.LOCK_EX)
    server_monitor.write_pid(lock, os.getpid())
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)

    async with contextlib.AsyncExitStack() as stack:
        url = await stack.enter_async_context(kept_running(team, settings, concurrency))
        web = ProcessSupervisor(team.name, url, settings)
        stack.push_async_callback(web.stop, grace=0, cut_off=True)
        ports: dict[str, int] = {}
        await asyncio.gather(*(_start_on_free_port(web, each, ports) for each in USUAL_PORTS))

        async def start_missing() -> None:
            await asyncio.gather(*(_start(web, c, ports[c]) for c in ports.keys() - web.served()))

        await stack.enter_async_context(restarting(start_missing))
        addresses = {command: f"http://127.0.0.1:{port}" for command, port in ports.items()}
        running = Daemon(
            team=team.name,
            pid=os.getpid(),
            flower=addresses.get("flower"),
            console=addresses.get("serve"),
            logs=str(folders.home() / "logs"),
            fingerprint=_identity(settings, concurrency),
        )
        draft = _folder() / f"{team.name}.draft"
        draft.write_text(running.model_dump_json())
        draft.replace(draft.with_suffix(".json"))
        await stop.wait()


async def _start_on_free_port(web: ProcessSupervisor, command: str, ports: dict[str, int]) -> None:
    """One that does not start is left out of `ports`, and its log says why."""
    # Another `up` may take the usual port between the look and the start.
    for wanted in (USUAL_PORTS[command], 0):
        with contextlib.suppress(OSError, SetupError, RedisUnavailableError):
            with socket.create_server(("127.0.0.1", wanted)) as free:
                port = free.getsockname()[1]
            await _start(web, command, port)
            ports[command] = port
            return


async def _start(web: ProcessSupervisor, command: str, port: int) -> None:
    await web.start([command, "--port", str(port)], {command}).until(_is_listening)


async def _is_listening(pid: int) -> bool:
    with contextlib.suppress(psutil.Error):
        sockets = psutil.Process(pid).net_connections("tcp")
        return any(each.status == psutil.CONN_LISTEN for each in sockets)
    return False

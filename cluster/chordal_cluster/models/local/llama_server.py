"""The `local` model: a llama-server for each GGUF file, shared by the processes of a machine."""

import atexit
import hashlib
import http.client
import os
import secrets
import socket
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from chordal_cluster import folders
from chordal_cluster.models.local import llama_build, local_files
from chordal_cluster.programs import server_monitor
from chordal_cluster.programs.shared_server import SharedServer
from chordal_schemas.errors import SetupError

HOST = "127.0.0.1"
LOAD_SECONDS = 600

# Given as variables, not flags: the user's own win, and an older llama-server ignores those it does
# not know.
SETTINGS = {
    "LLAMA_ARG_CTX_SIZE": "16384",
    # Parallel requests would share that context, and fail when together they overflow it.
    "LLAMA_ARG_N_PARALLEL": "1",
    # Megabytes for the prompts of agents that are waiting. llama.cpp would take 8,192.
    "LLAMA_ARG_CACHE_RAM": "2048",
    # On a CPU, thinking aloud costs minutes a call.
    "LLAMA_ARG_REASONING": "off",
}


@dataclass(frozen=True)
class Server:
    """Where an OpenAI client finds the model. It answers to any model name."""

    base_url: str
    api_key: str = field(repr=False)


# Never held over a download or a start, so that the process can exit during either.
_lock = threading.Lock()
_starting: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
_servers: dict[str, Server] = {}
_services: list[SharedServer] = []


def serve(name: str) -> Server:
    """The running server of the model `name`. The first call may download and load it."""
    with _lock:
        starting = _starting[name]
    with starting:
        server = _servers[name] = _servers.get(name) or _join(name, local_files.obtain(name))
        return server


def release() -> None:
    """Stop using every server. One that no other process uses has ended when this returns."""
    with _lock:
        _servers.clear()
        while _services:
            _services.pop().release()


atexit.register(release)


def _join(name: str, model: Path) -> Server:
    folder = _folder(model)
    service = SharedServer("llama-server", folder)
    launches: set[str] = set()

    def ready() -> bool:
        if _healthy(int((folder / "port").read_text())):
            return True
        # The monitor restarts a program that a signal ends, and would until our patience ran out.
        if server_monitor.is_held(folder / server_monitor.PROGRAM):
            launches.add((folder / server_monitor.PROGRAM).read_text())
        if len(launches - {""}) > 3:
            raise SetupError(
                f"llama-server keeps crashing, perhaps for lack of memory. See {service.log}"
            )
        return False

    try:
        service.hold(lambda: _command(model, folder), ready, LOAD_SECONDS)
    except BaseException as error:
        service.release()
        if isinstance(error, SetupError):
            raise local_files.unavailable(name, str(error)) from error
        raise
    with _lock:
        _services.append(service)
    port = (folder / "port").read_text()
    return Server(f"http://{HOST}:{port}/v1", (folder / "key").read_text())


def _folder(model: Path) -> Path:
    """The same for every name of one file, and another once the file is replaced."""
    status = model.stat()
    identity = repr((str(model.resolve()), status.st_size, status.st_mtime_ns))
    return folders.home() / "models" / hashlib.sha256(identity.encode()).hexdigest()[:16]


def _command(model: Path, folder: Path) -> list[str]:
    program = os.path.abspath(llama_build.program())
    key, port = folder / "key", folder / "port"
    # Key and port outlive a server, so that its users find the one that replaces it.
    if not key.exists():
        _write(key, secrets.token_hex(32))
    # A server whose monitor was killed is still listening on its port.
    if not server_monitor.is_held(folder / server_monitor.PROGRAM):
        _write(port, str(_free_port(int(port.read_text()) if port.exists() else 0)))
    return [
        "env",
        *(f"{name}={value}" for name, value in SETTINGS.items() if name not in os.environ),
        program,
        *("--model", str(model)),
        *("--host", HOST),
        *("--port", port.read_text()),
        *("--api-key-file", str(key)),
        "--jinja",
        "--no-webui",
    ]


def _write(path: Path, text: str) -> None:
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)


def _free_port(preferred: int) -> int:
    try:
        probe = socket.create_server((HOST, preferred))
    except OSError:
        probe = socket.create_server((HOST, 0))
    with probe:
        return int(probe.getsockname()[1])


def _healthy(port: int) -> bool:
    # urllib would send this through the proxy that the environment names.
    connection = http.client.HTTPConnection(HOST, port, timeout=5)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == http.HTTPStatus.OK
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()

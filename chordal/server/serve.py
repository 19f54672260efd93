"""Runs the server until SIGTERM."""

import contextlib
import ctypes
import logging
import resource
import signal
import socket
import sys
from types import FrameType

import uvicorn
from sse_starlette.sse import AppStatus

from chordal.local import local_processes, team_names
from chordal.server import app
from chordal.server.revocations import Revocations
from chordal.service.access import tokens
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster.settings import Settings
from chordal_schemas.errors import OldFormatError, SetupError

log = logging.getLogger("chordal")
GRACE_SECONDS = 3
M_ARENA_MAX = -8
POLL_SECONDS = 5
"""Changes are announced, and a thousand streams that each looked every second would be costly."""


async def run(settings: Settings, address: str, port: int, login: str | None) -> None:
    """With no Redis set, it also keeps the local cluster running.

    With a `login`, it prints a link that signs that person in.
    """
    team = team_names.load(settings)
    _allow_many_streams()
    _share_one_heap()
    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(_bound(address, port))
        url = settings.redis or await stack.enter_async_context(
            local_processes.kept_running(team, settings, share=True)
        )
        cluster = ClusterHandle.serving(team, settings, url)
        cluster.poll_seconds = POLL_SECONDS
        stack.push_async_callback(cluster.close, grace=0)
        try:
            await tokens.listed(cluster)  # Fails clearly if Redis is out of reach.
        except OldFormatError:
            await cluster.migrate()
        built = app.build(cluster)
        config = uvicorn.Config(
            built,
            log_config=None,
            access_log=False,  # An address may hold a sign-in code.
            server_header=False,
            timeout_keep_alive=75,  # Longer than most proxies keep an idle connection.
            timeout_graceful_shutdown=GRACE_SECONDS + 2,
            ws="none",
        )
        listener.listen(config.backlog)
        host = f"[{address}]" if ":" in address else address
        origin = f"http://{host}:{listener.getsockname()[1]}"
        log.info('The server of team "%s" is ready, at %s', team.name, origin)
        if login:
            link = f"{origin}/sign-in?code={await tokens.sign_in_code(cluster, login)}"
            print(f"This link signs you in, once: {link}", file=sys.stderr, flush=True)
        await _Server(config, built.state.revocations).serve([listener])


class _Server(uvicorn.Server):
    """uvicorn does not document the methods that this overrides, so a test pins them."""

    def __init__(self, config: uvicorn.Config, revocations: Revocations) -> None:
        super().__init__(config)
        self._revocations = revocations
        # The library would end each stream as if it were whole.
        AppStatus.enable_automatic_graceful_drain = False

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._revocations.end_all(after=GRACE_SECONDS)
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """uvicorn's own would raise the signal again, before the local cluster has stopped."""
        self.force_exit |= self.should_exit and sig == signal.SIGINT
        self.should_exit = True


def _allow_many_streams() -> None:
    """Each holds a socket, and the usual limit on open files is 1,024."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _share_one_heap() -> None:
    """glibc would give each thread its own, where what one body has freed is no use to the next."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def _bound(address: str, port: int) -> socket.socket:
    # With no protocol given, asyncio leaves Nagle's delay on, which costs each reply 40 ms.
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((address, port))
    except OSError as error:
        listener.close()
        raise SetupError(
            f"Cannot listen on {address}, port {port}: {error.strerror}. See --address and --port."
        ) from None
    return listener

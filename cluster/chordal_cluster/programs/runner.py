"""Runs a program to its end, or ends it with all its children."""

import asyncio
import contextlib
import itertools
import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from chordal_cluster import event_loops, machine_health, secrets
from chordal_cluster.programs import process_trees
from chordal_schemas import size_limits
from chordal_schemas.errors import KnownFailure
from chordal_schemas.text import excerpt

_numbers = itertools.count()


@dataclass(frozen=True)
class ProgramResult:
    status: int
    stdout: str
    stderr: str

    @property
    def how(self) -> str:
        if self.status >= 0:
            return f"exited with status {self.status}"
        return f"was killed by signal {-self.status} ({signal.strsignal(-self.status)})"

    def failure(self, name: str) -> str:
        said = excerpt(secrets.hide(self.stderr.strip() or self.stdout.strip()), 4000)
        return f"{name} {self.how}" + (f": {said}" if said else ".")


class Host(Protocol):
    """The process that runs a program, and whose death must end it."""

    id: str
    scratch: Path

    def guarding(self, program: int) -> contextlib.AbstractContextManager[None]: ...


async def run(
    host: Host,
    command: Sequence[str],
    folder: Path | None,
    stdin: bytes = b"",
    environment: Mapping[str, str] = os.environ,
    merge_stderr: bool = False,
    most_bytes: int = size_limits.OUTPUT_BYTES,
    sockets: Sequence[socket.socket] = (),
) -> ProgramResult:
    tag = f"{host.id}/{next(_numbers)}/"
    # Files rather than pipes: a child left in the background cannot hold one open.
    with contextlib.ExitStack() as stack:
        files = (stack.enter_context(tempfile.TemporaryFile(dir=host.scratch)) for _ in range(3))
        given, stdout, stderr = files
        given.write(stdin)
        given.seek(0)
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=given,
                stdout=stdout,
                stderr=stdout if merge_stderr else stderr,
                env={**environment, process_trees.TAG: tag},
                start_new_session=True,
                pass_fds=[each.fileno() for each in sockets],
            )
        except (OSError, ValueError) as error:
            if machine_health.fault_in(error):
                raise
            reason = getattr(error, "strerror", None) or error
            raise KnownFailure(f'The program "{command[0]}" cannot be started: {reason}.') from None
        with host.guarding(process.pid):
            try:
                await _watch(process, [stdout, stderr], most_bytes)
                process_trees.end_groups([process.pid])
            except BaseException:
                await asyncio.shield(event_loops.in_thread(process_trees.end, [process.pid], tag))
                raise
        said = _text(stdout, most_bytes), _text(stderr, most_bytes)
        return ProgramResult(process.returncode, *said)


async def _watch(process: subprocess.Popen[bytes], outputs: list[IO[bytes]], most: int) -> None:
    ended = asyncio.ensure_future(event_loops.in_thread(process.wait))
    while not ended.done():
        await asyncio.wait([ended], timeout=0.1)
        if any(os.fstat(file.fileno()).st_size > most for file in outputs):
            raise size_limits.too_large("The output", most)


def _text(file: IO[bytes], most: int) -> str:
    file.seek(0)
    return file.read(most).decode("utf-8-sig", errors="replace")

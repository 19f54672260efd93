"""Runs a team's function here or, if it might harm other work, in a process of its own."""

import asyncio
import contextlib
import copy
import json
import logging
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from chordal_cluster import event_loops, machine_health
from chordal_cluster.programs import runner
from chordal_cluster.runtime.isolation import calls
from chordal_cluster.runtime.isolation.calls import CutOff
from chordal_cluster.team import team_code
from chordal_schemas import size_limits
from chordal_schemas.errors import CodeFailed, InputError, KnownFailure

log = logging.getLogger("chordal")
LONGEST_START = 120
MOST_BYTES = size_limits.ANSWER_BYTES + size_limits.MB


class ProcessDied(CodeFailed):
    """Nobody knows how far the code got."""


class CrashesAlone(ProcessDied):
    """It was isolated because of crashes, and has crashed alone. Another try would not help."""


class TeamFunction:
    """`shape` turns what the function returns into JSON data, or raises `InputError`."""

    def __init__(self, folder: Path, reference: str, shape: Callable[[Any], Any]) -> None:
        self.folder = folder
        self.reference = reference
        self.function = team_code.load(folder, reference)
        self._shape = shape

    def shaped_by(self, shape: Callable[[Any], Any]) -> "TeamFunction":
        other = copy.copy(self)
        other._shape = shape
        return other

    async def call(
        self,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        *,
        isolate: bool = False,
        as_json: bool = False,
    ) -> Any:
        """With `as_json`, arguments that cannot be pickled reach another process as JSON."""
        kwargs = kwargs or {}
        while not (isolate or calls.caller.get().isolate):
            try:
                result = await calls.call(self.folder, self.function, *args, **kwargs)
            except CutOff as cut:
                if cut.started:
                    raise
            else:
                if result is None or type(result) in (str, int, float, bool):
                    return self._shape(result)
                # Team code may run as it is read: a generator's body, or a model's serializer.
                shaped = await calls.call(self.folder, self._shaped, result)
                if isinstance(shaped, InputError):
                    raise shaped
                return shaped
        return await self._isolated(args, kwargs, as_json)

    def _shaped(self, result: Any) -> Any:
        try:
            return self._shape(result)
        except InputError as error:
            return error

    def _pickled(self, given: list[Any], as_json: bool) -> tuple[bool, bytes]:
        """With whether it is JSON, which is second best: a type may not read back what it wrote."""
        from pydantic_core import to_jsonable_python

        try:
            return False, pickle.dumps([self._shape, *given])
        except Exception:
            if not as_json:
                raise
        given = to_jsonable_python(given, by_alias=False, round_trip=True)
        return True, pickle.dumps([self._shape, *given])

    async def _isolated(self, args: Sequence[Any], kwargs: Mapping[str, Any], as_json: bool) -> Any:
        caller = calls.caller.get()
        try:
            # Twice, since the arguments' classes can be found only once the code is loaded.
            call = self.folder, self.reference, *self._pickled([args, kwargs], as_json)
        except Exception as error:
            raise KnownFailure(f"The arguments cannot be sent to a process: {error}") from None
        try:
            ended = await _run(pickle.dumps(call), caller)
        except asyncio.CancelledError:
            if caller.isolate and caller.stopwatch.left <= 0:
                caller.blame()
            raise
        if ended.stderr.strip():
            log.info("%s printed:\n%s", self.reference, ended.stderr.rstrip())
        if not ended.stdout.endswith("\n"):
            for code, status in machine_health.EXIT_STATUSES.items():
                if ended.status == status:
                    raise OSError(code, os.strerror(code))
            if not caller.isolate:
                raise ProcessDied(ended.failure(f"The process of {self.reference} crashed: it"))
            caller.blame()
            raise CrashesAlone(
                f"{self.reference} crashes the process that runs it. It was run alone, "
                f"and that process {ended.how}."
            )
        outcome = json.loads(ended.stdout)
        if "error" in outcome:
            raise (KnownFailure if outcome["known"] else CodeFailed)(outcome["error"])
        if caller.isolate:
            event_loops.chordal.start(caller.node.processes.clear_suspicion(caller.code))
        return outcome["output"]


async def _run(pickled: bytes, caller: calls.Caller) -> runner.ProgramResult:
    """The time that the process takes to start is not the code's own."""
    with tempfile.NamedTemporaryFile(dir=caller.node.scratch) as ready:

        async def starting() -> None:
            with caller.stopwatch.stopped(), contextlib.suppress(TimeoutError):
                async with asyncio.timeout(LONGEST_START):
                    while not ready.read():
                        await asyncio.sleep(0.05)

        start = asyncio.create_task(starting())
        sockets, caller.sockets = caller.sockets, []
        try:
            command = [sys.executable, "-P", "-m", f"{__package__}.child_process", ready.name]
            return await runner.run(
                caller.node, command, None, pickled, most_bytes=MOST_BYTES, sockets=sockets
            )
        finally:
            for each in sockets:
                each.close()
            start.cancel()

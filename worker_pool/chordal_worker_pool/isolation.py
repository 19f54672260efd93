"""Calls a function or tool in a process of its own, which can be ended and can crash alone."""

import json
import logging
import sys
from typing import Any

from chordal_cluster import running
from chordal_cluster.calls import CodeFailed
from chordal_worker_pool.worker import Attempt, SubtaskFailed

log = logging.getLogger("chordal")


class ProcessDied(CodeFailed):
    """Nobody knows how far the code got."""


async def call(attempt: Attempt, reference: str, given: dict[str, Any]) -> Any:
    """`given` holds either an `assignment` or a tool's `arguments`."""
    order = {"folder": str(attempt.worker.team.folder), "reference": reference, **given}
    command = [sys.executable, "-P", "-m", "chordal_worker_pool.isolated"]
    ended = await running.run(attempt.worker.node, command, None, json.dumps(order).encode())
    if ended.stderr.strip():
        log.info("%s printed:\n%s", reference, ended.stderr.rstrip())
    if not ended.stdout.endswith("\n"):
        if attempt.lease.isolate:
            raise SubtaskFailed(
                f"{reference} crashes the process that runs it. After its worker had crashed "
                f"twice it was run alone, and that process {ended.how}."
            )
        raise ProcessDied(ended.failure(f"The process of {reference} crashed: it"))
    outcome = json.loads(ended.stdout)
    if "error" in outcome:
        raise CodeFailed(outcome["error"])
    return outcome["output"]

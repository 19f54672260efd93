"""Stops taking work while this machine has a fault, such as a full disk, and hands work back."""

import asyncio
import contextlib
import errno
import logging

from chordal_cluster import machine_health
from chordal_cluster.queue import kombu_patches
from chordal_cluster.runtime.node import Node
from chordal_cluster.store.claims import Claim
from chordal_schemas.errors import ChordalError, CodeFailed

log = logging.getLogger("chordal")
UNFIT_SECONDS = 10


async def check(node: Node) -> None:
    was, node.sick = node.sick, machine_health.probe(node.scratch)
    (kombu_patches.paused.set if node.sick else kombu_patches.paused.clear)()
    if node.sick != was:
        log.warning(f"Taking no work: {node.sick}." if node.sick else "Taking work again.")
    if node.sick or was:
        await node.processes.report_health(node.id, node.sick)


async def hand_back_if_at_fault(node: Node, claim: Claim, error: Exception | None = None) -> None:
    """Call before failing work. Hands it back instead, if this machine is to blame."""
    await check(node)
    if node.sick:
        if isinstance(error, CodeFailed) and node.sick == machine_health.FAULTS[errno.EMFILE]:
            # It may be this code that leaks them, which must not go on to the next process.
            await node.processes.isolate([claim.work.code], proven=False)
        await claim.lease.stop_if_asked()
    # The machine may lack room for this job alone, and so go on with others.
    if not isinstance(error, CodeFailed) and (fault := machine_health.fault_in(error)):
        text = f"It waits for another process, or for {node.id} to recover: {fault}."
        log.warning("%s", text)
        await claim.lease.defer(text, UNFIT_SECONDS)


async def watch(node: Node) -> None:
    while True:
        with contextlib.suppress(ChordalError):
            await check(node)
        await asyncio.sleep(1)

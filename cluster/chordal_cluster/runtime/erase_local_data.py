"""Drops this machine's copies of a deleted job's files, and of an erased index or sandbox setup."""

import asyncio
import contextlib
import fcntl
import math
import os
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from chordal_cluster import event_loops, folders
from chordal_cluster.programs import server_monitor
from chordal_cluster.store.erasure import Erasure
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.workspace.blob_cache import KEPT_JOBS, BlobCache
from chordal_schemas.errors import ChordalError

SCRATCH = "chordal-process-"


def new_scratch() -> Path:
    """A process's temporary folder. Removes those of processes that died with their heartbeats."""
    # A folder is locked before it has `blobs`, and for as long as its process lives.
    for each in Path(tempfile.gettempdir()).glob(f"{SCRATCH}*"):
        with contextlib.suppress(OSError):
            descriptor = os.open(each, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                is_ours = os.fstat(descriptor).st_uid == os.getuid()
                if is_ours and (each / "blobs").exists() and server_monitor.try_lock(descriptor):
                    folders.remove(each)
            finally:
                os.close(descriptor)
    scratch = Path(tempfile.mkdtemp(prefix=SCRATCH)).resolve()
    fcntl.flock(os.open(scratch, os.O_RDONLY), fcntl.LOCK_EX)
    return scratch


async def watch(connection: Connection, blob_cache: BlobCache) -> None:
    erasure, since, created = Erasure(connection), 0, dict[str, str]()
    while True:
        with contextlib.suppress(ChordalError, OSError):
            if jobs := blob_cache.jobs:
                before, created = created, await erasure.created(jobs)
                # A job that was made again under its id may have other files.
                kept = {job for job, at in created.items() if before.get(job, at) == at}
                deleted = set(jobs) - kept
                if deleted or len(jobs) > KEPT_JOBS or blob_cache.is_full:
                    blob_cache.trim(deleted)
            erased, now = await erasure.announced(since)
            if erased:
                await event_loops.in_thread(drop_folders, erased)
            since = now
        await asyncio.sleep(1)


def drop_folders(erased: Mapping[str, float]) -> None:
    """`erased` has the seconds since each scope, or each `scope/kind`, was erased.

    What was made since then stays.
    """
    for kind in ("knowledge", "setups"):
        for each in (folders.home() / kind).glob("*/"):
            scope_id = each.name.partition("-")[0]
            ago = min(erased.get(scope_id, math.inf), erased.get(f"{scope_id}/{kind}", math.inf))
            with contextlib.suppress(FileNotFoundError):
                if each.is_dir() and each.stat().st_mtime < time.time() - ago + 1:
                    _drop(kind, each)


def _drop(kind: str, each: Path) -> None:
    if kind == "knowledge":
        from chordal_cluster.search import replica  # It loads the search libraries.

        replica.discard(each)
    else:
        folders.remove(each)

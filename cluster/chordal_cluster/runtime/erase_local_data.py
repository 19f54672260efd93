"""Drops this machine's copies of an erased scope's files, index and sandbox setups."""

import asyncio
import contextlib
import functools
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from chordal_cluster import event_loops, folders
from chordal_cluster.store.erasure import Erasure
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_schemas.errors import ChordalError


async def watch(connection: Connection, blob_cache: BlobCache) -> None:
    erasure, since, in_use = Erasure(connection), 0, set[str]()
    while True:
        with contextlib.suppress(ChordalError, OSError):
            erased, now = await erasure.announced(since)
            in_use = {each for each in {*in_use, *erased} if not blob_cache.forget(each)}
            if erased:
                await event_loops.in_thread(functools.partial(drop_folders, erased))
            since = now
        await asyncio.sleep(1)


def drop_folders(erased: Mapping[str, float]) -> None:
    """`erased` has the seconds since each scope was erased. What was made since then stays."""
    for kind in ("knowledge", "setups"):
        for each in (folders.home() / kind).glob("*/"):
            scope_id, named, _ = each.name.partition("-")
            # Format 1's folders are named for no scope, so any may hold this one's data.
            if not each.is_dir() or (named and scope_id not in erased):
                continue
            with contextlib.suppress(FileNotFoundError):
                if not named or each.stat().st_mtime < time.time() - erased[scope_id] + 1:
                    _drop(kind, each)


def _drop(kind: str, each: Path) -> None:
    if kind == "knowledge":
        from chordal_cluster.search import replica  # It loads the search libraries.

        replica.discard(each)
    else:
        shutil.rmtree(each, ignore_errors=True)

"""Writes a job's table to a file of this machine."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from chordal.service.cluster_handle import ClusterHandle
from chordal.service.jobs import tables
from chordal_cluster.objects import blob_id
from chordal_cluster.store.blobs import Blobs
from chordal_cluster.tables import export
from chordal_cluster.workspace import tree
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError


def kind_of(path: Path) -> str:
    """Also raises if the file has nowhere to go, so that this is known before a job is paid for."""
    if (kind := path.suffix.lower().removeprefix(".")) not in export.WRITERS:
        raise InputError(f"The name {path} should end in .csv, .jsonl or .xlsx.")
    if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"Cannot write {path}: it needs a folder that exists and is writable.")
    return kind


async def save(
    cluster: ClusterHandle, job: str, group: str | None, sql: str | None, path: Path
) -> None:
    kind = kind_of(path)
    if await _is_given_to(cluster, job, path):
        raise InputError(f"{path} is a file that the job was given. Choose another name.")
    with written_whole(path) as file:
        await tables.write(cluster, job, group, sql, kind, file)


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """A file that is there stays as it is unless the block ends well."""
    try:
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
            with (draft := Path(folder, path.name)).open("wb") as file:
                yield file
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


async def _is_given_to(cluster: ClusterHandle, job: str, path: Path) -> bool:
    if not (path.is_file() and 0 < path.stat().st_size <= size_limits.WORKSPACE_FILE_BYTES):
        return False
    stored = await cluster.load(job, subtasks=False, outputs=False)
    listings = [each] if (each := stored.job_settings.origin) else []
    blob = blob_id(await asyncio.to_thread(path.read_bytes))
    async for found in Blobs(await cluster.connection(), stored.root.team).read(listings):
        return any(file.blob == blob for file in tree.decode(found[listings[0]]).values())
    return False

"""Copies Redis as it is at one moment, and the objects that it then needs."""

import gzip
import os
from collections.abc import AsyncIterator, Mapping

from chordal.files.backups.layout import INDEX, OBJECTS, REDIS, UNFINISHED, Index, place_of
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster import event_loops, folders
from chordal_cluster.objects import blob_id
from chordal_cluster.objects.backend import folder_of
from chordal_cluster.objects.object_store import ObjectStore
from chordal_cluster.store.backups import Snapshot
from chordal_cluster.store.redis.scripts import FORMAT
from chordal_cluster.store.rows import moment
from chordal_schemas.errors import InputError
from chordal_schemas.operations import BackedUp
from chordal_schemas.size_limits import MB

PART_BYTES = 4 * MB


async def backup(cluster: ClusterHandle, destination: str | os.PathLike[str]) -> BackedUp:
    place, connection = place_of(destination), await cluster.connection()
    files: dict[str, str] = {}
    sizes: list[int] = []
    missing: list[str] = []

    async def put(contents: Mapping[str, bytes]) -> None:
        await place.put(contents)
        files.update(
            await event_loops.in_thread(lambda: {n: blob_id(c) for n, c in contents.items()})
        )
        sizes.extend(map(len, contents.values()))

    if (store := await connection.store.find()) and f"{place.url}/".startswith(f"{store.folder}/"):
        raise InputError(f"{place.url} is within the cluster's own store. Name another place.")
    await _check_unused(place)
    async with Snapshot(connection).taken() as snapshot:
        await _prepare(place)
        async for part in _joined(snapshot.rows()):
            await put(
                {f"{REDIS}{len(files) + 1}": await event_loops.in_thread(gzip.compress, part, 3)}
            )
        if store := await connection.store.find():
            async for batch in store.read(await snapshot.objects(store)):
                missing += [path for path, content in batch.items() if content is None]
                await put({OBJECTS + path: c for path, c in batch.items() if c is not None})
    folder = store.folder if store else None
    index = Index(
        format=FORMAT, taken_at=snapshot.taken_at, store=folder, files=files, missing=missing
    )
    await place.put({INDEX: index.sealed().model_dump_json().encode()})
    await place.delete([UNFINISHED])
    counts = {"jobs": snapshot.jobs, "objects": len(index.under(OBJECTS)), "bytes": sum(sizes)}
    return BackedUp(url=place.url, taken_at=moment(snapshot.taken_at), missing=missing, **counts)


async def _check_unused(place: ObjectStore) -> None:
    """A backup never replaces another, which may be the last good one."""
    if (folder := folder_of(place.url)) and not folder.is_dir():
        if folder.exists():
            raise InputError(f"{folder} is a file. Name a new folder.")
    elif await place.get(INDEX) is not None:
        raise InputError(f"{place.url} holds a backup already. Name a new folder for each.")
    elif await place.get(UNFINISHED) is None and await place.first_names(1):
        raise InputError(f"{place.url} is not empty. Name a new folder.")


async def _prepare(place: ObjectStore) -> None:
    """It removes what a backup that was cut off has left there."""
    if folder := folder_of(place.url):
        folders.new_private(folder)
    await _check_unused(place)  # It may have waited for another.
    await place.put({UNFINISHED: b"This backup is not whole. Take it again.\n"})
    for own in (REDIS, OBJECTS):
        while left := await place.first_names(1000, own):
            await place.delete(left)


async def _joined(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    part = bytearray()
    async for piece in pieces:
        part += piece
        if len(part) >= PART_BYTES:
            yield bytes(part)
            part.clear()
    if part:
        yield bytes(part)

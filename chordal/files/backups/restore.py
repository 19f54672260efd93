"""Brings a backup into an empty Redis, and its objects into that cluster's store."""

import contextlib
import gzip
import os
from collections.abc import AsyncIterator

from pydantic import ValidationError

from chordal.files.backups.layout import INDEX, OBJECTS, REDIS, UNFINISHED, Index, place_of
from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster import event_loops
from chordal_cluster.objects import blob_id
from chordal_cluster.objects.backend import folder_of
from chordal_cluster.objects.object_store import ObjectStore
from chordal_cluster.store.redis.scripts import FORMAT
from chordal_cluster.store.restores import Restore
from chordal_cluster.store.rows import moment
from chordal_schemas.errors import ChordalError, FormatError, InputError
from chordal_schemas.operations import Restored
from chordal_schemas.text import counted, listed

UNKNOWN = (
    "What happened after that cannot be known. Verdicts given since then are lost, so those "
    "requests are open again. Scopes erased, jobs deleted and tokens revoked since then are back: "
    "erase, delete and revoke them again. Jobs, spending, events, messages, cancellations and "
    "changes to budgets since then are missing. Send such events again before you resume a job. "
    "Notices sent since then may be sent again, under new ids."
)


async def restore(cluster: ClusterHandle, source: str | os.PathLike[str], by: str) -> Restored:
    place = place_of(source)
    index, connection = await _index(place), await cluster.connection()
    objects, taken = index.under(OBJECTS), moment(index.taken_at)
    if objects and not connection.store.url:
        raise InputError("This backup is of a cluster with a store. Set CHORDAL_STORE_URL first.")
    await connection.check_persistence()
    when = f"The backup was taken at {taken:%Y-%m-%d %H:%M:%S} UTC."
    async with Restore(connection).begun() as restoring:
        await connection.store.join()
        store, copied = await connection.store.find(), list[str]()
        try:
            async for batch in _verified(place, index, objects):
                contents = {name.removeprefix(OBJECTS): each for name, each in batch.items()}
                copied += contents
                await (await connection.store.require()).put(contents)
            for part in index.under(REDIS):
                [batch] = [each async for each in _verified(place, index, [part])]
                await restoring.write(await event_loops.in_thread(gzip.decompress, batch[part]))
        except ChordalError:
            with contextlib.suppress(ChordalError):
                if store and await restoring.is_current():
                    await store.delete(copied)
            raise
        paused = await restoring.finish(index.taken_at, by, when)
    warnings = [f"{when} {UNKNOWN}"]
    if index.missing:
        lost = f"{counted(len(index.missing), 'object')}: {listed(index.missing, 3)}"
        warnings.append(f"Some jobs are damaged. Before the backup, the store had lost {lost}.")
    if index.store and index.store != (store and store.folder):
        is_moved = (folder := folder_of(index.store)) and not folder.exists()
        where = "wherever it now is" if is_moved else index.store
        warnings.append(
            f"The old cluster's folder of the store, {where}, is not used, and `erase` does not "
            "reach it. Delete it once that cluster is gone for good."
        )
    return Restored(taken_at=taken, paused=[job.id for job in paused], warnings=warnings)


async def _index(place: ObjectStore) -> Index:
    is_there = (folder := folder_of(place.url)) is None or folder.is_dir()
    if not is_there or (text := await place.get(INDEX)) is None:
        if is_there and await place.get(UNFINISHED) is not None:
            raise InputError(f"The backup at {place.url} was cut off, and is not whole.")
        raise InputError(f"There is no backup at {place.url}: name the folder that has {INDEX}.")
    try:
        index = Index.model_validate_json(text)
    except ValidationError:
        index = None
    if index and index.format > FORMAT:
        raise FormatError(
            "This backup is of a newer Chordal. Upgrade Chordal. Nothing was changed."
        )
    if index is None or index != index.sealed():
        raise InputError(f"The backup at {place.url} is damaged: {INDEX} is altered.")
    return index


async def _verified(
    place: ObjectStore, index: Index, names: list[str]
) -> AsyncIterator[dict[str, bytes]]:
    async for batch in place.read(names):
        for name, content in batch.items():
            if (
                content is None
                or await event_loops.in_thread(blob_id, content) != index.files[name]
            ):
                how = "missing" if content is None else "altered"
                text = f"The backup at {place.url} is damaged: {name} is {how}."
                raise InputError(f"{text} Nothing was restored.")
        yield {name: content or b"" for name, content in batch.items()}

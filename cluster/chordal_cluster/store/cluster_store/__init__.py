"""Finds the cluster's object store, refuses any other, and loads archived jobs back from it."""

import asyncio
import contextlib
import gzip
import zlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from chordal_cluster import event_loops, folders
from chordal_cluster.objects.backend import folder_of
from chordal_cluster.objects.object_store import AT_ONCE, MARKER, ObjectStore
from chordal_cluster.store import ids
from chordal_schemas.errors import (
    LostObjectError,
    OtherStoreError,
    Remedy,
    SetupError,
    StoreUnavailableError,
)

RunRaw = Callable[..., Awaitable[tuple[Any, list[bytes | None]]]]
MARKER_TEXT = b"A Chordal cluster keeps its files and its ended jobs in this folder.\n"


def path_of(team: str, name: str) -> str:
    """Of an object, in the cluster's folder of the store."""
    return f"{team}/{name[:2]}/{name}"


async def unzipped(content: bytes | None) -> bytes | None:
    """Null if it is not there, or is not as it was written."""
    with contextlib.suppress(OSError, EOFError, zlib.error):
        return await event_loops.in_thread(gzip.decompress, content) if content else None
    return None


class ClusterStore:
    def __init__(self, run_raw: RunRaw, url: str | None) -> None:
        """With no `url` of its own, a process uses the one that the cluster has recorded."""
        self.url, self._run_raw = url, run_raw
        self._found: dict[tuple[str, str], ObjectStore] = {}
        self._has_joined = False
        self._finding = asyncio.Lock()
        self._loads: dict[tuple[str, ...], asyncio.Task[None]] = {}
        self._loading = asyncio.Semaphore(AT_ONCE)

    async def _run(self, script: str, **arguments: Any) -> Any:
        return (await self._run_raw(script, (), **arguments))[0]

    async def find(self) -> ObjectStore | None:
        """Null while the cluster has none. Raises if this process was given another."""
        # Asked each time, since a restore gives a running server's cluster another id.
        known = await self._run("cluster_store/read")
        if "id" not in known and self._has_joined and self.url:
            await self._create(self.url)
            known = await self._run("cluster_store/read")
        if "id" not in known:
            return None
        async with self._finding:
            if (name := (known["id"], self.url or known["url"])) not in self._found:
                self._found = {name: await self._checked(known["id"], known["url"])}
            return self._found[name]

    async def _checked(self, cluster: str, recorded: str) -> ObjectStore:
        store = ObjectStore(self.url or recorded, cluster)
        try:
            if store.url != recorded:  # It may be the same store by another path, or a copy.
                await store.check()
        except StoreUnavailableError as error:
            why = "" if isinstance(error, OtherStoreError) else f" {error}"
            text = f"This cluster's store is {recorded}, but CHORDAL_STORE_URL gives {store.url}."
            raise OtherStoreError(f"{text}{why} Use the same store everywhere.") from None
        return store

    async def require(self) -> ObjectStore:
        if (store := await self.find()) is None:
            raise SetupError("Redis has lost the name of this cluster's store. Restore a backup.")
        return store

    async def for_upload(self) -> ObjectStore | None:
        """A client gives its store only to a cluster that nothing runs on."""
        if (store := await self.find()) or not self.url:
            return store
        if not (await self._run("cluster_store/read"))["is_running"]:
            await self._create(self.url)
        if store := await self.find():
            return store
        raise OtherStoreError(
            f"This cluster has no store, but CHORDAL_STORE_URL gives {self.url}. Give it to the "
            "supervisors and workers first, or unset it."
        )

    async def join(self) -> None:
        """For a process that does work. It may start while the cluster's store is away."""
        self._has_joined = True
        if (store := await self.find()) is None:
            return
        if self.url is None:
            text = f"This cluster's store is {store.url}, but this process has none."
            raise OtherStoreError(f"{text} Set CHORDAL_STORE_URL.")
        try:
            await store.check()
            await self._run("cluster_store/register", id=store.cluster, url=self.url)
        except OtherStoreError:
            raise
        except StoreUnavailableError:
            return

    async def _create(self, url: str) -> None:
        """Each cluster has a folder of its own, so that none deletes what another needs."""
        if (folder := folder_of(url)) and not folder.exists():
            folders.new_private(folder)
        whole, marker = ObjectStore(url), f"{(cluster := ids.fresh())}/{MARKER}"
        await whole.put({marker: MARKER_TEXT})
        if await self._run("cluster_store/register", id=cluster, url=url) != cluster:
            await whole.delete([marker])
            if folder:
                folders.remove(folder / cluster)

    async def load(self, jobs: Sequence[Mapping[str, str]], patience: float | None) -> None:
        """Each has a `team`, an `id` and the name of its `copy`."""
        names = {(each["team"], each["id"], each["copy"]) for each in jobs}
        for name in names - self._loads.keys():
            self._loads[name] = task = asyncio.create_task(self._load(*name, patience))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.gather(*(asyncio.shield(self._loads[name]) for name in names))

    async def _load(self, team: str, job: str, copy: str, patience: float | None) -> None:
        named = {"team": team, "job": job, "copy": copy, "patience": patience}
        try:
            store, part = await self.require(), 1
            while part:
                async with self._loading:
                    rows = await unzipped(await store.get(path_of(team, f"{job}.{copy}.{part}")))
                raw, asked = [rows] if rows else [], part
                part, _ = await self._run_raw("cluster_store/load", raw, part=part, **named)
                if not rows and part == asked:
                    text = f"Job {job} is damaged: its copy in the store is missing or altered."
                    raise LostObjectError(text, Remedy("delete", job))
        finally:
            del self._loads[team, job, copy]

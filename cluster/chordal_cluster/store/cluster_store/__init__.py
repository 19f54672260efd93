"""Finds the cluster's object store, refuses any other, and loads archived jobs back from it."""

import asyncio
import contextlib
import gzip
import zlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from chordal_cluster import event_loops, folders
from chordal_cluster.objects.backend import folder_of, is_same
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


def local_url() -> str:
    """The local cluster's store, unless it is given another."""
    return (folders.home() / "store").as_uri()


def path_of(team: str, name: str) -> str:
    """Of an object, in the cluster's folder of the store."""
    return f"{team}/{name[:2]}/{name}"


async def unzipped(content: bytes | None) -> bytes | None:
    """Null if it is not there, or is not as it was written."""
    with contextlib.suppress(OSError, EOFError, zlib.error):
        return await event_loops.in_thread(gzip.decompress, content) if content else None
    return None


@dataclass(frozen=True)
class Recorded:
    is_running: bool
    has_had_jobs: bool
    id: str | None = None
    url: str = ""


class ClusterStore:
    def __init__(self, run_raw: RunRaw, url: str | None) -> None:
        """With no `url` of its own, a process uses the one that the cluster has recorded."""
        self.url, self._run_raw = url, run_raw
        self._is_local = url is not None and url == local_url()
        self._found: dict[tuple[str, str], ObjectStore] = {}
        self._has_joined = False
        self._loads: dict[tuple[str, ...], asyncio.Task[None]] = {}
        self._loading = asyncio.Semaphore(AT_ONCE)

    async def _run(self, script: str, **arguments: Any) -> Any:
        return (await self._run_raw(script, (), **arguments))[0]

    async def _recorded(self) -> Recorded:
        return Recorded(**await self._run("cluster_store/read"))

    async def find(self) -> ObjectStore | None:
        """Null while the cluster has none. Raises if this process was given another."""
        # Asked each time, since a restore gives a running server's cluster another id.
        known = await self._recorded()
        if self.url and known.id is None and self._has_joined:
            await self._create(self.url)
            return await self.find()
        if known.id is None:
            return None
        if self.url and not is_same(self.url, known.url):
            await self._take_over(known, self.url, may=False)
        if (name := (known.id, url := self.url or known.url)) not in self._found:
            self._found = {name: ObjectStore(url, known.id, self._advice)}
        return self._found[name]

    @property
    def _advice(self) -> str:
        if self._is_local:
            return "Put it back. To start afresh without any job, move CHORDAL_HOME away."
        return "Check CHORDAL_STORE_URL, and that this machine sees what the others do."

    async def _take_over(self, known: Recorded, url: str, may: bool) -> None:
        """A copy of the store takes its place only while nothing writes to the old one."""
        why = ""
        try:
            await ObjectStore(url, known.id, self._advice).check()
            if self._is_local or (may and not known.is_running):
                await self._run("cluster_store/register", id=known.id, url=url)
                return
            why = " To change it, stop every supervisor and worker, and start one with the new URL."
        except StoreUnavailableError as error:
            why = "" if isinstance(error, OtherStoreError) else f" {error}"
        if self._is_local:
            text = f"The local cluster's store was {known.url}, and is not at {url}."
            raise OtherStoreError(f"{text} Set CHORDAL_STORE_URL to where it is, or move it there.")
        text = f"This cluster's store is {known.url}, but CHORDAL_STORE_URL gives {url}."
        raise OtherStoreError(text + why)

    async def require(self) -> ObjectStore:
        if (store := await self.find()) is None:
            raise SetupError("Redis has lost the name of this cluster's store. Restore a backup.")
        return store

    async def for_upload(self) -> ObjectStore | None:
        """A client gives its store only to a cluster that has never been used."""
        if (store := await self.find()) or not self.url:
            return store
        known = await self._recorded()
        if self._is_local or not (known.is_running or known.has_had_jobs):
            await self._create(self.url)
        elif known.is_running and known.id is None:
            raise self.not_recorded()
        return await self.find()

    def not_recorded(self) -> OtherStoreError:
        return OtherStoreError(
            f"This cluster has no store, but CHORDAL_STORE_URL gives {self.url}. Start the "
            "supervisors and workers with it first, or unset it."
        )

    async def join(self) -> None:
        """For a process that does work. It may start while the cluster's store is away."""
        self._has_joined = True
        if (known := await self._recorded()).id and self.url is None:
            text = f"This cluster's store is {known.url}, but this process has none."
            raise OtherStoreError(f"{text} Set CHORDAL_STORE_URL.")
        if known.id and self.url and not is_same(self.url, known.url):
            await self._take_over(known, self.url, may=True)
        if store := await self.find():
            try:
                await store.check()
            except StoreUnavailableError as error:
                if isinstance(error, OtherStoreError):
                    raise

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

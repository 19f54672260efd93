"""A process's copy of the blobs that it has needed, in its scratch folder."""

import asyncio
import os
import re
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from chordal_cluster.objects import blob_id
from chordal_cluster.store.blobs import Blobs, keep_blobs
from chordal_cluster.store.lease import Lease
from chordal_cluster.store.redis.connection import Connection
from chordal_cluster.workspace import tree
from chordal_cluster.workspace.tree import Changes, Tree

KEPT_BYTES = 2**30
KEPT_JOBS = 200
"""Redis is asked every second whether each of them is still there."""
BETWEEN_SUBTASKS = 120
"""Seconds for which a job's files stay although they alone are more than `KEPT_BYTES`."""
KEPT_TREES = 8
_needed: ContextVar[set[str] | None] = ContextVar("needed", default=None)


class BlobCache:
    """Holds what running work has used and, as far as there is room, what the latest jobs have."""

    def __init__(self, scratch: Path, has_store: bool = False) -> None:
        self.scratch, self.has_store = scratch, has_store
        self._folder = scratch / "blobs"
        self._folder.mkdir()
        self.sizes: Counter[str] = Counter()
        self._bytes = 0
        self._trees: dict[str, Tree] = {}
        self._derived: dict[str, Tree] = {}
        self._deriving = weakref.WeakValueDictionary[str, threading.Lock]()
        self._searched: dict[tuple[str, re.Pattern[bytes]], bool] = {}
        self._fetching: dict[str, asyncio.Event] = {}
        self._lock = threading.Lock()
        self._running: dict[object, set[str]] = {}
        self._by_job: dict[str, set[str]] = {}
        """Oldest first."""
        self._used_at: dict[str, float] = {}

    @contextmanager
    def in_use(self, job: str) -> Iterator[None]:
        """No blob that is fetched or put in here is dropped before the end."""
        needed = self._running[work := object()] = set()
        token = _needed.set(needed)
        try:
            yield
        finally:
            _needed.reset(token)
            with self._lock:
                del self._running[work]
                if needed:
                    self._by_job[job] = self._by_job.pop(job, set())
                    self._by_job[job] |= needed
                    self._used_at[job] = time.monotonic()
            if self.is_full:
                self.trim()

    @property
    def is_full(self) -> bool:
        return self._bytes > KEPT_BYTES

    @property
    def jobs(self) -> list[str]:
        return list(self._by_job)

    def trim(self, deleted: Collection[str] = ()) -> None:
        """Drop what only `deleted` jobs have used, and what there is no room for."""
        with self._lock:
            kept = set().union(*self._running.values())
            room = KEPT_BYTES - sum(self.sizes[blob] for blob in kept)
            for place, job in enumerate(reversed(self.jobs)):
                size = sum(self.sizes[blob] for blob in self._by_job[job] - kept)
                is_at_work = (
                    size > KEPT_BYTES and time.monotonic() - self._used_at[job] < BETWEEN_SUBTASKS
                )
                if job in deleted or place >= KEPT_JOBS or (size > max(room, 0) and not is_at_work):
                    del self._by_job[job], self._used_at[job]
                else:
                    kept |= self._by_job[job]
                    room -= 0 if is_at_work else size
            for blob in self.sizes.keys() - kept:
                self._searched.clear()
                self._trees.pop(blob, None)
                self._bytes -= self.sizes.pop(blob)
                self.path(blob).unlink(missing_ok=True)
            for key, files in list(self._derived.items()):
                if any(file.blob not in self.sizes for file in files.values()):
                    del self._derived[key]

    def _need(self, blobs: Iterable[str]) -> None:
        if (needed := _needed.get()) is not None:
            with self._lock:
                needed.update(blobs)

    def path(self, blob: str) -> Path:
        return self._folder / blob

    def read(self, blob: str) -> bytes:
        with open(f"{self._folder}/{blob}", "rb", buffering=0) as file:
            return file.readall()

    def holds(self, blob: str, pattern: re.Pattern[bytes]) -> bool:
        if (found := self._searched.get((blob, pattern))) is None:
            found = self._searched[blob, pattern] = bool(pattern.search(self.read(blob)))
        return found

    def put(self, content: bytes) -> str:
        """Any thread may call this."""
        blob = blob_id(content)
        self._need([blob])
        if blob not in self.sizes:
            draft = self._folder / f"draft-{threading.get_ident()}"
            try:
                draft.write_bytes(content)
                os.replace(draft, self.path(blob))
            finally:
                draft.unlink(missing_ok=True)  # On a full disk, a part of it would stay.
            with self._lock:
                self._bytes += len(content) - self.sizes[blob]
                self.sizes[blob] = len(content)
        return blob

    def derived(self, key: str, make: Callable[[], Tree]) -> Tree:
        """Files that `make` puts in here. It runs again only once they have been dropped."""
        with self._lock:
            lock = self._deriving.setdefault(key, threading.Lock())
        with lock:
            self._need(file.blob for file in self._derived.get(key, {}).values())
            if (found := self._derived.get(key)) is None:
                found = self._derived[key] = make()
            return found

    async def fetch(self, blobs: Blobs, wanted: Iterable[str]) -> None:
        wanted = set(wanted)
        self._need(wanted)
        # Work that needs the same blobs shares their fetch. Other work does not wait for it.
        while missing := {blob for blob in wanted if blob not in self.sizes}:
            if not (own := missing - self._fetching.keys()):
                await self._fetching[missing.pop()].wait()
                continue
            self._fetching |= dict.fromkeys(own, done := asyncio.Event())
            try:
                async for batch in blobs.read(list(own)):
                    await asyncio.to_thread(list, map(self.put, batch.values()))
            finally:
                for blob in own:
                    del self._fetching[blob]
                done.set()
            wanted -= own

    def tree(self, blob: str) -> Tree:
        if blob not in self._trees:
            while len(self._trees) >= KEPT_TREES:
                del self._trees[next(iter(self._trees))]
            self._trees[blob] = tree.decode(self.read(blob))
        return self._trees[blob]


class JobBlobs:
    """The blobs of a job's team, read through a cache."""

    def __init__(self, cache: BlobCache, connection: Connection, team: str) -> None:
        self.cache, self._stored = cache, Blobs(connection, team)
        self.read = cache.read

    async def fetch(self, wanted: Iterable[str]) -> None:
        await self.cache.fetch(self._stored, wanted)

    async def tree(self, blob: str | None) -> Tree:
        """Shared between callers, so not to be changed."""
        if blob is None:
            return {}
        await self.fetch([blob])
        return self.cache.tree(blob)

    async def changes(self, wanted: list[str]) -> list[Changes]:
        await self.fetch(wanted)
        return [tree.decode_changes(self.read(blob)) for blob in wanted]

    async def changes_once(self, wanted: list[str]) -> list[Changes]:
        """Without the cache, which costs a file for each."""
        found: dict[str, bytes] = {}
        async for batch in self._stored.read([*set(wanted)]):
            found |= batch
        return [tree.decode_changes(found[blob]) for blob in wanted]

    async def keep(self, lease: Lease, listing: bytes, listed: Iterable[str] = ()) -> str:
        """Makes a listing, and the cached blobs that it names, the job's own. Returns its id."""
        blob = self.cache.put(listing)
        await keep_blobs(lease, {blob, *listed}, self.read)
        return blob

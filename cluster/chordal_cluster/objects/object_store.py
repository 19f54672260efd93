"""A folder or a bucket of objects. It says soon, and in plain words, when it is away."""

import asyncio
import contextlib
import math
import re
import time
import uuid
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Any, TypeVar

from chordal_cluster import event_loops, secrets
from chordal_cluster.objects.backend import Backend, folder_of
from chordal_schemas.errors import OtherStoreError, StoreUnavailableError
from chordal_schemas.text import clip

T = TypeVar("T")
MARKER = "chordal-store"
"""It is in a cluster's own folder of its store. Without it, an empty mount would pass for that."""
AT_ONCE = 16
LARGE_BYTES = 2**21
"""Larger objects are read one after another, which bounds the memory."""
REQUEST_SECONDS = 900
SILENCE_SECONDS = 5
"""A store that cannot give its marker in this time is away."""
CHECKED_SECONDS = 2


class ObjectStore:
    def __init__(self, url: str, cluster: str | None = None, advice: str = "") -> None:
        """With a `cluster`, it is that cluster's folder of the store, and must have the marker.

        `advice` says what to do if it has not.
        """
        self.url, self.cluster, self._advice = url, cluster, advice
        self.folder = f"{url}/{cluster}" if cluster else url
        self._base = f"{cluster}/" if cluster else ""
        self._backends: dict[float, Backend] = {}
        self._checking: asyncio.Task[None] | None = None
        self._checked_at = -math.inf
        self._trouble: StoreUnavailableError | None = None
        self._probe = f"probe-{uuid.uuid4().hex}"
        self._slots = asyncio.Semaphore(4 * AT_ONCE)

    async def put(self, contents: Mapping[str, bytes]) -> None:
        """Returns once they would outlast a power cut."""
        await self._change(Backend.put, [(self._base + n, each) for n, each in contents.items()])

    async def delete(self, names: Sequence[str]) -> None:
        await self._change(Backend.delete, [self._base + name for name in names])

    async def read(self, names: Sequence[str]) -> AsyncIterator[dict[str, bytes | None]]:
        """In order, and a modest batch at a time. One that is not there is null."""

        def get(most_bytes: float) -> Callable[[Backend, str], Any]:
            return lambda backend, name: backend.get(self._base + name, most_bytes)

        for first in range(0, len(names), AT_ONCE):
            page, batch = names[first : first + AT_ONCE], {}
            found = await self._each(get(LARGE_BYTES if len(page) > 1 else math.inf), page)
            for name, content in zip(page, found, strict=True):
                if is_large := isinstance(content, int):
                    [content] = await self._each(get(math.inf), [name])
                if content is None and self.cluster:
                    await self.check()
                batch[name] = content
                if is_large or name == page[-1]:
                    yield batch
                    batch = {}

    async def get(self, name: str) -> bytes | None:
        [batch] = [each async for each in self.read([name])]
        return batch[name]

    async def first_names(self, most: int, folder: str = "") -> list[str]:
        [names] = await self._each(lambda backend, _: backend.first_names(most, folder), [None])
        return list(names)

    async def check(self) -> None:
        """Raises unless it answers now. Callers at one moment share one look."""
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._look())
        await asyncio.shield(self._checking)
        self._raise_trouble()

    async def probe(self) -> None:
        """Raises unless it can also be written to, and deleted from."""
        await self.check()
        await self.put({self._probe: b"probe"})
        await self.delete([self._probe])

    async def _look(self) -> None:
        def read_marker() -> object:
            return self._backend(SILENCE_SECONDS).get(self._base + MARKER)

        trouble: StoreUnavailableError | None = None
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                if await event_loops.in_thread(read_marker) is None and self.cluster:
                    trouble = self._lacks_marker()
        except TimeoutError:
            trouble = self._unavailable(f"it did not answer within {SILENCE_SECONDS} s")
        except Exception as error:  # Some of obstore's errors are Python's own.
            trouble = self._unavailable(self._cause(error))
        self._trouble, self._checked_at = trouble, time.monotonic()

    def _raise_trouble(self) -> None:
        if self._trouble:
            raise type(self._trouble)(self._trouble.message)

    async def _change(self, change: Callable[[Backend, list[T]], None], items: list[T]) -> None:
        """A folder that is not mounted would take any write, so it must have its marker."""

        def require_marker() -> None:
            if self.cluster and (folder := folder_of(self.url)):
                (folder / self.cluster / MARKER).stat()

        def checked(backend: Backend, share: list[T]) -> None:
            require_marker()
            change(backend, share)
            require_marker()

        await self._each(checked, [items[n::AT_ONCE] for n in range(min(AT_ONCE, len(items)))])

    async def _each(self, call: Callable[[Backend, T], Any], items: Sequence[T]) -> list[Any]:
        await self._refuse_if_away()
        results: list[Any] = [None] * len(items)
        left = list(enumerate(items))

        def work() -> None:
            with contextlib.suppress(IndexError):
                while True:
                    place, item = left.pop()
                    results[place] = call(self._backend(REQUEST_SECONDS), item)

        async def in_thread() -> None:
            async with self._slots:
                await event_loops.in_thread(work)

        running = asyncio.gather(*(in_thread() for _ in items[:AT_ONCE]))
        running.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            # A long transfer goes on for as long as the store answers.
            while not (await asyncio.wait([running], timeout=CHECKED_SECONDS))[0]:
                await self.check()
            if error := running.exception():
                await self.check()
                raise self._unavailable(self._cause(error))
            return results
        finally:
            left.clear()
            running.cancel()

    async def _refuse_if_away(self) -> None:
        """While it is away, only one caller at a time waits to see if it is back."""
        if self._checked_at == -math.inf:
            await self.check()
        elif self._trouble:
            is_looking = self._checking and not self._checking.done()
            if not is_looking and time.monotonic() - self._checked_at > CHECKED_SECONDS / 10:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self.check(), CHECKED_SECONDS / 2)
            self._raise_trouble()

    def _backend(self, seconds: float) -> Backend:
        if seconds not in self._backends:
            self._backends[seconds] = Backend(self.url, seconds)
        return self._backends[seconds]

    def _lacks_marker(self) -> StoreUnavailableError:
        if (folder := folder_of(self.url)) and not folder.is_dir():
            return self._unavailable(self._cause(FileNotFoundError()))
        text = f"{self.url} is not this cluster's store: it has no {self._base}{MARKER}."
        return OtherStoreError(f"{text} {self._advice}")

    def _cause(self, error: BaseException) -> str:
        if (folder := folder_of(self.url)) and not folder.is_dir():
            return f"there is no such folder. {self._advice}".strip(". ")
        first, _, detail = str(error).partition("\n\nDebug source:")
        said = re.findall(r"<(?:Code|Message)>(.*?)</", first) or re.findall(
            r'message: "(.*?)"', detail
        )
        return clip(secrets.hide(": ".join(said) or " ".join(first.split())), 300).rstrip(".")

    def _unavailable(self, cause: str) -> StoreUnavailableError:
        return StoreUnavailableError(f"Cannot use the store at {self.url}: {cause}.")

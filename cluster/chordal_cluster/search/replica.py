"""This machine's searchable copy of one index. Its processes share it, and it may be deleted.

A sync writes vectors, then words, then its position. Each change replaces all of a source, so one
that a crash cut short is simply made again.
"""

import asyncio
import contextlib
import fcntl
import functools
import json
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tantivy

from chordal_cluster import event_loops, folders
from chordal_cluster.search import search_index
from chordal_cluster.search.search_index import SearchIndex
from chordal_cluster.store.search import Changes, Head, StoredIndex
from chordal_schemas.errors import SetupError

LAYOUT = 1
"""Raise it when the files, the schema or the terms of a text change."""
SPARE_ROWS = 1000
OPEN_REPLICAS = 32
Fetch = Callable[[str | None, int], Changes | None]
Held = dict[tuple[str | None, str], SearchIndex]
"""The latest index, if any, by its mark and model."""


@dataclass
class _Position:
    model: str
    layout: int = LAYOUT
    mark: str | None = None
    after: int = 0
    last: bool = False
    rows: int = 0
    """Handed out so far. A row is never used twice."""
    dimensions: int = 0
    holds_dropped: bool = False
    """Its files may still have the text of a source that was dropped."""


async def current(stored: StoredIndex, head: Head) -> SearchIndex:
    """An index that holds every change up to `head`."""
    replica = _replica(stored.local_folder)
    if held := replica.held.get((head.mark, head.model)):
        return held
    loop = asyncio.get_running_loop()

    def fetch(mark: str | None, after: int) -> Changes | None:
        return asyncio.run_coroutine_threadsafe(stored.changes(mark, after), loop).result()

    # The thread outlives a caller that gives up, so a first sync need not fit one attempt.
    return await event_loops.in_thread(lambda: replica.sync(head, fetch))


def discard(folder: Path) -> None:
    replica = _replica(folder)
    with contextlib.suppress(OSError, SetupError), replica.locked():
        replica.held = {}
        shutil.rmtree(folder)


class _Replica:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._threads = threading.Lock()
        self.held: Held = {}

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with self._threads:
            folders.private(self._folder.parent)
            with self._folder.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield

    def sync(self, head: Head, fetch: Fetch) -> SearchIndex:
        try:
            with self.locked():
                if (head.mark, head.model) not in self.held:
                    try:
                        self.held = self._follow(self._saved(head), head, fetch)
                    except (OSError, ValueError, TypeError):
                        # Missing, damaged or unfit. Tantivy's errors are all ValueErrors.
                        self.held = self._follow(self._emptied(head.model), head, fetch)
                return next(iter(self.held.values()))
        except (OSError, ValueError) as error:
            raise SetupError(
                f"Cannot keep this machine's copy of the index in {self._folder}: {error}. "
                "Free some disk, or set CHORDAL_HOME to a folder you can write."
            ) from error

    def _saved(self, head: Head) -> _Position:
        position = _Position(**json.loads((self._folder / "position.json").read_text()))
        wasteful = position.rows > 2 * head.passages + SPARE_ROWS
        if (position.layout, position.model) != (LAYOUT, head.model) or wasteful:
            raise ValueError("it is out of date")
        size = (self._folder / "vectors").stat().st_size
        if size < position.rows * position.dimensions * 4:
            raise ValueError("its vectors are cut short")
        if not tantivy.Index.exists(str(self._folder / "words")):
            raise ValueError("its words are missing")
        return position

    def _emptied(self, model: str) -> _Position:
        (self._folder / "position.json").unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)
        (self._folder / "words").mkdir(parents=True)
        (self._folder / "vectors").touch()
        return _Position(model)

    def _follow(self, position: _Position, head: Head, fetch: Fetch) -> Held:
        index = search_index.open_index(self._folder / "words")
        done = position.last and position.mark == head.mark
        while not done:
            changes = fetch(position.mark, position.after)
            if changes:
                self._apply(changes, index, position)
                done = changes.last
            elif position.mark:
                position = self._emptied(position.model)
                index = search_index.open_index(self._folder / "words")
            else:
                break
        if position.holds_dropped:
            search_index.rewrite(index)
            position.holds_dropped = False
            self._save(position)
        vectors = None
        if position.rows and position.dimensions:
            shape = position.rows, position.dimensions
            vectors = np.asarray(np.memmap(self._folder / "vectors", np.float32, "r", shape=shape))
        size = search_index.size_with_deleted(self._folder / "words")
        return {(position.mark, position.model): SearchIndex(index.searcher(), size, vectors)}

    def _apply(self, changes: Changes, index: tantivy.Index, position: _Position) -> None:
        before = SearchIndex(index.searcher(), 0)
        present = {each.source for each in changes.documents}
        with search_index.writing(index) as writer, (self._folder / "vectors").open("r+b") as file:
            for source in changes.sources:
                if rows := before.rows_of(source):
                    writer.delete_documents_by_term("source", source)
                    _blank(file, rows, position)
                    position.holds_dropped |= source not in present
            for each in changes.documents:
                search_index.add(writer, each.source, each.passages, position.rows)
                if each.vectors and each.model == position.model:
                    vectors = np.frombuffer(each.vectors, "<f2").astype(np.float32)
                    position.dimensions = len(vectors) // len(each.passages)
                    file.seek(position.rows * position.dimensions * 4)
                    file.write(vectors.tobytes())
                position.rows += len(each.passages)
            file.truncate(position.rows * position.dimensions * 4)
            os.fsync(file.fileno())
            # Saved before the words too: a crash after them must not free their rows.
            position.last = False
            position.mark = changes.mark
            self._save(position)
        position.after, position.last = changes.after, changes.last
        self._save(position)

    def _save(self, position: _Position) -> None:
        with (self._folder / "position.new").open("w") as file:
            json.dump(asdict(position), file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, self._folder / "position.json")


def _blank(file: BinaryIO, rows: list[int], position: _Position) -> None:
    """A vector of zeros is near no query."""
    width = position.dimensions * 4
    for row in rows if width else ():
        file.seek(row * width)
        file.write(bytes(width))


_replica = functools.lru_cache(OPEN_REPLICAS)(_Replica)

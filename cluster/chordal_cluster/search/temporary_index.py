"""A keyword index in memory, for what lasts only as long as an attempt."""

import contextlib
import functools
import threading
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path

from chordal_cluster.search import file_passages, search_index, walk
from chordal_cluster.search.search_index import SearchIndex
from chordal_schemas import errors
from chordal_schemas.search import Passage

MOST_PASSAGES = 50_000
Sources = Mapping[str, tuple[Hashable, Callable[[], list[Passage]]]]
"""For each source, a stamp that changes when it does, and how to read it."""


class TemporaryIndex:
    def __init__(self) -> None:
        self._index = search_index.open_index()
        self._held: dict[str, tuple[Hashable, int]] = {}
        self._rows = 0
        self._lock = threading.Lock()
        self.left_out = 0
        """Sources for which the last update had no room."""

    def update(self, sources: Sources) -> SearchIndex:
        """Reads only what changed since the last call."""
        with self._lock:
            kept = {
                name: held
                for name, held in self._held.items()
                if name in sources and sources[name][0] == held[0]
            }
            if not len(kept) == len(self._held) == len(sources):
                self._rewrite(kept, sources)
            searcher = self._index.searcher()
            return SearchIndex(searcher, searcher.num_docs)

    def _rewrite(self, kept: dict[str, tuple[Hashable, int]], sources: Sources) -> None:
        room = MOST_PASSAGES - sum(size for _, size in kept.values())
        with search_index.writing(self._index) as writer:
            for name in self._held.keys() - kept.keys():
                writer.delete_documents_by_term("source", name)
            for name, (stamp, read) in sources.items():
                if name not in kept and room > 0:
                    passages = read()
                    search_index.add(writer, name, passages, self._rows)
                    self._rows += len(passages)
                    room -= len(passages)
                    kept[name] = stamp, len(passages)
        self._held, self.left_out = kept, len(sources) - len(kept)


def files_in(folder: Path, prefix: str) -> Sources:
    return {
        prefix + file_passages.printable("/".join(file.parts)): (
            file.stamp,
            functools.partial(_read, file),
        )
        for file in walk.files(folder.resolve())
        if not file.problem
    }


def _read(file: walk.FoundFile) -> list[Passage]:
    with contextlib.suppress(errors.Unreadable, OSError):
        return file_passages.read(file.path.name, file_passages.content(file))[0]
    return []

"""The durable copy of one index, in Redis.

A file's passages are staged in parts and then swapped in at once, so no search sees half a file,
and an `index` that is killed leaves only parts that expire.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from chordal_cluster import folders, secrets
from chordal_cluster.store import ids
from chordal_cluster.store.jobs import Jobs
from chordal_cluster.store.pages import batches, pages
from chordal_cluster.store.redis.connection import Connection
from chordal_schemas.errors import RedisFullError, StateError
from chordal_schemas.search import Passage
from chordal_schemas.size_limits import MB

PART_PASSAGES = 64
BATCH_BYTES = MB
PAGE = 500
FULL = (
    "Redis is out of memory, so indexing stopped. What was stored is unharmed, and the same "
    "command goes on from there. Index fewer files, or raise Redis's maxmemory."
)


@dataclass(frozen=True)
class Head:
    mark: str
    """Random, and new with every change."""
    files: int
    passages: int
    models: list[str]
    """The stamp of each embedding model in use. An empty one stands for no vectors."""

    @property
    def model(self) -> str:
        """The stamp that all passages share, if they do."""
        return self.models[0] if len(self.models) == 1 else ""


class Entry(NamedTuple):
    digest: str
    model: str
    version: str
    parts: int
    passages: int

    @property
    def part_ids(self) -> list[str]:
        return [f"{self.version}:{number}" for number in range(self.parts)]


@dataclass(frozen=True)
class Document:
    source: str
    digest: str
    passages: list[Passage]
    model: str = ""
    vectors: bytes = b""
    """One row of little-endian float16 for each passage."""
    replaces: str | None = None
    """If set, it is stored only in place of this version."""


@dataclass(frozen=True)
class Changes:
    mark: str
    after: int
    last: bool
    sources: list[str]
    documents: list[Document]
    """For those of `sources` that were not dropped."""


@dataclass(frozen=True)
class StoredIndex:
    connection: Connection
    team: str
    scope: str | None

    @property
    def local_folder(self) -> Path:
        """Where this machine keeps its copy."""
        server = secrets.without_password(self.connection.url)
        return folders.of_scope("knowledge", self._scope_id, server, self.team)

    @property
    def _scope_id(self) -> str:
        return ids.of_scope(self.team.partition("/")[0], self.scope)

    @property
    def _where(self) -> dict[str, Any]:
        return {"team": self.team, "scope": self.scope}

    async def head(self) -> Head | None:
        """Null if nothing is indexed."""
        row = await self.connection.run("search/head", **self._where)
        if row is None:
            return None
        return Head(row["mark"], int(row["files"]), int(row["passages"]), sorted(row["models"]))

    async def entries(self) -> dict[str, Entry]:
        flat = await self.connection.scan("search/files", **self._where)
        return dict(zip(flat[::2], map(_entry, flat[1::2]), strict=True))

    async def put(self, documents: Sequence[Document]) -> None:
        changes = []
        parts: dict[str, bytes] = {}
        for each in documents:
            size = len(each.passages)
            version = ids.fresh()
            entry = Entry(each.digest, each.model, version, math.ceil(size / PART_PASSAGES), size)
            parts.update(zip(entry.part_ids, _parts(each), strict=True))
            change = {"source": each.source, "entry": entry._asdict(), "replaces": each.replaces}
            changes.append(change)
        try:
            for batch in batches(parts, parts.__getitem__, BATCH_BYTES):
                await Jobs(self.connection).check_room()
                raw = [*batch.values()]
                await self.connection.run_raw("search/put", raw, ids=[*batch], **self._where)
        except RedisFullError:
            raise RedisFullError(FULL) from None
        await self._commit(changes)

    async def drop(self, entries: dict[str, Entry]) -> None:
        """Those that someone else has stored anew meanwhile stay."""
        await self._commit([{"source": s, "replaces": e.version} for s, e in entries.items()])

    async def _commit(self, changes: Sequence[object]) -> None:
        for page in pages(changes):
            change = self._where | {"mark": ids.fresh(), "scope_id": self._scope_id}
            if lost := await self.connection.run("search/commit", None, changes=page, **change):
                raise StateError(f"Redis lost {lost[0]} during the upload. Index it again.")

    async def changes(self, mark: str | None, after: int) -> Changes | None:
        """The next changes for a copy that has seen `mark`. Null if that is not of this index."""
        page = await self.connection.run("search/changes", mark=mark, after=after, **self._where)
        if page is None:
            return None
        pairs = zip(page["sources"], page["entries"], strict=True)
        documents = await self.read({source: _entry(text) for source, text in pairs if text})
        return Changes(page["mark"], page["after"], page["last"], [*page["sources"]], documents)

    async def read(self, entries: dict[str, Entry]) -> list[Document]:
        """Leaves out those replaced or dropped meanwhile, which a later change tells of."""
        wanted = [id for entry in entries.values() for id in entry.part_ids]
        parts: dict[str, bytes | None] = {}
        while page := wanted[len(parts) : len(parts) + PAGE]:
            _, raw = await self.connection.run_raw("search/read", (), ids=page, **self._where)
            parts.update(zip(page, raw, strict=False))
        documents = []
        for source, entry in entries.items():
            own = [part.partition(b"\0") for id in entry.part_ids if (part := parts[id])]
            if len(own) == entry.parts:
                passages = [Passage(*row) for text, _, _ in own for row in json.loads(text)]
                vectors = b"".join(rows for _, _, rows in own)
                documents.append(
                    Document(source, entry.digest, passages, entry.model, vectors, entry.version)
                )
        return documents


def _entry(text: str) -> Entry:
    return Entry(**json.loads(text))


def _parts(document: Document) -> Iterator[bytes]:
    row = len(document.vectors) // len(document.passages)
    for start in range(0, len(document.passages), PART_PASSAGES):
        end = start + PART_PASSAGES
        text = json.dumps(document.passages[start:end], ensure_ascii=False)
        yield text.encode() + b"\0" + document.vectors[start * row : end * row]

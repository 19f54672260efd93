"""Brings the index in line with some files: stores what changed, and drops what is gone."""

import contextlib
import dataclasses
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from chordal_cluster import event_loops, folders, secrets
from chordal_cluster.search import file_passages, replica, walk
from chordal_cluster.search.embedding.calls import TeamPays
from chordal_cluster.search.embedding.embedder import Embedder
from chordal_cluster.store.search import Document, Entry, StoredIndex
from chordal_cluster.team.loaded_team import Team
from chordal_cluster.team.team_file import BUILT_IN
from chordal_schemas import errors
from chordal_schemas.errors import InputError, SetupError
from chordal_schemas.search import Indexed, Passage, Skipped

BATCH_PASSAGES = 256
BATCH_FILES = 1000
OnProgress = Callable[[int, int], object]
"""Told how many files are done, and of how many."""


async def index(
    stored: StoredIndex, team: Team, paths: Sequence[Path], on_progress: OnProgress | None = None
) -> Indexed:
    payer = TeamPays(stored.connection, team, stored.scope, "index")
    # Read before the disk is, so that a file that someone else adds meanwhile is not dropped.
    run = _Run(stored, team, Embedder.of(team, payer), await stored.entries())
    await event_loops.in_thread(lambda: run.survey(paths))
    done = await run.carry_out(on_progress or (lambda done, total: None))
    return done.model_copy(update={"spent": payer.spent})


class _Run:
    def __init__(
        self, stored: StoredIndex, team: Team, embedder: Embedder | None, known: dict[str, Entry]
    ) -> None:
        self._stored, self._embedder, self._known = stored, embedder, known
        self._base = None if team.path == BUILT_IN else os.path.join(team.folder.resolve(), "")
        self._model = ""
        self._found: dict[str, walk.FoundFile] = {}
        self._gone: dict[str, Entry] = {}
        self._skipped: list[Skipped] = []
        self._warnings: list[Skipped] = []
        self._counts: Counter[str] = Counter()
        self._current: set[str] = set()
        self._seen = 0

    def survey(self, paths: Sequence[Path]) -> None:
        covered: set[str] = set()
        for path in paths:
            root = Path(os.path.realpath(os.path.expanduser(path)))
            under = self._known_under(root)
            covered |= under
            try:
                # Chordal's own data, which holds every scope's, may lie below the folder.
                found = walk.files(root, without=folders.home().resolve())
                self._found |= {self._source(file.path): file for file in found}
            except OSError as error:
                if not (under and isinstance(error, FileNotFoundError)):
                    raise InputError(f"Cannot index {path}: {error.strerror}.") from None
        for file in self._found.values():
            # What cannot be looked at just now is not known to be gone.
            if isinstance(file.problem, OSError):
                covered -= self._known_under(file.path)
        self._gone = {source: self._known[source] for source in covered - self._found.keys()}

    def _source(self, path: Path) -> str:
        """Relative inside the team's folder, so that every checkout gives a file the same name."""
        return file_passages.printable(str(path).removeprefix(self._base or ""))

    def _known_under(self, root: Path) -> set[str]:
        prefix = file_passages.printable(os.path.join(root, ""))
        base = file_passages.printable(self._base or "")
        return {each for each in self._known if f"{os.path.join(base, each)}/".startswith(prefix)}

    async def carry_out(self, on_progress: OnProgress) -> Indexed:
        if self._embedder:
            self._model = self._embedder.stamp(await self._embedder.dimensions())
        total = len(self._found) + len(self._outdated().keys() - self._found.keys())
        on_progress(0, total)
        await self._drop_gone()
        waiting = iter(self._found.items())
        while self._seen < len(self._found):
            await self._store(await event_loops.in_thread(lambda: self._read_some(waiting)))
            await self._drop_gone()
            on_progress(self._seen, total)
        for batch in _batches(self._outdated()):
            await self._store(await self._stored.read(batch))
            self._counts["embedded_again"] += len(batch)
            on_progress(min(total, self._seen + self._counts["embedded_again"]), total)

        head = await self._stored.head()
        if head is None:
            await event_loops.in_thread(lambda: replica.discard(self._stored.local_folder))
        else:
            # It only spares the first search the wait, and that search reports any failure.
            with contextlib.suppress(SetupError):
                await replica.current(self._stored, head)
        counts = ("added", "updated", "unchanged", "removed", "embedded_again")
        return Indexed(
            **{name: self._counts[name] for name in counts},
            skipped=self._skipped,
            warnings=self._warnings,
            files=head.files if head else 0,
            passages=head.passages if head else 0,
            embeddings=self._model or None,
        )

    def _outdated(self) -> dict[str, Entry]:
        return {
            source: entry
            for source, entry in self._known.items()
            if not self._fits(entry) and source not in self._current and source not in self._gone
        }

    def _fits(self, entry: Entry) -> bool:
        # Vectors cost money, so a team file that names no model does not throw them away.
        return not self._model or entry.model == self._model

    async def _drop_gone(self) -> None:
        await self._stored.drop(self._gone)
        self._counts["removed"] += len(self._gone)
        while self._gone:
            del self._known[self._gone.popitem()[0]]

    def _read_some(self, waiting: Iterator[tuple[str, walk.FoundFile]]) -> list[Document]:
        documents: list[Document] = []
        size = 0
        for source, file in waiting:
            self._seen += 1
            try:
                if document := self._read(source, file):
                    documents.append(document)
                    size += len(document.passages)
                self._current.add(source)
            except OSError as error:
                self._skipped.append(Skipped(source=source, reason=str(error.strerror).lower()))
            except errors.Unreadable as error:
                self._skipped.append(Skipped(source=source, reason=str(error)))
                if source in self._known:
                    self._gone[source] = self._known[source]
            if size >= BATCH_PASSAGES or self._seen % BATCH_FILES == 0:
                break
        return documents

    def _read(self, source: str, file: walk.FoundFile) -> Document | None:
        data = file_passages.content(file)
        digest = hashlib.sha256(file_passages.recipe(source, data) + data).hexdigest()[:32]
        entry = self._known.get(source)
        if entry and entry.digest == digest and self._fits(entry):
            self._counts["unchanged"] += 1
            return None
        found, warnings = file_passages.read(file.path.name, data)
        self._warnings += [Skipped(source=source, reason=secrets.hide_keys(e)) for e in warnings]
        self._counts["updated" if entry else "added"] += 1
        return Document(source, digest, found)

    async def _store(self, documents: list[Document]) -> None:
        if self._embedder and documents:
            texts = [_in_context(each.source, one) for each in documents for one in each.passages]
            vectors = await self._embedder.embed(texts, "document")
            if self._embedder.stamp(vectors.shape[1]) != self._model:
                raise self._embedder.misbehaved()
            start = 0
            for i, each in enumerate(documents):
                own = vectors[start : start + len(each.passages)].astype("<f2").tobytes()
                documents[i] = dataclasses.replace(each, model=self._model, vectors=own)
                start += len(each.passages)
        await self._stored.put(documents)


def _in_context(source: str, passage: Passage) -> str:
    return f"{passage.title(source).strip()}\n{passage.text}"


def _batches(entries: dict[str, Entry]) -> Iterator[dict[str, Entry]]:
    batch: dict[str, Entry] = {}
    size = 0
    for source, entry in entries.items():
        batch[source] = entry
        size += entry.passages
        if size >= BATCH_PASSAGES:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch

"""Passages ready to be searched: their words in a Tantivy index, their vectors in a matrix."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tantivy

from chordal_cluster.search import tokenizer
from chordal_cluster.search.embedding.embedder import Vectors
from chordal_schemas.search import Hit, Passage

WRITER_BYTES = 50_000_000
SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("source", stored=True, tokenizer_name="raw", index_option="basic")
    .add_text_field("title", tokenizer_name="words")
    .add_text_field("body", tokenizer_name="words")
    .add_bytes_field("passage", stored=True)
    .add_unsigned_field("row", indexed=True, fast=True)
    .build()
)


def open_index(folder: Path | None = None) -> tantivy.Index:
    """In memory, if there is no folder."""
    try:
        index = tantivy.Index(SCHEMA, str(folder) if folder else None)
    except BaseException as error:
        # Some damage makes Rust panic, which arrives as a class that cannot be imported.
        if type(error).__name__ == "PanicException":
            raise ValueError(f"its words are damaged: {error}") from None
        raise
    index.register_tokenizer("words", tokenizer.ANALYZER)
    index.config_reader("manual")
    return index


def size_with_deleted(folder: Path) -> int:
    """Tantivy gives this only in its own file."""
    segments = json.loads((folder / "meta.json").read_text())["segments"]
    return sum(each["max_doc"] for each in segments)


@contextlib.contextmanager
def writing(index: tantivy.Index) -> Iterator[tantivy.IndexWriter]:
    writer = index.writer(WRITER_BYTES, 1)
    try:
        yield writer
        writer.commit()
    finally:
        writer.wait_merging_threads()
    index.reload()


def add(writer: tantivy.IndexWriter, source: str, passages: list[Passage], first_row: int) -> None:
    for row, passage in enumerate(passages, first_row):
        title = tokenizer.spaced(passage.title(source))
        document = tantivy.Document()
        document.add_text("source", source)
        document.add_text("title", title)
        document.add_text("body", title)
        document.add_text("body", tokenizer.spaced(passage.text))
        document.add_bytes("passage", json.dumps(passage).encode())
        document.add_unsigned("row", row)
        writer.add_document(document)


def rewrite(index: tantivy.Index) -> None:
    """A deleted passage is only marked, and its text stays in the files until they are replaced."""
    searcher = index.searcher()
    hits = searcher.search(tantivy.Query.all_query(), searcher.num_docs or 1, count=False).hits
    addresses = [address for _, address in hits]
    with writing(index) as writer:
        writer.delete_all_documents()
        for address, row in zip(
            addresses, searcher.fast_field_values("row", addresses), strict=True
        ):
            document = searcher.doc(address)
            passage = Passage(*json.loads(document["passage"][0]))
            add(writer, document["source"][0], [passage], int(row or 0))


@dataclass(frozen=True, eq=False)
class SearchIndex:
    """A snapshot, which any number of threads may search. A passage is known by its row."""

    searcher: tantivy.Searcher
    size: int
    """With the deleted passages that no merge has removed yet: BM25 counts those too."""
    vectors: Vectors | None = None

    def best(self, query: tantivy.Query, most: int) -> dict[int, float]:
        hits = self.searcher.search(query, most, count=False).hits
        rows = self.searcher.fast_field_values("row", [address for _, address in hits])
        return {int(row or 0): score for row, (score, _) in zip(rows, hits, strict=True)}

    def rows_of(self, source: str) -> list[int]:
        most = self.searcher.doc_freq("source", source)
        query = tantivy.Query.term_query(SCHEMA, "source", source, "basic")
        return list(self.best(query, most)) if most else []

    def hit(self, row: int, score: float) -> Hit | None:
        """Null for a row whose passage is gone."""
        query = tantivy.Query.term_query(SCHEMA, "row", row, "basic")
        for _, address in self.searcher.search(query, 1, count=False).hits:
            document = self.searcher.doc(address)
            passage = Passage(*json.loads(document["passage"][0]))
            return Hit(source=document["source"][0], score=round(score, 4), **passage._asdict())
        return None

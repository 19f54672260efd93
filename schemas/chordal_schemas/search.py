"""What `index` and `search` take and give."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from pydantic import Field

from chordal_schemas.records import Record, StrictRecord


class SearchSpec(StrictRecord):
    embeddings: str | None = Field(default=None, min_length=1)
    """`local`, a provider's model or an alias under `models`. Null: search by keyword alone."""
    results: bool = False
    """Whether the Search tool reaches the outputs of the job's other subtasks."""


class Hit(Record):
    source: str
    text: str
    score: float
    """From 0 to 1. It compares the hits of one search, and means nothing between searches."""
    heading: str = ""
    line: int | None = None
    page: int | None = None

    @property
    def place(self) -> str:
        if self.page:
            return f"{self.source}, page {self.page}"
        return f"{self.source}:{self.line}" if self.line else self.source


class Spent(Record):
    """What a provider's embedding model was used for. A lost call counts as its worst case."""

    calls: int = 0
    tokens: int = 0
    usd: float | None = 0
    """Null if the model's price is not known."""


class Hits(list[Hit]):
    """Best first."""

    spent = Spent()


class Skipped(Record):
    source: str
    reason: str


class Indexed(Record):
    """How many files one `index` added, updated, left alone and removed."""

    added: int
    updated: int
    unchanged: int
    removed: int
    skipped: list[Skipped]
    warnings: list[Skipped] = Field(default_factory=list)
    """What is missing or doubtful in the files that were added or updated."""
    embedded_again: int
    """Files outside the given paths whose passages had another model's vectors, or none."""
    files: int
    """In the whole index, as are `passages`."""
    passages: int
    embeddings: str | None
    spent: Spent = Spent()


class Passage(NamedTuple):
    text: str
    heading: str = ""
    line: int | None = None
    page: int | None = None

    def title(self, source: str) -> str:
        """What the passage is about, which its own text may never say."""
        name = re.sub(r"[_\s-]+", " ", PurePosixPath(source).stem)
        return self.heading if name.lower() in self.heading.lower() else f"{name} {self.heading}"

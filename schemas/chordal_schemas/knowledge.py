"""What `index` and `search` take and give."""

from chordal_schemas.model import Record, Written


class SearchSpec(Written):
    embeddings: str | None = None
    results: bool = False


class Hit(Record):
    source: str
    text: str
    score: float


class Indexed(Record):
    pass

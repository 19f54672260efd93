"""Content by hash. It is kept in Redis (`store/blobs`) or in an object store (`object_store`)."""

import hashlib
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Protocol


def blob_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:40]


class Objects(Protocol):
    """The content under a name never changes."""

    async def put(self, contents: Mapping[str, bytes]) -> None:
        """Returns once they would outlast a power cut."""

    def read(self, names: Sequence[str]) -> AsyncIterator[dict[str, bytes | None]]:
        """In order, and a modest batch at a time. One that is not there is null."""

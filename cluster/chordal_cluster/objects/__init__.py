"""Content by hash, and the folder or bucket that holds it. `store/blobs` has both backends."""

import hashlib
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Protocol


def blob_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:40]


class Objects(Protocol):
    """Where a team's blobs are kept: in Redis, or in an object store."""

    async def put(self, contents: Mapping[str, bytes]) -> None:
        """Returns once they would outlast a power cut."""

    def read(self, blobs: Sequence[str]) -> AsyncIterator[dict[str, bytes | None]]:
        """A modest batch at a time. One that is not there, or is altered, is null."""


async def found_in(place: Objects, blobs: Sequence[str]) -> AsyncIterator[dict[str, bytes]]:
    async for batch in place.read(blobs):
        if found := {blob: content for blob, content in batch.items() if content is not None}:
            yield found

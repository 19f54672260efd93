"""Reads the `files` of an agent's subtask, for its first prompt."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from chordal_cluster import event_loops
from chordal_cluster.extraction import formats, reader
from chordal_cluster.extraction.reading import Part, Reading
from chordal_cluster.workspace import tree
from chordal_schemas.errors import Unreadable
from chordal_schemas.text import valid_text
from chordal_worker_pool.failures import SubtaskFailed
from chordal_worker_pool.files.subtask_files import SubtaskFiles

PDF = "application/pdf"
MEDIA_TYPES = {".pdf": PDF, ".jpg": "image/jpeg"}
MEDIA_TYPES |= {f".{kind}": f"image/{kind}" for kind in ("png", "jpeg", "gif", "webp")}


@dataclass(frozen=True)
class GivenFile:
    name: str
    content: Callable[[], bytes]
    media_type: str | None
    """If models take such a file as it is."""
    reading: Reading | None
    fault: str = ""
    """Why there is no `reading`."""


async def of(files: SubtaskFiles) -> list[GivenFile]:
    """An agent with tools for files reads for itself all but the images and PDFs."""
    blobs = {
        name: file.blob
        for name, file in sorted(files.start.items())
        if file.mode != tree.LINK and (_media_type(name) or not files.copy)
    }
    await files.blobs.fetch(blobs.values())
    contents = {name: functools.partial(files.blobs.read, blob) for name, blob in blobs.items()}
    return await event_loops.in_thread(lambda: [_read(*each) for each in contents.items()])


def _media_type(name: str) -> str | None:
    return MEDIA_TYPES.get(PurePosixPath(name).suffix.lower())


def _read(name: str, content: Callable[[], bytes]) -> GivenFile:
    name, media_type = valid_text(name), _media_type(name)
    if media_type not in (None, PDF):  # Whether it is an image is for the provider to judge.
        return GivenFile(name, content, media_type, Reading([Part()], kind="image"))
    whole = content()
    try:
        reading = reader.read(name, whole, html_as_source=True)
    except Unreadable as why:
        if media_type:
            raise SubtaskFailed(f"{name} cannot be read: {why}.") from None
        return GivenFile(name, content, None, None, f"{name} cannot be read: {why}.")
    return GivenFile(name, content, PDF if formats.of(name, whole) == "PDF" else None, reading)

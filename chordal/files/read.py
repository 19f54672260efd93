"""Reads a file on this machine as a model would be given it."""

import os
from pathlib import Path

from chordal.service.cluster_handle import ClusterHandle
from chordal_cluster import event_loops
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError, Unreadable
from chordal_schemas.operations import FileText


async def read(cluster: ClusterHandle, file: str | os.PathLike[str]) -> FileText:
    """The text that a model would be given of a file, and warnings of what is missing from it."""
    from chordal_cluster.extraction import data_files, reader

    def text() -> FileText:
        content = data_files.read_bytes(Path(file), size_limits.WORKSPACE_FILE_BYTES)
        try:
            reading = reader.read(os.fspath(file), content)
        except Unreadable as why:
            raise InputError(f"{file} cannot be read: {why}.") from None
        is_empty = not (reading.has_text or reading.warnings)
        return FileText(
            text=reading.text, warnings=["It has no text."] * is_empty + reading.warnings
        )

    return await event_loops.in_thread(text)

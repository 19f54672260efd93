"""Gets a file of a working copy, or puts one there, with errors that are worded for a model."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from chordal_cluster import event_loops
from chordal_cluster.workspace.working_copy import WorkingCopy
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.text import suggestion

T = TypeVar("T")


def content(copy: WorkingCopy, path: Path, name: str) -> bytes:
    copy.write_out(path)
    if not path.exists():
        folder = os.path.dirname(name)
        near = copy.names_in(path.parent) if path.parent.is_dir() else []
        hint = suggestion(name, (os.path.join(folder, each) for each in near)) if near else ""
        raise InputError(f"There is no file {name}. {hint}".strip())
    _check_regular(path, name)
    if path.stat().st_size > size_limits.WORKSPACE_FILE_BYTES:
        raise size_limits.too_large(name, size_limits.WORKSPACE_FILE_BYTES)
    return path.read_bytes()


def store(copy: WorkingCopy, path: Path, name: str, content: bytes) -> None:
    copy.write_out(path)
    _check_regular(path, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _check_regular(path: Path, name: str) -> None:
    # Opening a named pipe would wait for ever.
    if path.exists() and not path.is_file():
        raise InputError(f"{name} is not a file. To list a folder, use Glob.")


async def in_thread(name: str, step: Callable[[], T]) -> T:
    try:
        return await event_loops.in_thread(step)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None

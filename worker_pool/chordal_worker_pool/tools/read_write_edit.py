"""Read, Write and Edit."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import Field

from chordal_cluster import loops
from chordal_schemas import size_limits
from chordal_schemas.errors import InputError
from chordal_schemas.text import counted, suggestion
from chordal_worker_pool.agent import attachments
from chordal_worker_pool.tools import paths
from chordal_worker_pool.worker import Attempt, SubtaskFailed

T = TypeVar("T")
LONGEST_LINE = 2000
MOST_CHARACTERS = 60_000


async def read(
    attempt: Attempt,
    file_path: str,
    offset: Annotated[int, Field(ge=0)] = 1,
    limit: Annotated[int, Field(ge=1)] = 2000,
) -> str:
    """Read a text file or a PDF of the workspace, with line numbers.

    Args:
        file_path: Relative to the workspace.
        offset: The first line to read, counting from 1.
        limit: How many lines to read.
    """
    path = paths.inside(attempt, file_path)
    lines = await _on_disk(file_path, lambda: _lines(path, file_path))
    first = max(offset, 1)
    shown, room = [], MOST_CHARACTERS
    for number, line in enumerate(lines[first - 1 : first - 1 + limit], first):
        cut = f" [… {len(line) - LONGEST_LINE:,} characters cut]" if line[LONGEST_LINE:] else ""
        shown.append(f"{number:6}\t{line[:LONGEST_LINE]}{cut}")
        if (room := room - len(shown[-1])) < 0:
            break
    if not shown:
        return f"{file_path} has {counted(len(lines), 'line')}."
    if (following := first + len(shown)) <= len(lines):
        shown.append(f"[Cut: it has {len(lines):,} lines. Go on with offset {following}.]")
    return "\n".join(shown)


def _lines(path: Path, name: str) -> list[str]:
    content = _content(path, name)
    if content.startswith(b"%PDF"):
        try:
            text = "\n".join(attachments.pages_of(content, name))
        except SubtaskFailed as error:
            raise InputError(str(error)) from None
    elif wide := _wide(content):
        text = content.decode(wide, "replace").removeprefix("\ufeff")
    elif b"\0" in content[:8000]:
        raise InputError(f"{name} is a binary file, of {len(content):,} bytes.")
    else:
        text = content.decode("utf-8-sig", "replace")
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _wide(content: bytes) -> str | None:
    """The encoding of a UTF-16 file, named so that its mark is kept."""
    return {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(content[:2])


async def write(attempt: Attempt, file_path: str, content: str) -> str:
    """Create a file in the workspace, or replace all of one.

    Args:
        file_path: Relative to the workspace. Its folders are made if need be.
        content: The whole text of the file.
    """
    path = paths.inside(attempt, file_path, writing=True)
    await _on_disk(file_path, lambda: _store(path, file_path, content.encode()))
    paths.copy_of(attempt).wanted.add(file_path)
    return f"Wrote {file_path}."


async def edit(
    attempt: Attempt, file_path: str, old_string: str, new_string: str, replace_all: bool = False
) -> str:
    """Replace exact text in a file of the workspace.

    Args:
        file_path: Relative to the workspace.
        old_string: The text to replace, without line numbers. It must occur exactly once.
        new_string: What to put in its place.
        replace_all: Replace every occurrence instead.
    """
    path = paths.inside(attempt, file_path, writing=True)
    if not old_string and not os.path.lexists(path):
        return await write(attempt, file_path, new_string)
    if not old_string or old_string == new_string:
        raise InputError("old_string should not be empty, nor the same as new_string.")
    content = await _on_disk(file_path, lambda: _content(path, file_path))
    if wide := _wide(content):
        content = _recoded(content, wide, "utf-8", file_path)
    old, new = old_string.encode(), new_string.encode()
    # Read shows every line as ending in LF, and the file keeps its own line ends.
    if content.count(b"\r\n") * 2 > content.count(b"\n") or old not in content:
        windows = [each.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for each in (old, new)]
        old, new = windows if windows[0] in content else (old, new)
    count = content.count(old)
    if count == 0:
        raise InputError(f"old_string is not in {file_path}. Read it, and copy the text exactly.")
    if count > 1 and not replace_all:
        raise InputError(
            f"old_string occurs {count} times in {file_path}. Quote more, or set replace_all."
        )
    edited = content.replace(old, new)
    edited = _recoded(edited, "utf-8", wide, file_path) if wide else edited
    await _on_disk(file_path, lambda: _store(path, file_path, edited))
    paths.copy_of(attempt).wanted.add(file_path)
    return f"Made {counted(count, 'replacement')} in {file_path}."


def _recoded(content: bytes, source: str, target: str, name: str) -> bytes:
    try:
        return content.decode(source).encode(target)
    except UnicodeError:
        raise InputError(f"{name} starts as UTF-16 does, but is not valid UTF-16.") from None


def _content(path: Path, name: str) -> bytes:
    if not path.exists():
        folder = os.path.dirname(name)
        near = os.listdir(path.parent) if path.parent.is_dir() else []
        hint = suggestion(name, (os.path.join(folder, each) for each in near)) if near else ""
        raise InputError(f"There is no file {name}. {hint}".strip())
    _check_regular(path, name)
    if path.stat().st_size > size_limits.WORKSPACE_FILE_BYTES:
        raise size_limits.too_large(name, size_limits.WORKSPACE_FILE_BYTES)
    return path.read_bytes()


def _store(path: Path, name: str, content: bytes) -> None:
    _check_regular(path, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _check_regular(path: Path, name: str) -> None:
    # Opening a named pipe would wait for ever.
    if path.exists() and not path.is_file():
        raise InputError(f"{name} is not a file. To list a folder, use Glob.")


async def _on_disk(name: str, step: Callable[[], T]) -> T:
    try:
        return await loops.in_thread(step)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None

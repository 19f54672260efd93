"""Write and Edit."""

import codecs
import os
import re

from chordal_cluster import event_loops
from chordal_cluster.extraction import formats, plain_text
from chordal_cluster.workspace.tools import disk, paths
from chordal_cluster.workspace.working_copy import WorkingCopy
from chordal_schemas.errors import InputError
from chordal_schemas.text import counted


async def write(copy: WorkingCopy, file_path: str, content: str) -> str:
    """Create a file in the workspace, or replace all of one.

    Args:
        file_path: Relative to the workspace. Its folders are made if need be.
        content: The whole text of the file.
    """
    path = paths.inside(copy, file_path, writing=True)
    await disk.in_thread(file_path, lambda: disk.store(copy, path, file_path, content.encode()))
    copy.wanted.add(file_path)
    return f"Wrote {file_path}."


async def edit(
    copy: WorkingCopy, file_path: str, old_string: str, new_string: str, replace_all: bool = False
) -> str:
    """Replace exact text in a file of the workspace.

    Args:
        file_path: Relative to the workspace.
        old_string: The text to replace, without line numbers. It must occur exactly once.
        new_string: What to put in its place.
        replace_all: Replace every occurrence instead.
    """
    path = paths.inside(copy, file_path, writing=True)
    await disk.in_thread(file_path, lambda: copy.write_out(path))
    if not old_string and not os.path.lexists(path):
        return await write(copy, file_path, new_string)
    if not old_string or old_string == new_string:
        raise InputError("old_string should not be empty, nor the same as new_string.")
    content = await disk.in_thread(file_path, lambda: disk.content(copy, path, file_path))
    if not formats.is_editable(file_path, content):
        raise InputError(f"{file_path} is not plain text, so it can be read but not edited.")
    encoding = await event_loops.in_thread(
        lambda: _encoding(content, old_string, new_string, file_path)
    )
    # Bytes that the encoding lacks are carried through, so that only the edit changes the file.
    try:
        text = content.decode(encoding, "surrogateescape")
    except UnicodeError:
        raise InputError(f"{file_path} is not valid {encoding}.") from None
    pieces = _with_lf(text).split(_with_lf(old_string))
    count = len(pieces) - 1
    if count == 0:
        raise InputError(f"old_string is not in {file_path}. Read it, and copy the text exactly.")
    if count > 1 and not replace_all:
        raise InputError(
            f"old_string occurs {count} times in {file_path}. Quote more, or set replace_all."
        )
    try:
        edited = _encoded(_replaced(text, pieces, old_string, new_string), encoding, content)
    except UnicodeError:
        raise InputError(
            f"{file_path} is in {encoding}, which lacks a character of new_string."
        ) from None
    await disk.in_thread(file_path, lambda: disk.store(copy, path, file_path, edited))
    copy.wanted.add(file_path)
    return f"Made {counted(count, 'replacement')} in {file_path}."


def _with_lf(text: str) -> str:
    """As Read shows it."""
    return text.replace("\r\n", "\n")


def _replaced(text: str, pieces: list[str], old: str, new: str) -> str:
    """`pieces` lie between the matches. New lines end as the lines that they replace did."""
    if "\r\n" not in text:
        return new.join(pieces)
    if _with_lf(old) == _with_lf(new):  # The edit is of the line ends themselves.
        return re.sub(r"\r?\n".join(map(re.escape, _with_lf(old).split("\n"))), lambda _: new, text)
    ends, old_ends, new_ends = re.findall(r"\r?\n", text), old.count("\n"), new.count("\n")
    kept, at = [], 0
    for piece in pieces[:-1]:
        kept += ends[at : (at := at + piece.count("\n"))]
        last = min(at + max(old_ends - 1, 0), len(ends) - 1)
        kept += (ends[min(at + line, last)] for line in range(new_ends))
        at += old_ends
    lines = _with_lf(new).join(pieces).split("\n")
    return "".join(line + end for line, end in zip(lines, [*kept, *ends[at:], ""], strict=True))


def _encoding(content: bytes, old: str, new: str, name: str) -> str:
    """A legacy encoding is a guess, so nothing is written in one that the edit does not confirm."""
    encoding = plain_text.encoding_of(content)
    if encoding.lower().startswith("utf") or content.isascii():
        return encoding
    if old.encode() not in content:
        return encoding
    if old.isascii() and not new.isascii():
        raise InputError(
            f"{name} is not valid UTF-8, so it is unclear how to write new_string's characters. "
            "Include a character that is not ASCII in old_string, or replace the file with Write."
        )
    return "utf-8"


def _encoded(text: str, encoding: str, original: bytes) -> bytes:
    """As the original was. ASCII fits many encodings, of which UTF-8 is the one to go on in."""
    if original.startswith(codecs.BOM_UTF16_BE):
        return codecs.BOM_UTF16_BE + text.encode("utf-16-be")
    plain = original.isascii() and b"\0" not in original
    return text.encode("utf-8" if plain else encoding, "surrogateescape")

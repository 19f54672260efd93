"""Read."""

import re
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from chordal_cluster import secrets
from chordal_cluster.extraction import reader
from chordal_cluster.extraction.reading import MOST_PICTURES, Excerpt, Part, Picture, Reading
from chordal_cluster.workspace.tools import disk, paths
from chordal_cluster.workspace.working_copy import WorkingCopy
from chordal_schemas.errors import InputError, Unreadable
from chordal_schemas.text import counted

MOST_CHARACTERS = 60_000


async def read(
    copy: WorkingCopy,
    file_path: str,
    offset: Annotated[int, Field(ge=0)] = 1,
    limit: Annotated[int, Field(ge=1)] = 2000,
    column: Annotated[int, Field(ge=0)] = 1,
    pages: str | int = "",
) -> Excerpt:
    """Read a file of the workspace, with line numbers: text, PDF, Office, mail or an image.

    Args:
        file_path: Relative to the workspace.
        offset: The first line to read, counting from 1.
        limit: How many lines to read.
        column: Where to start in that line, if it is too long for one reply.
        pages: Pages of a PDF to read and also see as images, such as 2-4.
    """
    path = paths.inside(copy, file_path)

    def excerpt() -> Excerpt:
        content = disk.content(copy, path, file_path)
        try:
            reading = reader.read(file_path, content, html_as_source=True)
        except Unreadable as why:
            raise InputError(f"{file_path} cannot be read: {why}.") from None
        starts = reading.first_lines()
        first, last = max(offset, 1), max(offset, 1) + limit - 1
        if pages:
            starts = _chosen(starts, str(pages))
            first = max(first, starts[0][0])
            last = min(first + limit - 1, starts[-1][0] + starts[-1][1].text.count("\n"))
        pictured = [(line, part) for line, part in starts if part.picture and line >= first]
        if pictured[MOST_PICTURES:]:
            last = min(last, pictured[MOST_PICTURES][0] - 1)
        text, last = _numbered(reading, file_path, first, last, max(column, 1))
        # A file's last parts may be pictures with no line of their own.
        shown = [part for line, part in pictured[:MOST_PICTURES] if line <= last or not part.text]
        return Excerpt("\n".join([text, *reading.warning_lines()]), file_path, content, shown)

    return await disk.in_thread(file_path, excerpt)


def _chosen(starts: list[tuple[int, Part]], pages: str) -> list[tuple[int, Part]]:
    if not (found := re.fullmatch(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?", pages)):
        raise InputError("`pages` should be one page or one range, such as 3 or 2-4.")
    wanted = range(int(found[1]), int(found[2] or found[1]) + 1)
    own = [(line, part, part.page) for line, part in starts if part.page and not part.attachment]
    if chosen := [(at, replace(part, picture=Picture(n))) for at, part, n in own if n in wanted]:
        return chosen
    if not own:
        raise InputError("Only PDF and TIFF files have `pages`. Use `offset`.")
    raise InputError(f"`pages` should be from 1 to {len(own)}, the lower first.")


def _numbered(reading: Reading, name: str, first: int, last: int, column: int) -> tuple[str, int]:
    """As many of those lines as fit, and the number of the last that does."""
    lines = text.removesuffix("\n").split("\n") if (text := reading.text) else []
    shown: list[str] = []
    room = MOST_CHARACTERS
    for number, whole in enumerate(lines[first - 1 : last], first):
        if column > 1 or len(whole) > MOST_CHARACTERS:
            whole = secrets.hide(whole)  # A part of one would not be recognised later.
        line = whole if shown else whole[column - 1 :]
        if len(line) > room and shown:
            break
        shown.append(f"{number:6}\t{line[:room]}")
        if len(line) > room:
            how = f"Go on with offset {number} and column {column + room}."
            return f"{shown[0]}\n[Cut: this line has {len(whole):,} characters. {how}]", number
        room -= len(shown[-1])
    if not shown:
        return f"{name} has {counted(len(lines), 'line')}.", 0
    if (last := first + len(shown) - 1) < len(lines):
        shown.append(f"[Cut: it has {len(lines):,} lines. Go on with offset {last + 1}.]")
    return "\n".join(shown), last

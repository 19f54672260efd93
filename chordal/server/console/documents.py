"""Shows a job's document beside a row or a request: as pictures of its pages, or as its text."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Query, Request, Response

from chordal.server.api.parameters import download
from chordal.server.console.rendering import fragment
from chordal_schemas.errors import InputError, Unreadable

PAGES_SHOWN = 10


@dataclass
class Asked:
    path: str
    show: Literal["", "picture", "download"] = ""
    """With neither, a part of a page that shows it."""
    page: Annotated[int, Query(ge=1, le=100_000)] = 1


async def reply(request: Request, asked: Asked, content: bytes) -> Response:
    from chordal_cluster.extraction import reader
    from chordal_cluster.extraction.reading import Part, Picture

    if asked.show == "download":
        return download(content, asked.path.rpartition("/")[2])
    try:
        reading, problem = await asyncio.to_thread(reader.read, asked.path, content), None
    except Unreadable as why:
        reading, problem = None, why
    is_drawn = reading and (
        reading.kind == "image" or (b"%PDF-" in content[:1024] and not reading.is_verbatim)
    )
    count = (
        max((each.page or 1 for each in reading.parts), default=0) if reading and is_drawn else 0
    )
    if not asked.show:
        pages = range(min(asked.page, count) or 1, count + 1)[:PAGES_SHOWN]
        values = {"reading": reading, "problem": problem, "pages": pages, "count": count}
        return await fragment(request, "document.html", name=asked.path, **values)
    if asked.page > count:
        raise InputError("The document has no picture of that page.")
    # It is drawn anew, so no file that a user sent is ever served as a picture.
    wanted = [Part(picture=Picture(asked.page))]
    try:
        [(picture, kind)] = await asyncio.to_thread(reader.as_images, content, wanted)
    except Unreadable as why:
        raise InputError(f"That page cannot be drawn: {why}.") from None
    return Response(picture, media_type=kind)

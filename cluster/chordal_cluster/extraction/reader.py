"""The one way to read a file for a model. Each function blocks, and raises `Unreadable`."""

import hashlib
import threading
from collections.abc import Sequence

import cachetools

from chordal_cluster.extraction import formats, reader_process
from chordal_cluster.extraction.reading import Part, Reading
from chordal_schemas.errors import Unreadable
from chordal_schemas.size_limits import MB

CACHE_BYTES = 256 * MB


def read(name: str, content: bytes, html_as_source: bool = False) -> Reading:
    """HTML is also code, so whoever may have to edit or review it asks for `html_as_source`."""
    found = _read(formats.of(name, content, html_as_source), content)
    if isinstance(found, Unreadable):
        raise type(found)(*found.args)
    return found


def main_text(html: str, url: str) -> Reading:
    """Of a web page, without its menus and margins."""
    return reader_process.call(formats.main_text, len(html), html, url)


def as_images(content: bytes, parts: Sequence[Part]) -> list[tuple[bytes, str]]:
    """The pictures of those parts of the file with this `content`, and their media types."""
    pictures = filter(None, (part.picture for part in parts))
    wanted = [(each.content or content, each.page) for each in pictures]
    return reader_process.call(formats.images, len(content), wanted) if wanted else []


def _size(found: Reading | Unreadable) -> int:
    """Roughly, in memory, once a sheet's text has been written out too."""
    size = 1000
    for part in found.parts if isinstance(found, Reading) else []:
        size += 200 + 3 * len(part.body) + len((part.picture and part.picture.content) or b"")
        rows = part.sheet.rows if part.sheet else []
        size += sum(70 * len(row) + 2 * sum(map(len, row)) for row in rows)
    return min(size, CACHE_BYTES)  # The largest files are those that most need to be kept.


@cachetools.cached(
    cachetools.LRUCache(CACHE_BYTES, _size),
    key=lambda format, content: (format, hashlib.sha256(content).digest()),
    condition=threading.Condition(),
)
def _read(format: str, content: bytes) -> Reading | Unreadable:
    try:
        if format in formats.NEED_NO_PARSER:
            return formats.read(format, content)
        return reader_process.call(formats.read, len(content), format, content)
    except reader_process.Interrupted:
        raise
    except Unreadable as why:
        return type(why)(*why.args)  # Without its traceback, which holds the file.

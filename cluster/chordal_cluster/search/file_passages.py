"""From a file's bytes, as people save them, to its passages."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator

from chordal_cluster import secrets
from chordal_cluster.extraction import formats, plain_text, reader
from chordal_cluster.extraction.reading import Part, Reading
from chordal_cluster.extraction.tables.csv_file import UnclosedQuote
from chordal_cluster.extraction.tables.grid import Grid
from chordal_cluster.search import passages, table_passages
from chordal_cluster.search.walk import FoundFile
from chordal_schemas.errors import Unreadable
from chordal_schemas.search import Passage
from chordal_schemas.size_limits import MB
from chordal_schemas.text import valid_text

LARGEST_TEXT = 10 * MB
LARGEST_DOCUMENT = 100 * MB
LARGEST_TABLE = 100 * MB
"""In characters, with the names of its columns in every row."""
MARKDOWN = (".md", ".markdown", ".mdx")
PROSE = (*MARKDOWN, ".txt", ".text", ".rst", ".adoc")
PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----(\s|\\n)+[\w+/:-]{8}")

SNIFFED = 8192
CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def content(file: FoundFile) -> bytes:
    """All of a file that may be worth reading. Raises `Unreadable` or `OSError`."""
    start = file.read(SNIFFED)
    is_text = formats.of(file.path.name, start, html_as_source=True) in formats.NEED_NO_PARSER
    if is_text and plain_text.decode(start) is None:
        raise Unreadable("it is not text")
    limit = LARGEST_TEXT if is_text else LARGEST_DOCUMENT
    whole = start if len(start) < SNIFFED else file.read(limit + 1)
    if len(whole) > limit:
        raise Unreadable(f"it is larger than {limit // MB} MB. Split it")
    return whole


def recipe(name: str, data: bytes) -> bytes:
    """Raise it for a kind of file that would be cut differently, so that those are read again."""
    return b"1" if formats.of(name, data) == "text" and _is_utf8(data) else b"3"


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def read(name: str, data: bytes) -> tuple[list[Passage], list[str]]:
    """Its passages, and the warnings of what they lack."""
    reading = reader.read(name, data)
    if not reading.has_text:
        is_scan = any(part.picture for part in reading.parts)
        raise Unreadable(
            "it is not text, but a picture or a scan. Run it through OCR"
            if is_scan
            else "it has no text"
        )
    if sum(len(part.body) for part in reading.parts) > LARGEST_TEXT:
        raise Unreadable(f"it has over {LARGEST_TEXT // MB} MB of text. Split it")
    if not (found := _bounded(_passages(name.lower(), reading))):
        raise Unreadable("it has no text")
    return found, reading.warnings


def _passages(name: str, reading: Reading) -> Iterator[Passage]:
    if reading.kind == "csv":
        with contextlib.suppress(UnclosedQuote):
            yield from _of_grid(reading.grids()[0], "")
            return
    if reading.is_verbatim:
        text = _clean(reading.text)
        yield from passages.split(text, name.endswith(MARKDOWN), titled=name.endswith(PROSE))
    else:
        yield from (each for part in reading.parts for each in _of_part(part))


def _of_part(part: Part) -> Iterator[Passage]:
    """Only the file's own pages and rows are a hit's `page` and `line`. The rest is its heading."""
    if part.attachment or part.slide:
        where = _clean(part.where[:1].upper() + part.where[1:])
    else:
        where = _clean(part.sheet.name) if part.sheet else ""
    for each in _of_grid(part.sheet, where) if part.sheet else []:
        yield each._replace(line=None) if part.attachment else each
    for each in passages.split(_clean(part.body), markdown=not part.page):
        heading = " > ".join(filter(None, [where, each.heading]))
        yield Passage(each.text, heading, page=None if part.attachment else part.page)


def _of_grid(grid: Grid, heading: str) -> Iterator[Passage]:
    # A pasted key takes a row for each of its lines.
    _refuse_keys("\n".join(cell for row in grid.rows for cell in row))
    return table_passages.split(grid, heading, _clean)


def _bounded(rows: Iterable[Passage]) -> list[Passage]:
    found, size = [], 0
    for passage in rows:
        found.append(passage)
        if (size := size + len(passage.text)) > LARGEST_TABLE:
            raise Unreadable(f"its rows make over {LARGEST_TABLE // MB} MB of text. Split it")
    return found


def _refuse_keys(text: str) -> None:
    if PRIVATE_KEY.search(text):
        raise Unreadable("it holds a private key")


def _clean(text: str) -> str:
    _refuse_keys(text)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return secrets.hide_keys(CONTROL.sub("", valid_text(text)))


def printable(path: str) -> str:
    """A path as a source's name. Bytes that are not UTF-8 are spelled out."""
    return secrets.hide_keys(os.fsencode(path).decode(errors="backslashreplace"))

"""From a file's bytes, as people save them, to its passages."""

import contextlib
import csv
import os
import re
from collections.abc import Iterable, Iterator

from chordal_cluster import secrets
from chordal_cluster.extraction import docx, html_text, office, pdf, plain_text, tables, xlsx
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
HTML = (".html", ".htm", ".xhtml")
PROSE = (*MARKDOWN, ".txt", ".text", ".rst", ".adoc")
OTHER_OFFICE = (".doc", ".ods", ".odt", ".ppt", ".pptx", ".xls")
PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----(\s|\\n)+[\w+/:-]{8}")

SNIFFED = 8192
CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def content(file: FoundFile) -> bytes:
    """All of a file that may be worth reading. Raises `Unreadable` or `OSError`."""
    name, start = file.path.name.lower(), file.read(SNIFFED)
    is_document = _is_pdf(name, start) or office.is_office(name, start)
    if not is_document and plain_text.decode(start) is None:
        hint = ". Save it as PDF, .docx, .xlsx or text" if name.endswith(OTHER_OFFICE) else ""
        raise Unreadable(f"it is not text{hint}")
    limit = LARGEST_DOCUMENT if is_document else LARGEST_TEXT
    whole = start if len(start) < SNIFFED else file.read(limit + 1)
    if len(whole) > limit:
        raise Unreadable(f"it is larger than {limit // MB} MB. Split it")
    return whole


def recipe(name: str) -> bytes:
    """Raise it for a kind of file that would be cut differently, so that those are read again."""
    return b"2" if name.lower().endswith(tables.CSV) else b"1"


def passages_of(name: str, data: bytes) -> list[Passage]:
    name = name.lower()
    if _is_pdf(name, data):
        found = [
            each._replace(line=None, page=number)
            for number, text in enumerate(_pages(data), 1)
            for each in passages.split(_clean(text))
        ]
        if not found:
            raise Unreadable("the PDF has no text. If it is a scan, run it through OCR")
    elif office.is_workbook(name, data):
        found = _bounded(_of_workbook(data))
    elif (is_word := office.is_office(name, data)) or name.endswith(HTML):
        text = _clean(docx.text(data) if is_word else html_text.as_markdown(_text(data)))
        found = [each._replace(line=None) for each in passages.split(text, markdown=True)]
    elif name.endswith(tables.CSV):
        found = _of_csv(_clean(_text(data)))
    else:
        text = _clean(_text(data))
        found = passages.split(text, markdown=name.endswith(MARKDOWN), titled=name.endswith(PROSE))
    if not found:
        raise Unreadable("it has no text")
    return found


def _of_csv(text: str) -> list[Passage]:
    try:
        lines, rows, _ = tables.parse(text)
    except (tables.UnclosedQuote, csv.Error):
        return passages.split(text)
    return _bounded(table_passages.split(lines, rows, "", clean=str))


def _of_workbook(data: bytes) -> Iterator[Passage]:
    for sheet in xlsx.sheets(data):
        # A pasted key takes a row for each of its lines.
        _refuse_keys("\n".join(cell for row in sheet.rows for cell in row))
        yield from table_passages.split(sheet.lines, sheet.rows, _clean(sheet.name), _clean)


def _bounded(rows: Iterable[Passage]) -> list[Passage]:
    found, size = [], 0
    for passage in rows:
        found.append(passage)
        if (size := size + len(passage.text)) > LARGEST_TABLE:
            raise Unreadable(f"its rows make over {LARGEST_TABLE // MB} MB of text. Split it")
    return found


def _text(data: bytes) -> str:
    if (text := plain_text.decode(data)) is None:
        raise Unreadable("it is not text")
    return text


def _is_pdf(name: str, data: bytes) -> bool:
    return name.endswith(".pdf") or pdf.is_pdf(data)


def _refuse_keys(text: str) -> None:
    if PRIVATE_KEY.search(text):
        raise Unreadable("it holds a private key")


def _clean(text: str) -> str:
    _refuse_keys(text)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return secrets.hide_keys(CONTROL.sub("", valid_text(text)))


def _pages(data: bytes) -> list[str]:
    pages, size = [], 0
    with contextlib.closing(pdf.pages(data)) as texts:
        for text in texts:
            pages.append(text)
            if (size := size + len(text)) > LARGEST_TEXT:
                raise Unreadable(f"it has over {LARGEST_TEXT // MB} MB of text. Split it")
    return pages


def printable(path: str) -> str:
    """A path as a source's name. Bytes that are not UTF-8 are spelled out."""
    return secrets.hide_keys(os.fsencode(path).decode(errors="backslashreplace"))

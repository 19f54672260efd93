"""From a file's bytes, as people save them, to its passages."""

import contextlib
import os
import re

from chordal_cluster import secrets
from chordal_cluster.extraction import html_text, pdf, plain_text
from chordal_cluster.search import passages
from chordal_cluster.search.passages import Passage
from chordal_cluster.search.walk import FoundFile
from chordal_schemas.errors import Unreadable
from chordal_schemas.size_limits import valid_text

LARGEST_TEXT = 10 * 2**20
LARGEST_PDF = 100 * 2**20
MARKDOWN = (".md", ".markdown", ".mdx")
HTML = (".html", ".htm", ".xhtml")
PROSE = (*MARKDOWN, ".txt", ".text", ".rst", ".adoc")
OFFICE = (".doc", ".docx", ".odt", ".ppt", ".pptx", ".xls", ".xlsx")
PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----(\s|\\n)+[\w+/:-]{8}")

SNIFFED = 8192
CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def content(file: FoundFile) -> bytes:
    """All of a file that may be worth reading. Raises `Unreadable` or `OSError`."""
    name, start = file.path.name.lower(), file.read(SNIFFED)
    is_pdf = _is_pdf(name, start)
    if not is_pdf and plain_text.decode(start) is None:
        hint = ". Save it as PDF, HTML or text" if name.endswith(OFFICE) else ""
        raise Unreadable(f"it is not text{hint}")
    limit = LARGEST_PDF if is_pdf else LARGEST_TEXT
    whole = start if len(start) < SNIFFED else file.read(limit + 1)
    if len(whole) > limit:
        raise Unreadable(f"it is larger than {limit // 2**20} MB. Split it")
    return whole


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
    elif name.endswith(HTML):
        text = _clean(html_text.as_markdown(_text(data)))
        found = [each._replace(line=None) for each in passages.split(text, markdown=True)]
    else:
        text = _clean(_text(data))
        found = passages.split(text, markdown=name.endswith(MARKDOWN), titled=name.endswith(PROSE))
    if not found:
        raise Unreadable("it has no text")
    return found


def _text(data: bytes) -> str:
    if (text := plain_text.decode(data)) is None:
        raise Unreadable("it is not text")
    return text


def _is_pdf(name: str, data: bytes) -> bool:
    return name.endswith(".pdf") or pdf.is_pdf(data)


def _clean(text: str) -> str:
    if PRIVATE_KEY.search(text):
        raise Unreadable("it holds a private key")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return secrets.hide_all(CONTROL.sub("", valid_text(text)))


def _pages(data: bytes) -> list[str]:
    pages, size = [], 0
    with contextlib.closing(pdf.pages(data)) as texts:
        for text in texts:
            pages.append(text)
            if (size := size + len(text)) > LARGEST_TEXT:
                raise Unreadable(f"it has over {LARGEST_TEXT // 2**20} MB of text. Split it")
    return pages


def printable(path: str) -> str:
    """A path as a source's name. Bytes that are not UTF-8 are spelled out."""
    return secrets.hide_all(os.fsencode(path).decode(errors="backslashreplace"))

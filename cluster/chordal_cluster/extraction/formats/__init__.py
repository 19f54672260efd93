"""Tells a file's format, mostly by its content, and calls that format's reader.

A reader is a function of the file's bytes that returns a `Reading`. It need not catch its library's
errors. Readers are imported only when a file needs them.
"""

import importlib
import re
import unicodedata
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, cast

from chordal_cluster.extraction import markup
from chordal_cluster.extraction.reading import Part, Reading
from chordal_schemas.errors import Unreadable
from chordal_schemas.size_limits import MB
from chordal_schemas.text import clip, valid_text

READERS = {
    "text": "text:read",
    "CSV": "text:read_csv",
    "HTML": "html:read",
    "sheet saved as text": "html:read_as_sheet",
    "image": "image:read",
    "PDF": "pdf.document:read",
    "Word document": "office.docx:read",
    "presentation": "office.pptx:read",
    "OpenDocument text": "office.odt:read",
    "RTF document": "office.rtf:read",
    "workbook": "sheets.xlsx:read",
    "old workbook": "sheets.xls:read",
    "OpenDocument spreadsheet": "sheets.ods:read",
    "mail": "mail.eml:read",
    "mailbox": "mail.eml:read_mailbox",
    "Outlook message": "mail.msg:read",
    "Office file": "containers:read_ole",
    "archive": "containers:read_zip",
}
NEED_NO_PARSER = ("text", "CSV")
CSV = (".csv", ".tsv")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
HTML = (".html", ".htm", ".xhtml")
DOCUMENTS = (*WORKBOOKS, ".pdf", ".docx", ".doc", ".pptx", ".ppt", ".odt", ".rtf", ".msg", ".pages")
OLE_START = b"\xd0\xcf\x11\xe0"
IMAGE_START = re.compile(rb"(?s)\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*")
OLD_EXCEL_START = re.compile(rb"\x09[\0\2\4\x08][\4\6\x08\x10]\0")
HTML_START = re.compile(rb"(?i)<(html|table|body)\b")
DEEPEST = 10
MOST_CHARACTERS = 50 * MB
_depth = ContextVar("depth", default=0)


class NotText(Unreadable):
    """Nor is it a document of any kind, so nobody would expect to find words in it."""


class NestedTooDeep(Unreadable):
    pass


def of(name: str, content: bytes, html_as_source: bool = False) -> str:
    """Many exports are not what their names say: an .xls may be HTML, and a .doc RTF or mail."""
    ending, start = PurePosixPath(name).suffix.lower(), content[:2048]
    if start.startswith(b"%PDF-") or (ending == ".pdf" and b"%PDF-" in start):
        return "PDF"
    if start.startswith(OLE_START):
        return "Office file"
    if start.startswith(b"PK\3\4"):
        is_document = b"mimetypeapplication/vnd.oasis" in start or b".rels" in content
        return "archive" if is_document or ending in (*DOCUMENTS, ".zip") else "text"
    if start.startswith(b"{\\rtf"):
        return "RTF document"
    if IMAGE_START.match(start):
        return "image"
    if ending in WORKBOOKS:
        return "old workbook" if OLD_EXCEL_START.match(start) else "sheet saved as text"
    is_web_archive = ending == ".doc" and b"mime-version:" in start.lower()
    if ending in (".eml", ".mht", ".mhtml") or is_web_archive:
        return "mail"
    if ending == ".mbox":
        return "mailbox"
    if (ending in HTML and not html_as_source) or (ending == ".doc" and HTML_START.search(start)):
        return "HTML"
    return "CSV" if ending in CSV else "text"


def is_editable(name: str, content: bytes) -> bool:
    """Whether `Read` shows it as it is written."""
    if (format := of(name, content, html_as_source=True)) == "sheet saved as text":
        return not HTML_START.search(content)
    return format in NEED_NO_PARSER


def _call(format: str, function: str, *arguments: object) -> Any:
    module, _, name = function.partition(":")
    reader = getattr(importlib.import_module(f".{module}", __name__), name)
    try:
        return reader(*arguments)
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # Few libraries have errors of their own for a malformed file.
        raise Unreadable(f"the {format} is damaged. Open it and save it again") from error


def read(format: str, content: bytes) -> Reading:
    found: Reading = _call(format, READERS[format], content)
    if not found.is_verbatim:
        if sum(len(part.body) for part in found.parts) > MOST_CHARACTERS:
            raise Unreadable(f"it has over {MOST_CHARACTERS // MB} MB of text. Split it")
        for part in found.parts:
            part.body = unicodedata.normalize("NFC", valid_text(part.body))
    return found


def check_depth(depth: int) -> None:
    if depth > DEEPEST:
        raise NestedTooDeep(
            f"its attachments are nested over {DEEPEST} deep. Save the inner ones as files"
        )


def read_inside(name: str, content: bytes) -> Reading:
    """A file that another holds."""
    check_depth(_depth.get() + 1)
    token = _depth.set(_depth.get() + 1)
    try:
        return read(of(name, content), content)
    finally:
        _depth.reset(token)


def add_attachment(reading: Reading, name: str, content: bytes) -> None:
    """One that cannot be read spoils nothing else."""
    try:
        inner = read_inside(name, content)
    except NestedTooDeep:
        raise
    except Unreadable as why:
        inner = Reading([Part(markup.unread("attachment"))], [f"It cannot be read: {why}."])
    for part in inner.parts:
        if part.picture and part.picture.content is None:
            part.picture = replace(part.picture, content=content)
    add_read_attachment(reading, name, inner)


def add_read_attachment(reading: Reading, name: str, inner: Reading) -> None:
    name = valid_text(clip(" ".join(name.split()), 200))
    reading.parts.append(Part(f'[Attachment "{name}"]', attachment=name))
    for part in inner.parts:
        inside = f"{name} > {part.attachment}" if part.attachment else name
        reading.parts.append(replace(part, attachment=inside))
    reading.notes += [f'Attachment "{name}": {note}' for note in inner.notes]


def images(pages: Sequence[tuple[bytes, int]]) -> list[tuple[bytes, str]]:
    """Each is a page of a PDF or of an image file. They come with their media types."""
    kinds = {"image": "image:as_image", "PDF": "pdf.document:as_image"}
    named = [("image" if IMAGE_START.match(each[0]) else "PDF", each) for each in pages]
    return [_call(kind, kinds[kind], *each) for kind, each in named]


def main_text(html: str, url: str) -> Reading:
    return cast(Reading, _call("page", "html:main_text", html, url))

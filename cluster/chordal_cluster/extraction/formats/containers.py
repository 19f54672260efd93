"""Finds the format inside a zip archive or an OLE file, in which most office formats come."""

import io
import zipfile

from chordal_cluster.extraction import formats
from chordal_cluster.extraction.reading import Reading
from chordal_schemas.errors import Unreadable

LOCKED = "it needs a password. Open it, and save a copy without one"
OPEN_DOCUMENT = b"application/vnd.oasis.opendocument."


def _convert(kind: str, ending: str) -> Unreadable:
    return Unreadable(
        f"it is {kind}. Save it as .{ending}, or convert it with: "
        f"soffice --headless --convert-to {ending} FILE"
    )


def read_zip(content: bytes) -> Reading:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if any(part.flag_bits & 1 for part in archive.infolist()):
            raise Unreadable(LOCKED)
        names, kind = [name.lower().replace("\\", "/") for name in archive.namelist()], b""
        if "mimetype" in archive.namelist():
            with archive.open("mimetype") as file:
                kind = file.read(100).removeprefix(OPEN_DOCUMENT)
    folders = {name.partition("/")[0] for name in names}
    if "xl/workbook.bin" in names:
        raise _convert("a binary Excel workbook", "xlsx")
    for folder, format in ("word", "Word document"), ("ppt", "presentation"), ("xl", "workbook"):
        if folder in folders:
            return formats.read(format, content)
    for start, format in (b"text", "text"), (b"spreadsheet", "spreadsheet"):
        if kind.startswith(start):
            return formats.read(f"OpenDocument {format}", content)
    if kind.startswith(b"presentation"):
        raise _convert("an OpenDocument presentation", "pptx")
    if "content.xml" in names or "_rels/.rels" in names or "index/document.iwa" in names:
        raise Unreadable("it is a kind of document that Chordal does not read. Export it as PDF")
    raise Unreadable("it is a zip archive. Unpack it")


def read_ole(content: bytes) -> Reading:
    import olefile

    try:
        with olefile.OleFileIO(io.BytesIO(content)) as file:
            names = {each.name.lower() for each in file.root.kids}
    except Exception:
        names = {"encryptedpackage"} if "EncryptedPackage".encode("utf-16-le") in content else set()
    if "encryptedpackage" in names:
        raise Unreadable(LOCKED)
    if "worddocument" in names:
        raise _convert("a Word 97-2003 document", "docx")
    if "powerpoint document" in names:
        raise _convert("a PowerPoint 97-2003 presentation", "pptx")
    if names & {"workbook", "book"}:
        return formats.read("old workbook", content)
    if any(name.startswith("__substg1.0_") for name in names):
        return formats.read("Outlook message", content)
    raise Unreadable(
        "it is damaged, or in a format of Office 2003 that Chordal does not read. Open it and "
        "save it as .docx, .xlsx, .pptx or PDF, or convert it with LibreOffice"
    )

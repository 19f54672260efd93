"""How many rows, lines or pages a cited file has, and its text, with the standard library alone."""

import csv
import functools
import html
import io
import re
import shutil
import sqlite3
import subprocess
import zipfile
import zlib
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Contents:
    text: str
    counts: dict
    """By "row", "line" or "page". The file has none of a kind that is missing. None is unknown."""
    whole: bool = True
    """False if some of the text may have been missed."""


@functools.cache
def contents(source):
    file = Path(source)
    data = file.read_bytes()
    if data.startswith(b"%PDF-"):
        return of_pdf(file, data)
    if data.startswith(b"SQLite format 3"):
        return of_database(file)
    if data.startswith(b"PK\3\4"):
        return of_office_file(file)
    text = decoded(data)
    lines = len(text.splitlines())
    if file.suffix.lower() not in (".csv", ".tsv"):
        pages = text.rstrip().count("\f") + 1
        return Contents(text, {"row": lines, "line": lines, "page": pages})
    csv.field_size_limit(len(text) + 1)
    delimiter = max(",;\t|", key=text[:2000].count)
    rows = list(csv.reader(io.StringIO(text.rstrip(), ""), delimiter=delimiter))
    return Contents(text, {"row": len(rows), "line": lines})


def decoded(data):
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeError:
        return data.decode("cp1252", "replace")


def sheet_names(source):
    with zipfile.ZipFile(source) as archive:
        listing = archive.read("xl/workbook.xml").decode(errors="replace")
    return [html.unescape(name) for name in re.findall(r'sheet [^>]*?name="([^"]*)"', listing)]


def of_office_file(file):
    with zipfile.ZipFile(file) as archive:
        wanted = r"word/(document|\w+notes)\w*\.xml|xl/(sharedStrings|worksheets/\w+)\.xml"
        wanted += r"|ppt/(slides|notesSlides)/\w+\.xml|content\.xml"
        names = [name for name in archive.namelist() if re.fullmatch(wanted, name)]
        xml = "".join(archive.read(name).decode(errors="replace") for name in names)
    kept = re.sub(r"<w:(delText|instrText)\b[^>]*>[^<]*", "", xml)
    spaced = re.sub(r"</(w:p|a:p|text:[ph]|si|c)>|<w:(br|tab)\b[^>]*>", " ", kept)
    text = html.unescape(re.sub(r"<[^>]*>", "", spaced))
    if file.suffix.lower() == ".docx":
        # Word lays out its pages only when it shows them.
        return Contents(text, {"row": len(re.findall(r"</w:tr>", xml)), "line": None, "page": None})
    filled = re.findall(r'<c [^>]*?r="[A-Z]+(\d+)"[^>]*(?<!/)>', xml)
    return Contents(text, {"row": max(map(int, filled), default=None), "line": None})


def of_database(file):
    cells, most = [], 0
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?immutable=1", uri=True)) as db:
        db.text_factory = decoded
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            rows = db.execute('SELECT * FROM "{}"'.format(name.replace('"', '""'))).fetchall()
            most = max(most, len(rows))
            cells += [name, *(str(cell) for row in rows for cell in row)]
    return Contents(" ".join(cells), {"row": most})


def of_pdf(file, data):
    if shutil.which("pdftotext"):
        ran = subprocess.run(["pdftotext", file.resolve(), "-"], capture_output=True)
        if ran.returncode == 0:
            text = decoded(ran.stdout)
            return Contents(text, {"row": None, "line": None, "page": text.count("\f")})
    for stream in re.findall(rb"(?s)stream\r?\n(.*?)endstream", data):
        with suppress(zlib.error):
            data += zlib.decompressobj().decompress(stream)
    pages = len(re.findall(rb"/Type\s*/Page\b", data)) or None
    drawn = b" ".join(re.findall(rb"(?s)\bBT\b.*?\bET\b", data))
    text = b"".join(re.findall(rb"\(((?:[^()\\]|\\.)*)\)", drawn)).decode("cp1252", "replace")
    return Contents(text, {"row": None, "line": None, "page": pages}, whole=False)

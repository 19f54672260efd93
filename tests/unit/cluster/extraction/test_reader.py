"""One function reads every format, once, in a process that a bad file cannot take down."""

import os
import subprocess
import sys

import pytest

from chordal_cluster.extraction import reader, reader_process
from chordal_schemas.errors import Unreadable
from harness.files.office import LOCKED, document, open_document, paragraph, workbook, zipped
from harness.files.ole import compound_file
from harness.waiting import has_ended, until

BOMB = b"<p/>" * 2**21


@pytest.mark.parametrize(
    ("name", "make", "reason"),
    [
        ("a.doc", lambda: compound_file({"WordDocument": b"x"}), "--convert-to docx"),
        ("a.ppt", lambda: compound_file({"PowerPoint Document": b"x"}), "--convert-to pptx"),
        ("a.doc", lambda: LOCKED[:600], "save it as .docx"),
        ("a.xlsb", lambda: zipped({"_rels/.rels": "", "xl/workbook.bin": "x"}), "Save it as .xlsx"),
        ("a.odp", lambda: open_document("presentation", ""), "Save it as .pptx"),
        ("a.pages", lambda: zipped({"Index/Document.iwa": "x"}), "Export it as PDF"),
        ("a.zip", lambda: zipped({"a.txt": "x"}), "Unpack it"),
        ("a.bin", lambda: bytes(99), "binary file of 99 bytes"),
        ("a.xlsx", lambda: LOCKED, "needs a password"),
        ("a.xlsx", lambda: workbook(A=[[1]])[:900], "damaged"),
        ("a.docx", lambda: zipped({"word/document.xml": "<open>"}), "damaged"),
        ("a.pdf", lambda: b"%PDF-1.7 torn", "damaged"),
        ("a.docx", lambda: zipped({"word/document.xml": BOMB}), "zip bomb"),
        ("a.pptx", lambda: zipped({"ppt/presentation.xml": BOMB}), "zip bomb"),
        ("a.odt", lambda: open_document("text", BOMB.decode()), "zip bomb"),
        ("a.ods", lambda: open_document("spreadsheet", BOMB.decode()), "zip bomb"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_remedy(name, make, reason):
    with pytest.raises(Unreadable, match=reason):
        reader.read(name, make())


def test_a_file_is_parsed_once_whatever_its_name(monkeypatch):
    good, bad = document(paragraph("Read once")), b"%PDF-1.7 read once"
    first = reader.read("a.docx", good)
    with pytest.raises(Unreadable):
        reader.read("a.pdf", bad)
    monkeypatch.setattr(reader_process, "call", None)
    assert reader.read("copy of a.docx", good) is first and first.text == "Read once"
    with pytest.raises(Unreadable, match="damaged"):
        reader.read("a.pdf", bad)


@pytest.mark.parametrize(
    ("function", "argument", "reason"),
    [
        pytest.param(
            bytearray,
            3 * 2**30,
            "over 2 GB",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits memory."),
        ),
        (exec, "import os; os.abort()", "damaged"),
        (exec, "while True: pass", "takes over 0.1 s"),
    ],
)
def test_a_parser_that_runs_wild_is_stopped_and_the_next_file_is_read(
    monkeypatch, function, argument, reason
):
    monkeypatch.setattr(reader_process, "SECONDS", 0.1)
    with pytest.raises(Unreadable, match=reason):
        reader_process.call(function, 0, argument)
    assert reader_process.call(os.getppid, 0) == os.getpid()


def test_a_parser_ends_when_the_process_that_asked_is_killed(tmp_path):
    work = (
        f"import os\nopen({str(tmp_path / 'pid')!r}, 'w').write(f'{{os.getpid()}} ')\nwhile 1: pass"
    )
    code = f"import {reader_process.__name__} as readers; readers.call(exec, 0, {work!r})"
    with subprocess.Popen([sys.executable, "-c", code]) as parent:
        until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        parent.kill()
    until(lambda: has_ended((tmp_path / "pid").read_text()))


def test_no_parser_is_loaded_into_the_process_that_asks():
    code = (
        f"import sys, {reader.__name__} as reader; print(reader.read('a.html', b'<b>Hi').text, "
        "{'anydoc', 'lxml', 'openpyxl', 'pypdfium2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"Hi set()\n"

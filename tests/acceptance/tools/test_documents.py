"""Documents reach a model through every tool that reads files, and it is told what is missing."""

import json
import re
from email.message import EmailMessage

import pytest

from harness.files.office import LOCKED, document, paragraph, workbook
from harness.files.pdf import SCAN, image, pdf, rows
from harness.model import Failure, call, steps, subtask

TEAM = """
name: office
supervisor: {merge: collect}
workers:
  clerk: {tools: [Read, Edit, Grep, Search, SQL]}
  reader: {}
"""
CODE = ""
JPEG, PDF = "data:image/jpeg;base64,", "data:application/pdf;base64,"


@pytest.fixture
def folder(tmp_path):
    mail = EmailMessage()
    mail.set_content("See the okapi.", cte="base64")
    mail.add_attachment(
        rb"{\rtf1 A zebra {\strike 500}450}", "application", "rtf", filename="a.rtf"
    )
    animals = [
        ["kind", "n"],
        ["zebra", 4],
        ["gnu", 3],
        ["Total", 7],
        [],
        ["keeper", "pay"],
        ["Kim", 9],
    ]
    files = {
        "terms.docx": document(paragraph("Feed the zebra.")),
        "zoo.xlsx": workbook(Animals=animals),
        "locked.xlsx": LOCKED,
        "lease.pdf": pdf(rows(["No zebra in the flat."]), SCAN, SCAN + rows(["3"])),
        "typed.pdf": pdf(rows(["Typed."])),
        "scan.pdf": pdf(*[SCAN] * 9),
        "note.eml": mail.as_bytes(),
        "icon.png": image(),
    }
    (made := tmp_path / "papers").mkdir()
    for name, content in files.items():
        (made / name).write_bytes(content)
    return made


def results(running, folder, *calls):
    running.model.worker = steps(list(calls), "Done.")
    assert running.run(plan=[subtask("a", "clerk")], workspace=folder).state == "done"
    return running.model.asked[-1].results


def refusing(*kinds):
    def script(asked):
        is_refused = any(kind in asked.text for kind in kinds)
        return Failure(400, "image input is not supported") if is_refused else asked.prompt

    return script


def test_every_tool_reads_them(running, model, folder):
    reads = [call("Read", file_path=name) for name in ("terms.docx", "zoo.xlsx", "locked.xlsx")]
    terms, zoo, locked, grepped, lines, found, summed, edited = results(
        running,
        folder,
        *reads,
        call("Grep", pattern="zebra"),
        call("Grep", pattern="zebra", path="zoo.xlsx", output_mode="content"),
        call("Search", query="zebra"),
        call("SQL", query="SELECT sum(n) AS n, (SELECT pay FROM zoo_2) AS pay FROM zoo"),
        call("Edit", file_path="terms.docx", old_string="zebra", new_string="gnu"),
    )
    assert terms.endswith("1\tFeed the zebra.")
    assert "3\trow 2: zebra,4" in zoo and lines == "zoo.xlsx:3:row 2: zebra,4"
    assert "locked.xlsx cannot be read: it needs a password" in locked
    assert grepped.split("\n")[:4] == ["lease.pdf", "note.eml", "terms.docx", "zoo.xlsx"]
    assert re.findall(r"Not searched: (\S+?),? ", grepped) == [
        "lease.pdf",
        "locked.xlsx",
        "scan.pdf",
    ]
    assert "lease.pdf (page 2, page 3)" in grepped
    for passage in ("Feed the zebra.", "kind: zebra | n: 4", "A zebra ~~500~~ 450"):
        assert passage in found
    assert summed.startswith("n,pay\n7,9\n[1 row]") and '"Total 7" on line 4' in summed
    assert "read but not edited" in edited


def test_read_shows_scanned_pages_a_few_at_a_time_and_any_page_when_asked(running, model, folder):
    lease, scan, typed = results(
        running,
        folder,
        *(call("Read", file_path=name) for name in ("lease.pdf", "scan.pdf")),
        call("Read", file_path="typed.pdf", pages="1"),
    )
    sent = model.asked[-1].text
    assert sent.count(JPEG) == 2 + 8 + 1 and "Attached, lease.pdf, page 3:" in sent
    assert "[Warning: Not read: 2 scanned pages (page 2, page 3)." in lease
    assert "Go on with offset 25." in scan and "Typed." in typed


def test_a_model_that_takes_no_images_is_told_which_pages_it_has_missed(running, model, folder):
    model.worker = steps(call("Read", file_path="lease.pdf"), refusing(JPEG))
    assert running.run(plan=[subtask("a", "clerk")], workspace=folder).state == "done"
    told = "[Its images are not shown: lease.pdf, page 2, lease.pdf, page 3.]"
    assert "No zebra" in model.asked[-1].last and model.asked[-1].last.endswith(told)


def test_a_worker_with_no_tools_gets_their_text_and_the_pages_that_have_none(
    running, model, folder
):
    names = ["locked.xlsx", "terms.docx", "zoo.xlsx", "note.eml", "lease.pdf"]
    plan = [subtask(name.partition(".")[0], "reader", files=name) for name in names]
    locked, terms, zoo, note, lease = running.run(plan=plan, workspace=folder).subtasks
    assert "locked.xlsx cannot be read: it needs a password" in locked.error
    assert terms.output.endswith("The file terms.docx:\nFeed the zebra.")
    assert "row 3: gnu,3" in zoo.output and "See the okapi." in note.output
    assert "No zebra" in lease.output and "[Warning: Not read: 2 scanned pages" in lease.output
    assert sum(asked.text.count(JPEG) for asked in model.asked) == 2


def test_a_model_that_takes_no_pdfs_or_images_goes_on_only_if_it_has_text(running, model, folder):
    model.worker = refusing(PDF, JPEG)
    plan = [subtask(name, "reader", files=f"{name}.pdf") for name in ("typed", "lease", "scan")]
    typed, lease, scan = running.run(plan=plan, workspace=folder).subtasks
    assert "Typed." in typed.output
    assert "cannot be shown to you as pictures: lease.pdf, page 2" in lease.output
    assert scan.state == "failed" and "takes no images" in scan.error


def test_the_end_of_any_line_can_be_read(running, model, folder):
    (folder / "a.json").write_text("{}\n" + json.dumps(["x" * 70_000, "the end"]))
    (folder / "b.txt").write_text("word " * 1000 + "fin")
    short, first, second, third, grepped = results(
        running,
        folder,
        *(call("Read", file_path=name) for name in ("b.txt", "a.json")),
        call("Read", file_path="a.json", offset=2),
        call("Read", file_path="a.json", offset=2, column=60_001),
        call("Grep", pattern="the end", path="a.json", output_mode="content"),
    )
    assert short.endswith("word fin") and first.endswith("Go on with offset 2.]")
    assert second.endswith("Go on with offset 2 and column 60001.]")
    assert third.endswith('"the end"]') and (second + third).count("x") == 70_000
    assert grepped.startswith("a.json:2:[from column 69907] xxx") and "the end" in grepped


def test_the_read_command_prints_the_text_and_warns_on_stderr(running, folder):
    shown = running.cli("read", folder / "lease.pdf")
    assert shown.stdout.startswith("[Page 1]\nNo zebra in the flat.\n\n[Page 2]\n[Not read")
    found = json.loads(running.cli("read", folder / "lease.pdf", "--json").stdout)
    assert found == {"text": shown.stdout[:-1], "warnings": [shown.stderr[len("Warning: ") : -1]]}
    refused = running.cli("read", folder / "locked.xlsx")
    assert refused.status == 2 and "save a copy without one" in refused.stderr


def test_the_index_has_each_passages_place_and_says_what_it_lacks(running, folder):
    indexed = running.client.index(folder, scope="papers")
    skipped = {each.source.rpartition("/")[2]: each.reason for each in indexed.skipped}
    assert (
        sorted(skipped) == ["icon.png", "locked.xlsx", "scan.pdf"] and "OCR" in skipped["scan.pdf"]
    )
    (warned,) = indexed.warnings
    assert warned.source.endswith("lease.pdf") and "page 2, page 3" in warned.reason
    hits = running.client.search("zebra", scope="papers")
    places = {(hit.heading, hit.page, hit.line) for hit in hits}
    assert places >= {("", 1, None), ("Animals", None, 2), ('Attachment "a.rtf"', None, None)}

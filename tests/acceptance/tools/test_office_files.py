"""Word and Excel files reach a model through Read, Search, SQL and a subtask's `files`."""

import pytest

from harness.model import call, steps, subtask
from harness.office_files import LOCKED, document, paragraph, workbook

TEAM = """
name: office
supervisor: {merge: collect}
workers:
  clerk: {tools: [Read, Edit, Search, SQL]}
  reader: {}
"""
CODE = ""


@pytest.fixture
def folder(tmp_path):
    (made := tmp_path / "papers").mkdir()
    (made / "terms.docx").write_bytes(document(paragraph("Feed the zebra.")))
    (made / "zoo.xlsx").write_bytes(workbook(Animals=[["kind", "n"], ["zebra", 4], ["gnu", 3]]))
    (made / "locked.xlsx").write_bytes(LOCKED)
    return made


def test_the_tools_read_them(running, model, folder):
    reads = [call("Read", file_path=name) for name in ("terms.docx", "zoo.xlsx", "locked.xlsx")]
    others = [call("Search", query="zebra"), call("SQL", query="SELECT sum(n) AS n FROM zoo")]
    edit = call("Edit", file_path="terms.docx", old_string="zebra", new_string="gnu")
    model.worker = steps([*reads, *others, edit], "Done.")
    running.run(plan=[subtask("a", "clerk")], workspace=folder)

    terms, zoo, locked, found, summed, edited = model.asked[-1].results
    assert terms.endswith("1\tFeed the zebra.")
    assert "row 2: zebra,4" in zoo
    assert "locked.xlsx cannot be read: the workbook needs a password" in locked
    assert "Feed the zebra." in found and "kind: zebra | n: 4" in found
    assert summed == "n\n7\n[1 row]"
    assert "read but not edited" in edited


def test_a_worker_with_no_tools_is_shown_their_text(running, model, folder):
    plan = [subtask(file.stem, "reader", files=file.name) for file in sorted(folder.iterdir())]
    locked, terms, zoo = running.run(plan=plan, workspace=folder).subtasks
    assert "locked.xlsx cannot be read: the workbook needs a password" in locked.error
    assert terms.output.endswith("The file terms.docx:\nFeed the zebra.")
    assert "row 3: gnu,3" in zoo.output

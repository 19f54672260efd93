"""examples/research, with a scripted model that takes its figures from what the tools return."""

import csv
import json
import shutil
import subprocess
import sys
from collections import Counter

import pypdf
import pytest

from chordal.testing import ScriptedModel, call
from harness.files.office import document, paragraph, workbook
from harness.model import delegate, finish, steps, subtask
from harness.paths import ROOT

EXAMPLE = ROOT / "examples" / "research"
MAKERS = (
    "SELECT Manufacturer, count(*) AS chips FROM ml_hardware GROUP BY 1 ORDER BY 2 DESC LIMIT 1"
)
CHART = """\
import collections, csv
rows = csv.DictReader(open("ml_hardware.csv", encoding="utf-8", newline=""))
makers = collections.Counter(row["Manufacturer"] for row in rows).most_common(5)
with open("chart.svg", "w") as svg:
    svg.write('<svg xmlns="http://www.w3.org/2000/svg">')
    for i, (maker, n) in enumerate(makers):
        svg.write(f'<rect y="{i * 20}" width="{n}" height="15"/>')
        svg.write(f'<text x="{n}" y="{i * 20 + 12}">{maker},{n}</text>')
    svg.write("</svg>")
"""
UNREAD = "https://chips.example/forecast"


def write_report(asked):
    maker, chips = asked.prompt.partition("Manufacturer,chips\n")[2].split("\n")[0].split(",")
    text = f"{maker} has {chips} chips.[^1]\n\n![Chips](chart.svg)\n\n[^1]: ml_hardware.csv\n"
    if "no tool read it" not in asked.prompt:
        text += f"\nSales will triple ([forecast]({UNREAD})).\n"
    return call("Write", file_path="report.md", content=text) if asked.step == 0 else text


@pytest.mark.usefixtures("sandbox")
def test_the_team_reports_on_the_data_and_an_invented_citation_is_sent_back(
    chordal_client, public_data, tmp_path
):
    def result(asked):
        return asked.last

    scripts = {
        "researcher": steps([call("Read", file_path="SOURCE.md"), call("SQL")], "Surveyed."),
        "analyst": steps(call("SQL", query=MAKERS), result),
        "coder": steps(
            call("Write", file_path="chart.py", content=CHART),
            call("Bash", command="python3 chart.py"),
            "Drawn.",
        ),
        "tester": steps(call("Bash", command="cat chart.svg"), result),
        "writer": write_report,
    }
    scripts["supervisor"] = steps(
        delegate(
            subtask("survey", "researcher"),
            subtask("figures", "analyst", after=["survey"]),
            subtask("chart", "coder", after=["survey"]),
            subtask("verify", "tester", after=["figures", "chart"]),
            subtask("report", "writer", after=["figures", "verify"]),
        ),
        finish("The report is in report.md.", include=["report"]),
    )
    data = tmp_path / "data"
    data.mkdir()
    for file in (public_data / "ai_hardware").iterdir():
        shutil.copyfile(file, data / file.name)
    client = chordal_client(EXAMPLE, model=(model := ScriptedModel(scripts)))
    job = client.run("Report on the AI chip market.", workspace=data)

    assert job.state == "done", job.error
    assert [each.attempts for each in job.subtasks] == [1, 1, 1, 1, 2]
    assert f"{UNREAD} is cited, but no tool read it" in model.sent_to("writer")[-1].prompt
    client.apply(job.id, data)
    with (data / "ml_hardware.csv").open(newline="") as file:
        [(maker, chips)] = Counter(r["Manufacturer"] for r in csv.DictReader(file)).most_common(1)
    report = (data / "report.md").read_text()
    assert report.startswith(f"{maker} has {chips} chips.")
    assert report.strip() in job.answer
    assert UNREAD not in report
    assert f">{maker},{chips}<" in (data / "chart.svg").read_text()
    assert f">{maker},{chips}<" in job.subtasks[3].output


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("A.[^1]\n\n[^1]: data/chips.csv, by its maker", ""),
        ("[A](https://a.example/x_(y)#top), [B](./about.md) and https://a.example/x_(y).", ""),
        ("A.[^1]\n\n[^1]: data/sales.csv", "data/sales.csv is cited, but no tool read it"),
        ("A.[^1]\n\n[^1]: A market study, 2025", "A market study, 2025 is cited, but no tool"),
        ("See https://a.example/gone.", "https://a.example/gone is cited, but no tool read it"),
        ("[A](notes.md)", "notes.md is cited, but the team wrote it"),
        ("[A](about.md) and B.[2]", "[2] names no source"),
        ("[A](about.md) ![B](lost.svg)", "lost.svg is not a file"),
        ("A.", "cites no source"),
    ],
)
def test_the_check_passes_only_sources_that_a_tool_read(tmp_path, text, complaint):
    (tmp_path / "data").mkdir()
    for name in ("data/chips.csv", "data/sales.csv", "about.md", "notes.md", "chart.svg"):
        (tmp_path / name).write_text("x")
    (tmp_path / "report.md").write_text(f"![Chart](chart.svg)\n\n{text}\n")
    made = [
        ("SQL", {"query": "SELECT 'from sales' FROM chips"}, True),
        ("WebFetch", {"url": "https://a.example/x_(y)"}, True),
        ("WebFetch", {"url": "https://a.example/gone"}, False),
        ("Read", {"file_path": "about.md"}, True),
        ("Write", {"file_path": "notes.md"}, True),
        ("Read", {"file_path": "notes.md"}, True),
    ]
    assert_checked(tmp_path, made, complaint)


def assert_checked(folder, made, complaint):
    calls = [{"subtask": "a", "tool": t, "arguments": a, "worked": w} for t, a, w in made]
    ran = subprocess.run(
        [sys.executable, "-S", "-B", EXAMPLE / "check_report.py"],
        cwd=folder,
        input=json.dumps({"output": "Written.", "calls": calls}),
        capture_output=True,
        text=True,
    )
    assert (ran.returncode, len(ran.stderr.splitlines())) == ((1, 1) if complaint else (0, 0))
    assert complaint in ran.stderr


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("A.[^1]\n\n[^1]: chips.csv, rows 2-169, as of 2026", ""),
        ("A.[^1]\n\n[^1]: chips.csv, row 9999", "Row 9999 of chips.csv is cited"),
        ("A.[^1]\n\n[^1]: `chips.csv`, rows 3, 4 and 1,200", "Row 1,200 of"),
        ("A.[^1]\n\n[^1]: chips.csv, row 200", "Row 200 of"),
        ("A.[^1]\n\n[^1]: chips.csv, line 200", ""),
        ("A.[^1]\n\n[^1]: chips.csv:9999", "Line 9999 of"),
        ("A.[^1]\n\n[^1]: chips.csv, p. 2", "it has no pages"),
        ("Row 9999 is the fastest.[^1]\n\n[^1]: chips.csv", "Row 9999 of"),
        ("See [the data](chips.csv#L9999).", "Line 9999 of"),
        ("See [the data](chips.csv), row 9999.", "Row 9999 of"),
        ("A.[^1]\n\n[^1]: book.xlsx, row 2", ""),
        ("A.[^1]\n\n[^1]: book.xlsx, row 3", "Row 3 of"),
        ("See [it](paper.pdf#page=2).", ""),
        ("A.[^1]\n\n[^1]: paper.pdf, pp. 2-3", "Page 3 of"),
        ('It says "sales doubled".[^1]\n\n[^1]: paper.pdf', "paper.pdf. Quote it exactly"),
        ('It says "prices fell … last year."[^1]\n\n[^1]: about.md', ""),
        ('It says "prices rose. They\nwill again."[^1]\n\n[^1]: about.md', "is not in about.md"),
        ('A.[^1]\n\n[^1]: about.md, "fell by 15%"', "is not in about.md"),
        ("> Prices rose.[^1]\n\n[^1]: about.md", "is not in about.md"),
        ("It says “pay now”.[^1][^2]\n\n[^1]: about.md\n[^2]: terms.docx", ""),
        ("It says “pay later”.[^1]\n\n[^1]: terms.docx", "is not in terms.docx"),
        ('We call it "cheap". Prices fell.[^1]\n\n[^1]: about.md, `SELECT "a b"`', ""),
    ],
)
def test_the_check_fails_a_row_page_or_quotation_that_the_source_lacks(tmp_path, text, complaint):
    (tmp_path / "chips.csv").write_text("name,note\n" + 'chip,"two\nlines"\n' * 169)
    (tmp_path / "about.md").write_text("Prices\nfell by 1.5% last year.")
    (tmp_path / "terms.docx").write_bytes(document(paragraph("Pay now.")))
    (tmp_path / "book.xlsx").write_bytes(workbook(Q1=[["a"], [1]], Q2=[["b"]]))
    paper = pypdf.PdfWriter()
    for _ in range(2):
        paper.add_blank_page(100, 100)
    paper.write(tmp_path / "paper.pdf")
    made = [("Read", {"file_path": f.name}) for f in tmp_path.iterdir() if f.suffix != ".xlsx"]
    made.append(("SQL", {"query": "SELECT * FROM book_Q1"}))
    (tmp_path / "chart.svg").write_text("x")
    (tmp_path / "report.md").write_text(f"![Chart](chart.svg)\n\n{text}\n")
    assert_checked(tmp_path, [(*each, True) for each in made], complaint)

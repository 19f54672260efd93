"""From a file's rows or pages to a table, and out again in every face."""

import csv
import io
import json
import re
import sys

import openpyxl
import pytest

import chordal
from harness.files import office, pdf
from harness.model import subtask
from harness.packs import items_in, reading
from harness.terminal import Terminal

TEAM = """
name: tables
workers:
  reader: {tries: 1}
  echo: {function: "tools.py:echo"}
supervisor: {merge: collect, allow_failures: "100%"}
"""
CODE = "def echo(assignment): return assignment.input"
TICKETS = [
    ["id", "product", "text"],
    ["007", "old", "The kettle leaks, refund me"],
    ["8", "=1+1", 'A "toaster"\nquestion'],
    ["9", "-3", "blur"],
]
MAP = "Read this ticket", "--field", "product", "--field", "refund:bool"


def as_csv(rows, **how):
    csv.writer(text := io.StringIO(), **how).writerows(rows)
    return text.getvalue()


@pytest.fixture
def tickets(tmp_path, model):
    def read(text):
        if "blur" in text:
            return {"give_up": "It is a blur."}
        return {
            "product": "@kettle" if "kettle" in text else "toaster",
            "refund": "refund me" in text,
        }

    model.worker = reading(read)
    (path := tmp_path / "tickets.csv").write_text(as_csv(TICKETS))
    return path


@pytest.fixture
def mapped(running, tickets):
    return running.client.map(tickets, "Read this ticket", ["product", "refund:bool"], timeout=60)


def test_map_prints_a_row_for_each_item_with_no_planning_call(running, model, tickets):
    ran = running.cli("map", tickets, *MAP, "--column", "text")
    assert [*csv.reader(io.StringIO(ran.stdout))] == [
        ["id", "item_product", "text", "product", "refund", "state", "error"],
        ["007", "old", TICKETS[1][2], "'@kettle", "true", "done", ""],
        ["8", "'=1+1", TICKETS[2][2], "toaster", "false", "done", ""],
        ["9", "-3", "blur", "", "", "failed", "It gave up: It is a blur."],
    ]
    assert (ran.status, len(model.asked), "007" in model.asked[0].prompt) == (0, 1, False)
    assert 'Read 2 of 3 items in "results"; 1 failed.' in ran.stderr


def test_exports_keep_types_and_make_no_formula(running, mapped, tmp_path):
    for kind in ("xlsx", "jsonl"):
        assert running.cli("table", mapped.id, "--output", tmp_path / f"out.{kind}").status == 0
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [*sheet.values][1][:5] == ("007", "old", TICKETS[1][2], "@kettle", True)
    assert (sheet["A3"].value, sheet["B3"].value, sheet["B3"].data_type) == ("8", "=1+1", "s")
    lines = [*map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())]
    assert (
        lines == running.cli("table", mapped.id, "--json").json == running.client.table(mapped.id)
    )
    assert (lines[1]["item_product"], lines[1]["refund"]) == ("=1+1", False)


def test_an_export_never_replaces_the_file_that_was_read(running, mapped, tickets):
    with pytest.raises(chordal.InputError, match="a file that the job was given"):
        running.client.table(mapped.id, output=tickets)


def test_hidden_columns_stay_hidden_in_later_stages(running):
    plan = [subtask("a", "echo", each="$input", columns="text"), subtask("b", "echo", each="a")]
    plan.append(subtask("c", "echo", each="b", columns="label"))
    job = running.run(input=[{"text": "hi", "label": "x"}], plan=plan)
    assert job.answer == [{"text": "hi"}, {"text": "hi"}, {"label": "x"}]


def test_a_later_stage_sizes_its_packs_by_the_columns_that_it_sees(running, model):
    model.worker = reading(lambda text: "Read.")
    plan = [subtask("a", "reader", each="$input", columns="text", pack="auto")]
    plan.append(subtask("b", "reader", each="a", pack="auto"))
    given = [{"text": "hi", "long": "x" * 5000}] * 4
    assert running.run(input=given, plan=plan, limits={"subtasks": 2}).answer == ["Read."] * 8


def test_a_pattern_is_checked_at_once_against_the_files_of_a_followed_job(running, tickets):
    plan = [subtask("a", "echo", each="$rows/tickets.csv")]
    first = running.run(plan=plan, workspace=tickets.parent)
    with pytest.raises(chordal.InputError, match="matches no file"):
        running.submit(plan=[subtask("a", "echo", each="$files/*.pdf")], follow=first.id)
    assert running.run(plan=plan, follow=first.id).answer == first.answer


def test_map_says_each_thing_once(running, tickets):
    (tickets.parent / "note.txt").write_text("A toaster.")
    said = running.cli("map", tickets.parent, *MAP).stderr
    assert (said.count("tables is one item"), said.count("Read 1 of 2")) == (1, 1)


def test_a_row_with_nothing_to_read_fails_with_no_call(running, model, tickets):
    tickets.write_text("id,text\n1,kettle\n2,\n3,toaster\n")
    rows = running.cli("map", tickets, *MAP, "--column", "text", "--json").json
    assert [row["error"] for row in rows] == [None, "The item is empty.", None]
    assert [len(items_in(each)) for each in model.asked] == [2]


def test_a_field_and_a_column_that_are_both_named_state_are_told_apart(running, model, tickets):
    tickets.write_text("state,text\nCA,We moved to Ohio\n")
    model.worker = reading(lambda text: {"state": "OH"})
    [row] = running.cli("map", tickets, "Where now?", "--field", "state", "--json").json
    assert (row["item_state"], row["output_state"], row["state"]) == ("CA", "OH", "done")


def test_a_samples_export_says_how_to_write_it_again(running, tickets, tmp_path):
    said = running.cli("map", tickets, *MAP, "--sample", "1", "--output", tmp_path / "a b.csv")
    assert re.search(r"again with: chordal table \w+ --output '.*a b.csv'", said.stderr)


def test_map_takes_a_json_list_and_fields_by_name(running, model, tmp_path):
    (tmp_path / "a.json").write_text('[{"n": 1}, {"n": 2}]')
    model.worker = reading(lambda text: {"odd": "1" in text})
    job = running.client.map(tmp_path / "a.json", "Is it odd?", {"odd": "bool"}, timeout=60)
    assert [(row["n"], row["odd"]) for row in running.client.table(job.id)] == [
        (1, True),
        (2, False),
    ]


def test_sql_reads_a_groups_table_whole_and_typed(running):
    given = [{"n": str(n), "price": f"{n},000.50"} for n in range(1, 301)]
    job = running.run(input=given, plan=[subtask("my-rows", "echo", each="$input", columns="n")])
    found = running.client.table(job.id, sql="SELECT item_n, price FROM my_rows WHERE item_n > 9")
    assert (len(found), found[0]) == (291, {"item_n": 10, "price": 10_000.5})
    for query, why in [
        ("DELETE FROM my_rows", "only reads"),
        ("SELECT * FROM x", "my_rows"),
        ("SELECT x FROM my_rows", "price"),
    ]:
        with pytest.raises(chordal.InputError, match=why):
            running.client.table(job.id, sql=query)


def test_every_face_says_how_many_failed(running, server, mapped, tmp_path):
    line, http = 'Read 2 of 3 items in "results"; 1 failed.', server.http("viewer")
    assert "1 of 3 items failed." in http.get(f"/jobs/{mapped.id}").text
    pages = [running.client.report(mapped.id)]
    running.client.export(mapped.id, tmp_path / "all")
    pages += [running.cli("status", mapped.id).stdout, (tmp_path / "all/README.md").read_text()]
    assert [line in each.replace("&#34;", '"') for each in [mapped.answer, *pages]] == [True] * 4
    assert "done, 1 item failed" in running.cli("jobs", "--last", "1").stdout
    assert ">1 failed<" in http.get("/jobs").text
    [group] = http.get(f"/v1/jobs/{mapped.id}").json()["groups"]
    assert (group["items"], group["done"], group["failed"]) == (3, 2, 1)
    table = http.get(f"/v1/jobs/{mapped.id}/tables/results", params={"format": "xlsx"})
    assert "attachment" in table.headers["content-disposition"]
    assert openpyxl.load_workbook(io.BytesIO(table.content)).active.max_row == 4
    assert http.get(f"/v1/jobs/{mapped.id}/tables/other").status_code == 404


def test_a_terminal_shows_a_bar_and_a_sample_can_be_resumed(running, model, tickets):
    tickets.write_text(as_csv([["text"], *([f"kettle {n}"] for n in range(60))]))
    command = [sys.executable, "-m", "chordal", "map", tickets, *MAP, "--sample", "3"]
    terminal = Terminal(command, running)
    assert terminal.wait() == 3
    assert f"{'█' * 10} 3 of a sample of 3" in terminal.screen
    assert terminal.screen.count("@kettle") == 3 and ",queued," not in terminal.screen
    job = re.search(r"chordal resume (\w+)", terminal.screen)[1]
    assert "has 57 items still to run" in running.cli("table", job).stderr
    running.client.resume(job)
    assert running.wait(job).answer == 'Read 60 of 60 items in "results".'
    assert sum(len(items_in(each)) for each in model.asked) == 60


ROWS = [["name", "note"], ["Zoë", "a, b"], ["Bo", "12.50"]]
SAVED = {
    "a.csv": as_csv(ROWS).encode("utf-8-sig"),
    "b.csv": as_csv(ROWS, delimiter=";").encode("utf-16"),
    "c.tsv": as_csv(ROWS, delimiter="\t").encode(),
    "d.xlsx": office.workbook(Empty=[], People=ROWS),
    "e.jsonl": "\r\n".join(
        json.dumps(dict(zip(ROWS[0], e, strict=True))) for e in ROWS[1:]
    ).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_rows_and_input_read_every_kind_of_table_alike(running, tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    plan = [subtask("a", "echo", each=f"$rows/{name}"), subtask("b", "echo", each="$input")]
    job = running.run(plan=plan, workspace=tmp_path, input=tmp_path / name)
    assert job.answer == [{"name": "Zoë", "note": "a, b"}, {"name": "Bo", "note": "12.50"}] * 2


def test_a_row_that_is_left_out_is_named_and_a_sheet_can_be_chosen(running, tmp_path):
    sales = [["shop", "euros"], ["North", 30], ["South", 12], ["West", 5], ["Total", 47]]
    (tmp_path / "b.xlsx").write_bytes(office.workbook(People=ROWS, Sales=sales))
    with pytest.raises(chordal.InputError, match=r"b\.xlsx#People, b\.xlsx#Sales"):
        running.submit(plan=[subtask("a", "echo", each="$rows/b.xlsx")], workspace=tmp_path)
    job = running.run(plan=[subtask("a", "echo", each="$rows/b.xlsx#Sales")], workspace=tmp_path)
    assert len(job.answer) == 3 and '"Total 47" on line 5' in job.warnings[0]
    assert running.cli("table", job.id).stderr == f"{job.warnings[0]}\n"


def test_chunks_account_for_every_page_and_for_what_cannot_be_read(running, tmp_path):
    pages = [
        pdf.rows(*([f"Page {n} line {i} of the long report"] for i in range(45)))
        for n in range(1, 11)
    ]
    (tmp_path / "a.pdf").write_bytes(pdf.pdf(*pages))
    (tmp_path / "b.bin").write_bytes(bytes(100))
    (tmp_path / "c.png").write_bytes(pdf.image())
    job = running.run(plan=[subtask("a", "echo", each="$chunks/*")], workspace=tmp_path)
    assert [each["where"] for each in job.answer] == ["pages 1-5", "pages 6-10"]
    assert (
        "\n\n".join(e["text"] for e in job.answer) == running.client.read(tmp_path / "a.pdf").text
    )
    failed = [row for row in running.client.table(job.id) if row["state"] == "failed"]
    assert [(row["item_file"], row["item_file"] in row["error"]) for row in failed] == [
        ("b.bin", True),
        ("c.png", True),
    ]


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--field", "a:colour"], "Choose text, number, bool, date, dmy or mdy"),
        (["--field", "a", "--field", "a"], "Two fields are named"),
        (["--field", "a,b"], "has a comma in its name"),
        (["--field", "a", "--column", "txt"], 'Did you mean "text"?'),
        (["--field", "a", "--output", "out.pdf"], "should end in .csv, .jsonl or .xlsx"),
        (["--field", "a", "--output", "TICKETS"], "would replace"),
    ],
)
def test_a_mistake_is_refused_before_any_call(running, model, tickets, flags, why):
    ran = running.cli("map", tickets, "Read.", *(tickets if e == "TICKETS" else e for e in flags))
    assert (ran.status, why in ran.stderr, model.asked) == (2, True, [])


def test_a_secret_in_a_file_reaches_no_model_and_no_table(running, model, tmp_path):
    key = running.environment["OPENAI_API_KEY"]
    (tmp_path / "a.csv").write_text(f"note\nOur key is {key}\n")
    plan = [subtask(kind, "reader", each=f"${kind}/a.csv") for kind in ("rows", "chunks")]
    job = running.run(plan=plan, workspace=tmp_path)
    assert ["Our key is [hidden]" in each.prompt for each in model.asked] == [True, True]
    assert key not in job.model_dump_json()


@pytest.mark.parametrize("pack", [1, 9])
@pytest.mark.parametrize(
    ("kind", "either"), [("dmy", "2018-02-05"), ("mdy", "2018-05-02"), ("date", None)]
)
def test_a_date_that_the_model_copies_is_converted_and_never_guessed(
    running, model, tmp_path, kind, either, pack
):
    written = ["05/02/18", "25-12-2018 8:13 PM", "12/28/2017", "2018-05-02", "3 Mar 18", "May 2018"]
    (tmp_path / "a.csv").write_text("\n".join(["text", *(f"On <{each}>" for each in written)]))
    model.worker = reading(lambda text: {"day": re.search("On <(.*?)>", text)[1]})
    job = running.client.map(tmp_path / "a.csv", "When?", f"day:{kind}", pack=pack, timeout=60)
    rows = list(running.client.table(job.id))
    clear = ["2018-12-25", "2017-12-28", "2018-05-02", "2018-03-03"]
    assert [row["day"] for row in rows] == [either, *clear, None]
    assert "is no date" in rows[-1]["error"]
    assert either or "could have the day or the month first" in rows[0]["error"]
    for asked in model.asked:
        assert "date" in asked.system
        assert '"format"' not in json.dumps(asked.body["response_format"])


def test_a_folder_is_read_by_the_file_and_a_saved_plan_keeps_its_packs(running, model, tmp_path):
    for name in ("a.txt", "b.txt", ".DS_Store", "~$c.docx"):
        (tmp_path / name).write_text(f"The text of {name}")
    (tmp_path / ".gitignore").write_text("b.txt")
    (tmp_path / "c.csv").touch()
    model.worker = reading(lambda text: {"day": "2026-02-30" if "b.txt" in text else "2026-03-14"})
    job = running.client.map(tmp_path, "When?", "day:date", timeout=60)
    found = [(row["item"], row["day"], row["state"]) for row in running.client.table(job.id)]
    assert found == [
        ("a.txt", "2026-03-14", "done"),
        *((n, None, "failed") for n in ("b.txt", "c.csv")),
    ]
    assert "tables is one item: c.csv" in job.warnings[0]
    (tmp_path / ".gitignore").unlink()
    model.asked.clear()
    model.worker = reading(lambda text: {"day": None})
    running.run(plan=running.client.plan(job.id), workspace=tmp_path)
    assert len(model.asked) == 1

"""A wide job is a table."""

import base64
import csv
import re

import pytest
from playwright.sync_api import expect

from harness.browser import after_update, follow, press, shown_job, table
from harness.files.office import workbook
from harness.model import subtask
from harness.teams import office
from harness.waiting import until

TEAM, CODE = office.TEAM, office.CODE
INVOICES = office.invoices(1000)
FAILED = [str(n) for n in range(1, 1001, 143)]
DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const [name, data] of files) {
        const bytes = Uint8Array.from(atob(data), (each) => each.charCodeAt(0));
        dataTransfer.items.add(new File([bytes], name));
    }
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture
def wide(page, running):
    """1,000 items, of which 7 failed."""
    plan = [office.EACH | {"worker": "check"}]
    job = running.run("Check them", input=INVOICES, plan=plan, id="wide").id
    page.goto(f"/jobs/{job}")
    return job


def numbers(page):
    return page.locator("#rows td:nth-of-type(2)")


def drop(page, files):
    page.evaluate(DROP, [[name, base64.b64encode(data).decode()] for name, data in files.items()])


def test_failures_come_first_with_their_inputs_and_do_not_look_like_success(page, wide):
    expect(page.locator(".about .state")).to_have_text("7 failed")
    expect(page.locator("#notices")).to_contain_text("7 of 1,000 items failed.")
    expect(page.locator("#notices")).to_contain_text("and 6 more like it")
    head, *rows = table(page, ".grid tr")
    assert head == ["", "Row", "number", "supplier", "euros", "doubled"]
    assert [each[2] for each in rows[:7]] == FAILED
    assert "Invoice 144 has no total." in rows[1][5]
    assert rows[7] == ["", "2", "2", "Nordlicht GmbH", "174", "4"]
    with page.expect_download() as download:
        follow(page, "Download CSV")
    saved = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert (len(saved), saved[1]["supplier"], saved[1]["doubled"]) == (1000, "Nordlicht GmbH", "4")
    page.goto("/jobs?state=failed")
    expect(page.locator(f"#job-{wide} .state")).to_have_text("7 failed")


def test_all_rows_are_sorted_filtered_and_searched_and_a_reload_keeps_that(page, wide):
    follow(page, "doubled")
    expect(numbers(page).first).to_have_text("2")
    follow(page, "doubled")
    expect(numbers(page).first).to_have_text("1000")
    page.get_by_label("Search").fill("WORKS lumen")
    page.get_by_label("Filter by column").select_option("input.euros")
    page.get_by_label("Condition").fill(">= 985")
    wanted = [e for e in INVOICES[::-1] if e["supplier"] == "Lumen Works" and e["euros"] >= 985]
    for _ in range(2):
        expect(numbers(page)).to_have_text([str(each["number"]) for each in wanted])
        expect(page.locator(".bulk")).to_contain_text(f"{len(wanted)} rows match")
        page.reload()
    page.goto(f"/jobs/{wide}?page=20")
    expect(numbers(page).last).to_have_text("1000")


def test_the_chosen_rows_are_redone_with_the_failures_and_the_page_says_so(page, running, wide):
    running.release("mended")
    page.get_by_label("Select row 2", exact=True).check()
    after_update(page)
    follow(page, "Next")
    page.get_by_label("Select row 59", exact=True).check()
    press(page, "Redo selected (2)")
    expect(page.locator("#will-run")).to_contain_text("9 subtasks will run again, and 991 are kept")
    press(page, "Start the fork")
    fork = shown_job(page)
    expect(page.locator(".about .state")).to_have_text("done")
    expect(page.locator(".figures")).to_contain_text("1,000 of 1,000")
    ran = {each.subtask for each in running.events(fork, "subtask_started")}
    assert ran == {f"rows-{n}" for n in (2, 59, *FAILED)}
    page.goto(f"/jobs/{wide}")
    page.get_by_label("Select row 3", exact=True).check()
    expect(page.get_by_role("button", name="Redo selected (1)")).to_be_visible()


def test_all_that_match_are_redone_whatever_page_they_are_on(page, running, wide):
    page.get_by_label("Search").fill("depot")
    follow(page, "Redo all 200")
    expect(page.locator("#will-run")).to_contain_text("200 that you chose: rows-4, rows-9")
    press(page, "Start the fork")
    fork = running.wait(shown_job(page))
    ran = {each.subtask for each in running.events(fork.id, "subtask_started")}
    assert ran == {f"rows-{n}" for n in (*range(4, 1000, 5), *FAILED)}


def test_the_other_tabs_of_a_wide_job_count_all_of_it(page, wide):
    follow(page, "Timeline")
    bars = page.locator(".bars > div").evaluate_all("all => all.map(each => each.title).join()")
    done, failed = (re.findall(rf"(\d+) {word}", bars) for word in ("done", "with"))
    assert (sum(map(int, done)), sum(map(int, failed))) == (993, 7)
    follow(page, "Cost")
    assert ["check", "1,000"] in [row[:2] for row in table(page, "tbody tr")]
    page.goto(f"/jobs/{wide}/subtasks/144")
    expect(page.locator("#subtask")).to_contain_text("Invoice 144 has no total.")


def test_dropped_files_give_a_sample_an_estimate_and_then_a_table_with_documents(page, running):
    page.goto("/jobs")
    follow(page, "Read files into a table")
    page.get_by_label("What to find out").fill("Read the invoice.")
    files = {f"{e['number']:02}.pdf": office.invoice_pdf(e) for e in office.invoices(14)}
    drop(page, files | {".DS_Store": b"\0"})
    page.get_by_label("Column name").fill("supplier")
    press(page, "Add a column")
    page.keyboard.type("total")
    page.get_by_label("Column type").last.select_option("number")
    page.get_by_label("Sample").fill("3")
    press(page, "Start")
    expect(page.locator("#sample")).to_contain_text(re.compile(r"With all 14 items.*\$0\.0"))
    expect(page.locator("#rows tr:not(:has(.state))")).to_have_count(3)
    expect(page.get_by_role("button", name="Tell")).to_have_count(0)
    follow(page, "start again")
    expect(page.get_by_label("What to find out")).to_have_value("Read the invoice.")
    expect(page.get_by_label("Column type").last).to_have_value("number")
    expect(page.get_by_label("Sample")).to_have_value("3")
    page.go_back()
    press(page, "Run the rest")
    expect(page.locator(".about .state")).to_have_text("1 failed")
    follow(page, "Show them")
    expect(page.locator("#rows tr")).to_contain_text([re.compile("13.pdf.*cannot be", re.S)])
    page.get_by_label("State").select_option("")

    follow(page, "Open row 2")
    opened = page.get_by_role("region", name="The open row")
    expect(opened).to_contain_text("Nordlicht GmbH")
    picture = opened.get_by_role("img", name="Page 1 of 02.pdf")
    until(lambda: picture.evaluate("image => image.naturalWidth > 500"))
    follow(opened, "Next row")
    with page.expect_download() as download:
        follow(opened.locator("figure", has_text="03.pdf"), "Download")
    assert download.value.path().read_bytes() == files["03.pdf"]


def test_a_dropped_spreadsheet_gives_a_row_for_each_of_its_rows(page, running):
    page.goto("/new/table")
    page.get_by_label("What to find out").fill("Read the note.")
    press(page, "Start")
    expect(page.get_by_role("alert")).to_contain_text("Name at least one column")
    page.get_by_label("Column name").fill("supplier")
    press(page, "Start")
    expect(page.get_by_role("alert")).to_contain_text("There is nothing to read")
    text = "id;note\r\n007;Wire Depot, 5 EUR\r\n008;<b>Lumen Works</b> 6 EUR\r\n"
    press(page, "Add a column")
    page.keyboard.type("total")
    page.get_by_label("Column type").last.select_option("number")
    drop(page, {"Notes 2027.csv": text.encode("utf-8-sig")})
    press(page, "Start")
    expect(page.locator(".about .state")).to_have_text("done")
    assert [row[2:] for row in table(page, "#rows tr")] == [
        ["007", "Wire Depot, 5 EUR", "Wire Depot", "5"],
        ["008", "<b>Lumen Works</b> 6 EUR", "Lumen Works", "6"],
    ]


def test_a_running_table_fills_in_and_a_failure_does_not_move_its_rows(page, running):
    plan = [subtask("first", "slow"), office.EACH | {"worker": "check", "after": ["first"]}]
    plan += [subtask("last", "slow", input="-last", after=["first"])]
    job = running.submit("Wait here", input=INVOICES[1:500], plan=plan)
    page.goto(f"/jobs/{job}")
    expect(page.locator("#rows .state").first).to_have_text("to do")
    running.release("slow")
    expect(page.locator(".figures")).to_contain_text("497 of 501")
    expect(page.locator("#notices")).to_contain_text("3 of 499 items failed")
    assert table(page, "#rows tr")[0] == ["", "1", "2", "Nordlicht GmbH", "174", "4"]
    expect(page.get_by_text("failures first")).to_be_hidden()
    press(page, "Show the latest")
    expect(page.get_by_text("failures first")).to_be_visible()
    expect(page.locator("#rows tr").first).to_contain_text("Invoice 144 has no total.")
    page.locator("#rows").hover()
    running.release("slow-last")
    expect(page.get_by_label("Select all on this page")).to_be_visible()
    assert {len(row) for row in table(page, ".grid tr")} == {6}


def test_a_wide_table_follows_its_requests_to_the_end(page, running):
    job = running.run(input=office.invoices(401), plan=[office.EACH | {"worker": "booking"}])
    page.goto(f"/jobs/{job.id}")
    counts = page.get_by_label("State")
    expect(counts).to_contain_text("Waiting (401)")
    running.client.approve(job.requests[0].id)
    running.client.reject(job.requests[1].id)
    expect(counts).to_contain_text("Failed (1)Done (1)Running (0)Waiting (399)")
    running.client.cancel(job.id)
    expect(counts).to_contain_text("Failed (400)Done (1)Running (0)Waiting (0)")


def test_a_fork_says_that_a_note_alone_runs_nothing_again(page, running, wide):
    page.get_by_label("Select row 2", exact=True).check()
    page.goto(f"/jobs/{wide}/fork")
    will_run = page.locator("#will-run")
    expect(will_run).to_contain_text("7 subtasks will run again", use_inner_text=True)
    page.get_by_label("Note").fill("Say less.")
    page.get_by_text("Limits and model").click()
    (dollars := page.locator("#start-fork").get_by_label("Dollars")).fill("0.5")
    page.reload()
    expect(dollars).to_have_value("0.5")
    expect(page.get_by_label("Note")).to_have_value("Say less.")
    assert "will run" not in will_run.inner_text() and "no subtask runs" in will_run.inner_text()
    press(page, "Start the fork")
    assert running.events(running.wait(shown_job(page)).id, "subtask_started") == []
    page.goto(f"/jobs/{wide}")
    expect(page.get_by_label("Select row 2", exact=True)).to_be_checked()


@pytest.mark.parametrize(
    ("sheets", "by", "sheet", "totals"),
    [
        (["Jan"], "row", "", ["1", "2", "1", "2"]),
        (["Jan"], "file", "", ["1", "1"]),
        (["Jan", "Feb"], "", "Feb", ["11", "12", "11", "12"]),
    ],
)
def test_workbooks_are_read_as_the_person_says(page, sheets, by, sheet, totals):
    def rows(first):
        return [["id", "note"], *([n, f"Wire Depot {first + n} EUR"] for n in (1, 2))]

    book = workbook(**{name: rows(10 * place) for place, name in enumerate(sheets)})
    page.goto("/new/table")
    page.get_by_label("What to find out").fill("Read the note.")
    page.get_by_label("Column name").fill("supplier")
    press(page, "Add a column")
    page.keyboard.type("total")
    page.get_by_label("Column type").last.select_option("number")
    drop(page, {"a.xlsx": book, "b.xlsx": book})
    press(page, "Start")
    expect(page.get_by_role("alert")).to_contain_text("by row or by file")
    page.get_by_label("Read spreadsheets").select_option(by)
    page.get_by_label("Sheet if there").fill(sheet)
    press(page, "Start")
    expect(page.locator(".about .state")).to_have_text("done")
    assert [row[-1] for row in table(page, "#rows tr")] == totals

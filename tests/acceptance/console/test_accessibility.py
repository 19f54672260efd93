"""Every page passes axe's checks in the light and in the dark, and fits a phone."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from harness.browser import PHONE
from harness.model import subtask
from harness.teams import office

TEAM, CODE = office.TEAM, office.CODE
LONG = "W" * 200
RULES = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
CHECK = """async (runOnly) => {
    const { violations } = await axe.run({ runOnly, resultTypes: ["violations"] });
    const found = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
    const { scrollWidth, clientWidth } = document.documentElement;
    return found.concat(scrollWidth > clientWidth ? `It is ${scrollWidth} px wide.` : []);
}"""
STAFF = """/jobs /new /new/table /cluster /money /money/audit /chat/all /jobs/missing
    /chat?thread=t&scope={scope} /inbox /inbox/review /inbox/{request} /jobs/{paying}
    /jobs/{paying}/timeline /jobs/{paying}/cost /jobs/{paying}/subtasks/1 /jobs/{written}/files
    /jobs/{written}/fork /jobs/{table}?row=2 /jobs/{sample} /jobs/{wide}/timeline"""
CUSTOMERS = "/chat?thread=t /chat /chat/files/{written} /sign-in"


@pytest.fixture
def names(running, signed_in, tmp_path):
    for each in office.invoices(14)[-3:]:
        (tmp_path / f"{each['number']}.pdf").write_bytes(office.invoice_pdf(each))
    own, fields = {"thread": "t", "scope": LONG[:60]}, ["supplier", "total:number"]
    running.client.budget(set={"usd": 100, "per": "month"})
    plan = [subtask("a" * 60, "payer", "Pay 12.pdf 5"), subtask("b", "booking", input={LONG: LONG})]
    rows = [office.EACH | {"worker": "check"}]
    jobs = {
        "table": running.client.map(tmp_path, LONG, fields),
        "sample": running.client.map(tmp_path, "Read it.", fields, sample=1),
        "wide": running.run(input=office.invoices(401), plan=rows, id="wide"),
        "written": running.run(workspace=tmp_path, plan=[subtask("a", "summary")], **own),
        "paying": running.run(LONG, workspace=tmp_path, plan=plan, **own),
        "asking": running.run("Ask me", **own),
    }
    running.client.tell(jobs["paying"].id, LONG)
    return {name: job.id for name, job in jobs.items()} | {
        "request": jobs["paying"].requests[0].id,
        **own,
    }


@pytest.mark.parametrize(
    "how", [{}, PHONE | {"color_scheme": "dark"}], ids=["light", "dark on a phone"]
)
def test_every_page_is_accessible(signed_in, names, how):
    found, script = {}, Axe().axe_script
    for page, paths in (
        (signed_in(**how), STAFF),
        (signed_in("user", names["scope"], **how), CUSTOMERS),
    ):
        page.add_init_script(script)
        for path in paths.format(**names).split():
            assert page.goto(path).status == (404 if "missing" in path else 200)
            found[path] = page.evaluate(CHECK, RULES)
            for button in page.locator("[data-open]:visible").all():
                button.press("Enter")
                found[path] += page.evaluate(CHECK, RULES)
                page.keyboard.press("Escape")
    assert {path: faults for path, faults in found.items() if faults} == {}


def test_a_row_is_opened_and_chosen_by_keyboard(page, running):
    job = running.run(input=office.invoices(3), plan=[office.EACH | {"worker": "echo"}])
    page.goto(f"/jobs/{job.id}")
    page.get_by_label("Select row 2").focus()
    for key in ("Space", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#opened")).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_label("Open row 2")).to_be_focused()
    expect(page.get_by_role("button", name="Redo selected (1)")).to_be_enabled()

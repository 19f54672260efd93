"""Spending against the budgets, and the audit log."""

import re

from playwright.sync_api import expect

from harness.browser import follow, press, table
from harness.teams import office

TEAM, CODE = office.TEAM, office.CODE


def test_spending_is_shown_by_day_customer_and_model_against_the_budgets(signed_in, page, running):
    for scope in ("ann", "bob", "bob"):
        running.run("Say hello", scope=scope, thread="t")
    running.run("Refund A-1", scope="ann")
    running.client.budget("ann", set={"usd": 0.02, "per": "month"})
    page.goto("/money?period=7")
    # A call to the large model costs $0.009, and one to the small model $0.0018.
    expect(page.locator("#total .figures")).to_contain_text("$0.0378")
    assert [row[:3] for row in table(page, "#customer-rows tr")] == [
        ["ann", "360", "$0.0198"],
        ["bob", "240", "$0.0180"],
    ]
    assert [row[:2] for row in table(page, "#models tbody tr")] == [["large", "4"], ["small", "1"]]
    expect(page.locator("#customer-rows .meter")).to_contain_text("of $0.02")
    expect(page.locator("#customer-rows .meter")).to_contain_text("nearly used up")
    assert page.locator(".bars i").last.bounding_box()["height"] > 100

    follow(page, "bob")
    press(page, "Set this budget")
    press(page, "Set it")
    expect(page.get_by_role("alert")).to_have_text("Fill in Dollars, Tokens or For each.")
    page.get_by_role("textbox", name="Dollars").fill("1.250")
    page.get_by_label("For each").select_option("day")
    press(page, "Set it")
    expect(page.get_by_role("alert")).to_contain_text("Write it as 1250")
    page.get_by_role("textbox", name="Dollars").fill("0.01")
    press(page, "Set it")
    expect(page.locator("#total .meter")).to_contain_text("today, used up")
    expect(page.locator(".bars .limit")).to_contain_text("$0.01")

    own = signed_in("viewer", "ann")
    own.goto("/money")
    expect(own.locator("#total .figures")).to_contain_text("$0.0198")
    assert "bob" not in own.locator("main").inner_text()
    assert own.goto("/money?scope=bob").status == 404


def test_the_audit_log_has_the_newest_first_and_is_paged_and_filtered(page, running):
    job = running.run("Refund A-1", scope="audited")
    running.client.approve(job.requests[0].id, arguments={"euros": 4}, by="finance")
    running.wait(job.id)
    for n in range(1, 56):
        running.client.budget("audited", set={"tokens": n * 1000})
    page.goto("/money/audit?scope=audited")
    entries = page.locator("#entries li")
    expect(entries.first).to_contain_text("tokens: 55000")
    follow(page, "Older")
    expect(entries).to_have_count(6)
    expect(entries.first).to_contain_text("tokens: 5000")
    page.get_by_label("Action").select_option("approved")
    wanted = r"Approved by finance: refund.*euros: 4\b.*As it was shown: .*euros: 40.*began to run"
    expect(entries).to_have_text([re.compile(wanted, re.S)])


def test_a_budget_is_listed_before_anything_is_spent_and_says_what_it_holds_up(page, running):
    page.goto("/money")
    press(page, "Set a budget")
    page.get_by_role("dialog").get_by_label("Customer").fill(" Newco ")
    page.get_by_role("textbox", name="Dollars").fill("0.001")
    press(page, "Set it")
    expect(page.get_by_role("dialog")).to_be_hidden()
    running.run("Say hello", scope="Newco")
    page.goto("/money?search=newco")
    row = page.locator("#customer-rows tr")
    expect(row).to_contain_text(re.compile(r"Newco.*of \$0\.001.*1 job paused at a budget", re.S))


def test_a_job_at_a_budget_can_be_kept_from_going_on_by_itself(page, running):
    running.client.budget("held", set={"usd": 0.001})
    job = running.run("Say hello", scope="held")
    page.goto(f"/jobs/{job.id}")
    press(page, "Keep it paused")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    running.client.budget("held", set={"usd": 5})
    held = running.client.status(job.id)
    assert (held.state, held.budget) == ("paused", None)

"""A job's pages say what is true of it."""

import re

import pytest
from playwright.sync_api import expect

import chordal
from harness.browser import after_update, follow, press, shown_job
from harness.model import finish, subtask
from harness.teams import office
from harness.waiting import until

TEAM, CODE = office.TEAM, office.CODE
SUMS = "2*3*4 is __24__\n\n7. seven\n3. three"


def test_a_message_is_shown_and_then_when_it_was_read(page, running):
    job = running.submit("Wait here")
    until(lambda: running.marks("slow"))
    page.goto(f"/jobs/{job}")
    press(page, "Tell")
    page.get_by_role("textbox", name="Message").fill("Hurry, *please*.")
    press(page, "Send")
    told = page.locator("#messages li")
    expect(told).to_have_text(re.compile(rf"Hurry, \*please\*.\s+{page.token.name} to the super"))
    expect(told.locator(".state")).to_have_text("Not read yet")
    running.release("slow")
    expect(told.locator(".state")).to_have_text("Read just now")


def test_a_message_to_an_agent_is_read_by_it_and_one_to_a_cancelled_job_never(page, running, model):
    job = running.run("Refund A-1")
    running.client.tell(job.id, "Be kind.", subtask="a")
    running.client.approve(job.requests[0].id)
    running.wait(job.id)
    page.goto(f"/jobs/{job.id}/subtasks/1")
    expect(page.locator("#messages li")).to_have_text(re.compile(r"Be kind.*to a,.*Read ", re.S))

    job = running.submit("Wait here")
    until(lambda: running.marks("slow"))
    running.client.tell(job, "Too late.")
    running.client.cancel(job)
    page.goto(f"/jobs/{job}")
    expect(page.locator("#messages .state")).to_have_text("Never read")


def test_a_functions_answer_is_shown_as_it_is(page, running, model):
    model.supervisor = lambda asked: finish("", include=["*"])
    job = running.run(plan=[subtask("a", "echo", input=f"**{SUMS}**")], thread="plain")
    for path in (f"/jobs/{job.id}", "/chat?thread=plain"):
        page.goto(path)
        assert page.locator(".prose").inner_text() == f"**{SUMS}**"


def test_a_models_answer_is_markdown_and_keeps_its_signs_and_numbers(page, running, model):
    model.supervisor = lambda asked: finish(f"**Look:** {SUMS}")
    page.goto(f"/jobs/{running.run(thread='prose').id}")
    expect(page.locator(".prose strong")).to_have_text("Look:")
    expect(page.locator(".prose p")).to_have_text("Look: 2*3*4 is __24__")
    assert page.locator(".prose li").evaluate_all("all => all.map(e => e.value)") == [7, 3]


def test_the_file_that_a_job_wrote_is_offered_before_the_thousand_it_was_given(
    page, running, model, tmp_path
):
    for number in range(1000):
        (tmp_path / f"{number}.txt").write_text(str(number))
    job = running.run(workspace=tmp_path, plan=[subtask("a", "summary")])
    page.goto(f"/jobs/{job.id}")
    with page.expect_download() as download:
        follow(page, "Download totals.csv")
    assert download.value.path().read_text() == "files\n1000\n"
    follow(page, "Files")
    expect(page.locator("main .list .what").first).to_have_text("totals.csv")
    page.get_by_label("Filter files").fill("999 txt")
    expect(page.locator("main .list .what")).to_have_text(["999.txt"])


def test_a_fork_says_what_will_run_and_runs_just_that(page, running):
    plan = [subtask(name, "echo") for name in ("kept", "chosen")]
    plan += [
        subtask("built", "echo", after=["chosen"]),
        subtask("bad", "check", input={"number": 1}),
    ]
    job = running.run(plan=plan)
    page.goto(f"/jobs/{job.id}/fork")
    will_run = page.locator("#will-run")
    expect(will_run).to_contain_text(re.compile(r"1 subtask will run.*did not finish.*: bad", re.S))
    page.get_by_label("Note").fill("Take care.")
    page.get_by_role("checkbox", name="chosen").check()
    expect(will_run).to_contain_text("3 subtasks will run again, and 1 is kept.")
    expect(will_run).to_contain_text("1 built on those: built.")
    press(page, "Start the fork")
    fork = running.wait(shown_job(page))
    ran = {each.subtask for each in running.events(fork.id, "subtask_started")}
    assert ran == {"chosen", "built", "bad"}


def test_resume_says_what_limit_is_needed(page, running, model):
    job = running.run("Refund A-1")
    running.client.pause(job.id)
    spent = int(running.wait(job.id).usage.charged["tokens"])
    page.goto(f"/jobs/{job.id}")
    press(page, "Resume")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"{spent} used")
    dialog.get_by_label("Tokens").fill(str(spent - 1))
    press(dialog, "Resume")
    expect(dialog.get_by_role("alert")).to_contain_text(f"has used {spent} tokens already")
    with pytest.raises(chordal.InputError, match="higher one"):
        running.client.resume(job.id, {"tokens": spent})
    assert running.client.status(job.id).state == "paused"
    dialog.get_by_label("Tokens").fill("200000")
    press(dialog, "Resume")
    expect(page.locator(".about .state")).to_have_text("waiting")


def test_a_search_finds_each_word_in_any_order(page, running):
    for goal in ("Say the Lamp of Müller is broken", "Say the lamp is fine"):
        running.run(goal)
    page.goto("/jobs")
    page.get_by_label("Search").fill("broken  MÜLLER lamp")
    expect(page.locator("#jobs b")).to_have_text(["Say the Lamp of Müller is broken"])


def test_an_update_moves_no_row_under_the_pointer_and_offers_the_latest(page, running):
    first = running.run("Say one", scope="steady")
    page.goto("/jobs?scope=steady")
    row = page.locator(f"#job-{first.id}")
    row.hover()
    before = row.bounding_box()
    running.run("Say two", scope="steady")
    after_update(page)
    assert row.bounding_box() == before
    press(page, "Show the latest")
    expect(page.locator("#jobs b")).to_have_text(["Say two", "Say one"])


def test_an_update_keeps_a_selection_an_open_fold_and_the_place_on_the_page(page, running):
    plan = [subtask(f"n{n}", "echo") for n in range(30)] + [subtask("last", "slow")]
    job = running.submit("Wait here", plan=plan, input="Given.")
    until(lambda: list(running.states(job).values()).count("done") == 30)
    page.goto(f"/jobs/{job}")
    page.get_by_text("Input", exact=True).click()
    name = page.locator("#subtask-20 b")
    name.evaluate(
        "e => { e.scrollIntoView({block: 'center'}); getSelection().selectAllChildren(e) }"
    )
    before = name.bounding_box()
    running.client.tell(job, "This adds a section above.")
    expect(page.locator("#messages")).to_be_attached()
    assert name.bounding_box() == pytest.approx(before, abs=1)
    assert page.evaluate("String(getSelection())") == "n19"
    expect(page.get_by_text("Given.")).to_be_visible()


@pytest.mark.parametrize("path", ["/inbox/review", "/money", "/chat"])
def test_a_page_whose_token_is_revoked_is_signed_out(page, running, path):
    page.goto(path)
    running.client.token_revoke(page.token.name)
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
    expect(page.get_by_role("navigation")).to_have_count(0)

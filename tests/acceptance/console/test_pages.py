"""Signing in, and starting, following and steering a job, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from harness.browser import follow, press, shown_job, sign_in, tab, table
from harness.model import subtask
from harness.providers.streams import Stream
from harness.server import Server
from harness.teams import shop
from harness.waiting import until

TEAM, CODE = shop.TEAM, shop.CODE
HOSTILE = "<img src=x onerror=alert(1)> ![a](/picture.png) [b](javascript:alert(1))"


@pytest.fixture
def blank(browser, server, model):
    shop.script(model)
    with tab(browser, base_url=server.url) as page:
        yield page
        assert all(each.startswith("http://127.0.0.1:") for each in page.requests)


@pytest.fixture
def page(blank, server):
    return sign_in(blank, server.token().token)


def state(page):
    return page.locator(".about .state")


def test_a_shared_address_opens_after_signing_in(blank, server, running):
    job = running.run("Say hello")
    blank.goto(f"/jobs/{job.id}")
    for token in ("wrong", f" {server.token().token} "):
        blank.get_by_label("Token").fill(token)
        blank.keyboard.press("Enter")
        expect(blank.locator("main")).to_contain_text("not valid" if token == "wrong" else job.id)
    [cookie] = blank.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    press(blank, "Sign out")
    blank.context.add_cookies([cookie])
    assert blank.goto("/jobs").status == 401


def test_the_list_of_jobs_is_live_and_keeps_what_is_being_typed(page, running):
    running.run("Say apples")
    search, rows = page.get_by_label("Search"), page.locator(".list li")
    search.press_sequentially("pears")
    expect(page.get_by_text("No job matches")).to_be_visible()
    running.run("Say pears")
    running.run("Fail pears")
    expect(rows).to_have_text([re.compile(r"failed\s+Fail pears"), re.compile(r"done\s+Say pears")])
    expect(search).to_be_focused()
    page.get_by_label("State").select_option("done")
    expect(rows).to_have_count(1)
    page.reload()
    expect(rows).to_have_count(1)
    expect(search).to_have_value("pears")


def test_a_job_starts_with_files_and_limits_and_its_files_are_downloads(page, running):
    page.get_by_role("link", name="New job").click()
    page.get_by_label("Goal").fill("File this")
    upload = {"name": "naïve #1.txt", "mimeType": "text/plain", "buffer": b"x" * 2_000_000}
    page.get_by_label("Choose files").set_input_files(upload)
    page.get_by_label("Tokens").fill("90000")
    press(page, "Start the job")
    expect(page.get_by_role("alert")).to_contain_text("larger than the limit of 1 MB")
    press(page, "Remove")
    page.get_by_label("Choose files").set_input_files(upload | {"buffer": b"Hello."})
    press(page, "Start the job")
    assert running.wait(shown_job(page)).limits.tokens == 90_000
    expect(state(page)).to_have_text("done")

    follow(page, "Files")
    diff = ["notes.html", "new file mode 100644", "@@ -0,0 +1 @@", "+<script>alert(1)</script>"]
    expect(page.locator(".diff span")).to_have_text(diff)
    for name, content in [(upload["name"], "Hello."), ("notes.html", "<script>")]:
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        assert download.value.path().read_text().startswith(content)
    page.get_by_role("link", name="Cost").click()
    expect(page.locator("main")).to_contain_text("of 90,000 tokens")
    assert {row[0] for row in table(page, "tbody tr")} == {"supervisor", "clerk"}
    page.get_by_role("link", name="Timeline").click()
    page.locator(".bar[href*=subtasks]").click()
    expect(page.locator(".facts")).to_contain_text("The secret instruction.")
    expect(page.locator(".diff span")).to_have_text(diff)


def test_the_answer_shows_as_it_is_written_and_stays_text(page, running, model):
    gate = model.gate()

    def pieces():
        yield f'{{"answer": "**Look** {HOSTILE}'
        gate.wait()
        yield ' The end."}'

    model.worker = lambda asked: HOSTILE
    model.supervisor = lambda asked: Stream(pieces(), tool="finish")
    job = running.submit(HOSTILE, plan=[subtask("a", "writer", HOSTILE)], thread="live")
    page.goto(f"/jobs/{job}")
    expect(page.locator("#answer .live")).to_contain_text("**Look** <img")
    expect(page.locator(".graph .node.done")).to_have_count(1)
    gate.set()
    expect(page.locator("#answer .prose")).to_have_text(f"Look {HOSTILE} The end.")
    for path in ("", "/timeline", "/subtasks/1"):
        page.goto(f"/jobs/{job}{path}")
        expect(page.locator("h1")).to_have_text(HOSTILE)
        expect(page.locator("main img, a[href^=javascript]")).to_have_count(0)


def test_a_job_is_told_paused_resumed_forked_and_deleted(page, running, model):
    job = running.submit("Wait here")
    until(lambda: running.marks("slow"))
    page.goto(f"/jobs/{job}")
    press(page, "Tell")
    page.get_by_role("textbox", name="Message").fill("Hurry, please.")
    running.client.pause(job)
    expect(state(page)).to_have_text("paused")
    press(page, "Send")
    press(page, "Resume")
    page.get_by_role("dialog").get_by_role("button", name="Resume").click()
    press(page, "Pause")
    press(page, "Resume")
    page.get_by_role("dialog").get_by_role("button", name="Resume").click()
    running.release("slow")
    expect(state(page)).to_have_text("done")
    assert "Hurry, please." in str(model.by_supervisor[-1].body)

    follow(page, "Fork")
    page.get_by_role("checkbox", name="a").check()
    expect(page.locator("#will-run")).to_contain_text("1 subtask will run again")
    press(page, "Start the fork")
    expect(page.locator(".about")).to_contain_text(f"a fork of {job}")
    fork = running.wait(shown_job(page))
    assert (fork.state, len(running.marks("slow"))) == ("done", 2)
    expect(state(page)).to_have_text("done")
    page.get_by_text("More", exact=True).click()
    press(page, "Delete")
    press(page, "Delete the job")
    page.wait_for_url("**/jobs")
    assert page.goto(f"/jobs/{fork.id}").status == 404


def test_a_job_is_cancelled_by_keyboard(page, running):
    page.goto(f"/jobs/{running.submit('Wait here')}")
    page.get_by_role("button", name="Cancel", exact=True).focus()
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(state(page)).to_have_text("cancelled")


def test_a_customers_job_is_followed_up_in_their_scope(page, running):
    page.goto(f"/jobs/{running.run('Say hello', scope='followed').id}")
    page.get_by_role("link", name="Follow up").click()
    page.get_by_label("Goal").fill("Say more")
    press(page, "Start the job")
    assert running.wait(shown_job(page)).scope == "followed"


def test_the_cluster_page_shows_the_queues_and_makes_and_revokes_a_token(page, browser, server):
    server.cluster.run("Say hello")
    page.goto("/cluster")
    assert ["clerk", "1"] in [row[:2] for row in table(page, "#queues tr")]
    press(page, "New token")
    page.get_by_label("Name").fill("night shift")
    expect(page.get_by_label("Role")).to_have_value("user")
    page.get_by_label("Role").select_option("viewer")
    press(page, "Make the token")
    secret = page.locator("[data-result=token]")
    expect(secret).not_to_be_empty()
    with tab(browser, base_url=server.url) as theirs:
        sign_in(theirs, secret.inner_text())
        expect(theirs.locator(".list")).to_contain_text("Say hello")
        expect(theirs.get_by_role("link", name="New job")).to_have_count(0)
        press(page, "Close")
        page.once("dialog", lambda question: question.accept())
        press(page, "Revoke night shift")
        expect(theirs.get_by_role("button", name="Sign in")).to_be_visible()
        assert "Say hello" not in theirs.content()


def test_a_page_says_that_it_is_cut_off_and_catches_up(page, running):
    doomed, job = Server(running), running.submit("Wait here")
    page.goto(f"{doomed.url}/jobs/{job}")
    doomed.process.kill()
    expect(page.locator("#connection")).to_contain_text("Cut off")
    running.release("slow")
    Server(running, doomed.port)
    expect(state(page)).to_have_text("done")
    expect(page.locator("#connection")).to_be_hidden()


def test_a_sub_teams_job_is_reached_from_its_subtask(blank, cluster):
    cluster.team("supervisor: {merge: collect}\nworkers: {inner: {team: inner}}")
    inner = "supervisor: {plan: 'tools.py:plan', merge: collect}\nworkers: {deep: {}}"
    cluster.team(inner, "def plan(job): return [{'id': 'far'}]", "inner").start()
    cluster.model.worker = lambda asked: "From below."
    job, server = cluster.run(plan=[subtask("a", "inner")]), Server(cluster)
    blank.request.post(f"{server.url}/sign-in", form={"token": server.token().token})
    blank.goto(f"{server.url}/jobs/{job.id}/subtasks/1")
    blank.get_by_role("link", name="Open the job of team").click()
    for name in ("Timeline", "Files", "Cost", "Overview"):
        follow(blank, name)
        expect(blank.locator(".tabs [aria-current]")).to_have_text(name)
    blank.locator("#subtasks a").click()
    expect(blank.locator(".transcript")).to_contain_text("From below.")


def test_a_wide_job_is_summed_up_and_can_be_searched(page, running):
    plan = [subtask(f"n{n}", "clerk", after=["first"]) for n in range(1600)]
    job = running.submit("Wait here", plan=[subtask("first", "slow"), *plan])
    page.goto(f"/jobs/{job}")
    expect(page.locator(".figures")).to_contain_text("0 of 1,601")
    expect(page.locator("#subtasks li")).to_have_count(50)
    page.get_by_label("Search").fill("n1599")
    expect(page.locator("#subtasks li")).to_have_count(1)


def test_erasing_a_customer_takes_the_name_exactly_as_typed(page, running):
    kept, _ = (running.run("Say hello", scope=name) for name in ("acme", "acme "))
    page.goto("/cluster")
    press(page, "Erase")
    page.locator("#erase").get_by_label("Scope").fill("acme ")
    press(page, "Erase it")
    expect(page.locator("#erase")).to_contain_text("Jobs erased: 1")
    assert [each.id for each in running.client.jobs() if "acme" in (each.scope or "")] == [kept.id]

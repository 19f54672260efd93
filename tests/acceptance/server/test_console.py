"""Each screen of the console, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from harness.browser import chromium, sign_in, tab, table
from harness.model import call, delegate, finish, steps, subtask
from harness.providers.streams import Stream
from harness.server import Server
from harness.teams import shop
from harness.waiting import until

TEAM, CODE = shop.TEAM, shop.CODE
PHONE = {"width": 375, "height": 700}
HOSTILE = "<img src=x onerror=alert(1)> ![a](/picture.png) [b](javascript:alert(1))"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def blank(browser, server, model):
    shop.script(model)
    with tab(browser, base_url=server.url) as page:
        yield page
        assert all(each.startswith("http://127.0.0.1:") for each in page.requests)


@pytest.fixture
def page(blank, server):
    return sign_in(blank, server.token().token)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def state(page):
    return page.locator(".about .state")


def shown_job(page):
    page.wait_for_url(re.compile(r"/jobs/\w+$"))
    return page.url.rpartition("/")[2]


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
    page.get_by_label("Files", exact=True).set_input_files(upload)
    page.get_by_label("Tokens").fill("90000")
    press(page, "Start the job")
    expect(page.get_by_role("alert")).to_contain_text("larger than the limit of 1 MB")
    page.get_by_label("Files", exact=True).set_input_files(upload | {"buffer": b"Hello."})
    press(page, "Start the job")
    assert running.wait(shown_job(page)).limits.tokens == 90_000
    expect(state(page)).to_have_text("done")

    page.get_by_role("link", name="Files").click()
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
    page.get_by_label("Message").fill("Hurry, please.")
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

    press(page, "Fork")
    page.get_by_role("checkbox", name="a").check()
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


def test_the_inbox_takes_the_three_verdicts_on_a_phone(page, running):
    page.set_viewport_size(PHONE)
    page.goto("/inbox")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    jobs = [running.run(goal).id for goal in ("Refund one", "Refund two", "Ask me")]
    first, second, third = (page.locator(".request").nth(n) for n in range(3))
    expect(first).to_contain_text(re.compile(rf"400.*{shop.CARD}.*Refund one", re.DOTALL))
    first.get_by_text("Correct the arguments").click()
    first.get_by_label("euros").fill("forty")
    first.get_by_role("button", name="Approve with corrections").click()
    expect(first.get_by_role("alert")).to_contain_text("euros is not valid JSON")
    first.get_by_label("euros").fill("40")

    third.get_by_label("Your answer").fill("Green.")
    press(third, "Answer")
    second.get_by_label("Reason").fill("Too much.")
    press(second, "Reject")
    expect(page.get_by_role("link", name="Inbox")).to_have_text("Inbox1")
    first.get_by_role("button", name="Approve with corrections").click()
    expect(first).to_have_attribute("data-gone", "Approved")
    expect(first.locator("dd")).to_have_text(["40", shop.CARD])
    ended = [running.wait(job) for job in jobs]
    assert running.marks("refund") == [f"40 {shop.CARD}"]
    assert "Green." in ended[2].answer


def test_a_request_that_was_decided_elsewhere_keeps_its_place_above_a_new_one(page, running):
    page.goto("/inbox")
    for count in (1, 2):
        running.run(f"Refund number {count}")
        expect(page.locator(".request")).to_have_count(count)
        card = page.locator(".request").last
        expect(card).to_contain_text(f"Refund number {count}")
        card.get_by_label("Reason").fill(f"Half a thought {count}")
        running.client.approve(running.client.inbox()[0].id)
        expect(card).to_have_attribute("data-gone", "No longer open")
        expect(card.get_by_role("button", name="Reject")).to_be_disabled()
    expect(page.get_by_label("Reason").first).to_have_value("Half a thought 1")


def test_a_user_has_only_a_chat_and_answers_a_question_in_it(blank, server, running):
    page = sign_in(blank, server.token("user", scope="lamp-buyer").token)
    expect(page.get_by_role("navigation")).to_have_count(0)
    message, said = page.get_by_label("Message"), page.locator(".mine, .prose")
    for count, text in [(2, "Say hello"), (4, "Ask me"), (6, "Green.")]:
        message.fill(text)
        message.press("Enter")
        expect(said).to_have_count(count)
    words = ["Say hello", "hello", "Ask me", "Which colour?", "Green.", re.compile("Green.")]
    expect(said).to_have_text(words)

    message.fill("Refund it")
    press(page, "Send")
    expect(page.get_by_text("waits for a person's approval")).to_be_visible()
    assert shop.CARD not in page.content()
    running.client.approve(running.client.inbox(scope="lamp-buyer")[0].id)
    expect(said.last).to_have_text("it")
    assert page.goto("/jobs").status == 403


def test_what_is_typed_while_a_message_is_on_its_way_is_kept(page):
    held = []
    page.goto("/chat")
    page.route("**/v1/jobs", lambda route: held.append(route))
    message = page.get_by_label("Message")
    message.fill("Say hello")
    message.press("Enter")
    message.press_sequentially("And more")
    until(lambda: page.title() and held)
    held[0].continue_()
    expect(page.locator(".mine")).to_have_text("Say hello")
    expect(message).to_have_value("And more")


def test_a_customers_job_is_followed_up_in_their_scope(page, running):
    page.goto(f"/jobs/{running.run('Say hello', scope='followed').id}")
    page.get_by_role("link", name="Follow up").click()
    page.get_by_label("Goal").fill("Say more")
    press(page, "Start the job")
    assert running.wait(shown_job(page)).scope == "followed"


def test_a_user_downloads_what_the_team_wrote(blank, server):
    page = sign_in(blank, server.token("user", scope="filer").token)
    page.get_by_label("Attach").set_input_files({"name": "a", "mimeType": "a/b", "buffer": b"a"})
    page.get_by_label("Message").fill("File this")
    press(page, "Send")
    page.get_by_role("link", name="Files").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="notes.html").click()
    assert download.value.path().read_text() == "<script>alert(1)</script>\n"


def test_the_cluster_page_shows_the_queues_and_makes_and_revokes_a_token(page, browser, server):
    server.cluster.run("Say hello")
    page.goto("/cluster")
    assert ["clerk", "1"] in [row[:2] for row in table(page, "#queues tr")]
    expect(page.locator("#spending")).to_contain_text("Highest day")
    press(page, "New token")
    page.get_by_label("Name").fill("night shift")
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
        expect(theirs.locator("#connection")).to_contain_text("You are signed out")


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
        blank.get_by_role("link", name=name).click()
        expect(blank.locator(".tabs [aria-current]")).to_have_text(name)
    blank.locator("#subtasks a").click()
    expect(blank.locator(".transcript")).to_contain_text("From below.")


def test_a_wide_job_is_summed_up_and_can_be_searched(page, running):
    plan = [subtask(f"n{n}", "clerk", after=["first"]) for n in range(1600)]
    job = running.submit("Wait here", plan=[subtask("first", "slow"), *plan])
    page.goto(f"/jobs/{job}")
    expect(page.locator("#plan")).to_contain_text("1,600")
    expect(page.locator("#subtasks li")).to_have_count(50)
    page.get_by_label("Filter subtasks").fill("n1599")
    expect(page.locator("#subtasks li")).to_have_count(1)


def test_no_screen_is_wider_than_a_phone(page, running, model):
    word = "W" * 300
    model.supervisor = steps(delegate(subtask("a" * 60, "refunds", word)), finish(word))
    model.worker = steps(call("refund", euros=1, card=word))
    job = running.run(word, thread="phone", scope=word[:60]).id
    page.set_viewport_size(PHONE)
    paths = [f"/jobs/{job}{each}" for each in ("", "/timeline", "/files", "/cost", "/subtasks/1")]
    paths += ["/jobs", "/new", "/inbox", "/cluster", f"/chat?thread=phone&scope={word[:60]}"]
    for path in paths:
        assert page.goto(path).ok
        assert (path, page.evaluate("document.documentElement.scrollWidth")) == (path, 375)

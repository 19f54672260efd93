"""The chat is fit to show a customer."""

import re

import pytest
from playwright.sync_api import expect

from harness.browser import PHONE, after_update, follow, press
from harness.model import finish
from harness.teams import office
from harness.waiting import until

TEAM, CODE = office.TEAM, office.CODE
ENGINEERS = re.compile(r"\b(job|subtask|worker|supervisor|scope|token|approval|queue)s?\b", re.I)


@pytest.fixture
def scope(request):
    return request.node.name[5:40]


@pytest.fixture
def customer(signed_in, scope):
    page = signed_in("user", scope, **PHONE)
    page.goto("/chat?thread=t")
    return page


def say(page, text):
    page.locator("#composer textarea").fill(text)
    page.keyboard.press("Enter")


def said(page):
    return page.locator(".entry:not(.unsent) :is(.bubble, .prose)")


def chatter(running, scope, count):
    for n in range(count):
        running.run(f"Say {n}", thread="t", scope=scope)


def test_a_customer_has_only_the_chat_and_answers_a_question_in_it(customer):
    for count, text in [(2, "Say hello"), (4, "Ask me"), (6, "Green.")]:
        say(customer, text)
        expect(said(customer)).to_have_count(count)
    words = ["Say hello", "hello", "Ask me", "Which colour?", "Green.", re.compile("Green.")]
    expect(said(customer)).to_have_text(words)
    expect(customer.locator(".speaker b")).to_have_text(["You", "office"] * 3)
    assert customer.goto("/jobs").status == 403
    assert not ENGINEERS.search(customer.locator("body").inner_text())


def test_the_outcome_of_an_earlier_turn_lands_in_view(customer, running, scope):
    job = running.run("Refund A-1", thread="t", scope=scope)
    chatter(running, scope, 22)
    customer.reload()
    expect(customer.get_by_text("A person is checking this")).to_be_in_viewport()
    running.client.approve(job.requests[0].id)
    outcome = customer.locator(".entry", has_text="That is settled: A-1")
    expect(outcome).to_be_in_viewport(ratio=1)
    expect(outcome).to_contain_text("About: Refund A-1")
    say(customer, "Ask me")
    expect(customer.get_by_text("Which colour?")).to_be_in_viewport(ratio=1)
    follow(customer, "Earlier messages")
    expect(said(customer).first).to_have_text("Refund A-1")


def test_who_has_scrolled_back_stays_there_and_is_told_of_news(customer, running, scope):
    chatter(running, scope, 10)
    customer.reload()
    first = said(customer).first
    first.scroll_into_view_if_needed()
    before = first.bounding_box()
    running.run("Say news", thread="t", scope=scope)
    after_update(customer)
    assert first.bounding_box() == before
    press(customer, "Show the latest")
    expect(said(customer).last).to_be_in_viewport()


def test_staff_write_under_their_own_name_and_answer_no_question_by_it(
    customer, page, running, model, scope
):
    asking = running.run("Ask me", thread="t", scope=scope)
    page.goto(f"/chat?thread=t&scope={scope}")
    say(page, "Say we are on it")
    theirs = customer.locator(".entry", has_text="Say we are on it").first
    expect(theirs.locator(".speaker")).to_contain_text(f"{page.token.name} · staff")
    expect(page.locator(".speaker").first).to_contain_text(f"{scope} · customer")
    until(lambda: len(model.by_supervisor) > 1)
    assert page.token.name in model.by_supervisor[-1].prompt
    assert running.client.status(asking.id).requests[0].is_open

    follow(page, "Answer it in the inbox")
    page.get_by_label("Your answer").fill("Teal.")
    press(page, "Answer")
    answer = customer.locator(".entry", has=customer.locator(".bubble", has_text="Teal."))
    expect(answer.locator(".speaker")).to_contain_text(f"{page.token.name} · staff")
    running.wait(asking.id)
    assert "staff" in model.by_supervisor[-1].last


def test_a_message_that_is_sent_at_another_scopes_address_is_kept(customer, running, scope):
    running.run("Say a secret", thread="theirs", scope="other")
    customer.goto("/chat?thread=theirs&scope=other")
    say(customer, "Say mine")
    expect(said(customer)).to_have_count(2)
    customer.reload()
    expect(said(customer)).to_have_text(["Say mine", "mine"])


def test_every_chat_is_listed_once_with_the_latest_first(customer, running, scope):
    for n in [*range(45), 0]:
        running.run(f"Say {n}", thread=f"t{n}", scope=scope)
    follow(customer, "All chats")
    titles = customer.locator("#threads a")
    expect(titles).to_have_text([re.compile(rf"^Say {n}") for n in [0, *range(44, 5, -1)]])
    follow(customer, "Older")
    expect(titles).to_have_text([re.compile(rf"^Say {n}") for n in range(5, 0, -1)])


def test_an_attachment_is_shown_and_can_be_downloaded(customer):
    file = {"name": "Beleg ü #1.txt", "mimeType": "text/plain", "buffer": b"Paid."}
    customer.get_by_label("Attach").set_input_files(file)
    say(customer, "Say thanks")
    expect(said(customer)).to_have_count(2)
    customer.reload()
    with customer.expect_download() as download:
        follow(customer, file["name"])
    assert download.value.path().read_bytes() == b"Paid."


def test_a_customer_downloads_what_the_team_wrote(customer, running, scope, tmp_path):
    plan = [{"worker": "summary"}]
    running.run("Sum up", thread="t", scope=scope, workspace=tmp_path, plan=plan)
    follow(customer, "Files")
    with customer.expect_download() as download:
        customer.get_by_role("link", name="totals.csv").click()
    assert download.value.path().read_text() == "files\n0\n"


def test_every_way_that_a_turn_can_stand_is_said_in_the_customers_language(
    signed_in, running, model, scope
):
    own = {"thread": "t", "scope": scope}
    running.run("Fail", **own)
    running.client.cancel(running.run("Refund A-1", **own).id)
    running.run("Check", input=office.invoices(2), plan=[office.EACH | {"worker": "check"}], **own)
    running.run("Refund A-2", **own)
    running.run("Say more", limits={"tokens": 1}, **own)
    english, german = signed_in("user", scope), signed_in("user", scope, locale="de-AT")
    for each in (english, german):
        each.goto("/chat?thread=t")
    starts = [
        "Sorry, we could",
        "This was stopped",
        "Some of this",
        "A person is",
        "This is on hold",
    ]
    expect(english.locator(".notice")).to_contain_text(starts)
    assert not ENGINEERS.search(english.locator("body").inner_text())
    expect(german.locator("html")).to_have_attribute("lang", "de")
    expect(german.get_by_role("button", name="Senden")).to_be_visible()
    notices = [set(each.locator(".notice").all_inner_texts()) for each in (english, german)]
    assert (len(notices[1]), notices[0] & notices[1]) == (5, set())


def test_only_a_link_to_the_teams_own_hosts_can_be_followed(customer, model):
    links = "[our lamps](https://www.lamps.example/a), [a gift](https://lamps.example.evil/?c=1)"
    model.supervisor = lambda asked: finish(f"See {links}")
    say(customer, "Hello")
    expect(said(customer).last).to_have_text(
        "See our lamps, a gift (https://lamps.example.evil/?c=1)"
    )
    expect(customer.locator(".prose a")).to_have_attribute("href", "https://www.lamps.example/a")


def test_a_draft_outlasts_a_reload(customer):
    customer.get_by_label("Message").fill("Half a\nthought")
    customer.reload()
    expect(customer.get_by_label("Message")).to_have_value("Half a\nthought")


def test_messages_outlast_a_lost_reply_and_a_reload_and_arrive_once(customer, running, scope):
    def lose_reply(route):
        route.fetch()
        route.abort()

    customer.route("**/v1/jobs", lose_reply)
    for text in ("Say one", "Say two"):
        say(customer, text)
    expect(customer.locator(".unsent").last).to_contain_text("Not sent yet")
    customer.reload()
    customer.get_by_label("Message").fill("And more")
    customer.unroute_all(behavior="wait")
    expect(customer.locator(".unsent")).to_have_count(0)
    expect(customer.locator(".mine .bubble")).to_have_text(["Say one", "Say two"])
    expect(customer.get_by_label("Message")).to_have_value("And more")
    assert len(running.client.jobs(scope=scope)) == 2


def test_a_message_that_is_refused_goes_back_into_the_box(customer, running, scope):
    customer.route("**/v1/jobs", lambda route: route.fulfill(status=429, json={"error": "Quota."}))
    say(customer, "Say one")
    expect(customer.locator("#composer .problem")).to_contain_text("you have reached a limit")
    expect(customer.get_by_label("Message")).to_have_value("Say one")


def test_unsent_messages_outlast_the_tab_and_answer_no_question_unseen(customer, running, scope):
    customer.route("**/v1/jobs", lambda route: route.abort())
    for text in ("Ask me", "Refund C-9"):
        say(customer, text)
    expect(customer.locator(".unsent").last).to_contain_text("Not sent yet")
    again = customer.context.new_page()
    customer.close()

    def once_asked(route):
        if b"Refund" in route.request.post_data_buffer:
            until(lambda: running.client.inbox(scope=scope))
        route.continue_()

    again.route("**/v1/jobs", once_asked)
    with again.expect_response(lambda reply: b"Refund" in (reply.request.post_data_buffer or b"")):
        again.goto("/chat")
    until(lambda: len(running.client.inbox(scope=scope)) == 2)
    assert [each.kind for each in running.client.inbox(scope=scope)] == ["question", "approval"]
    again.goto("/")
    expect(again.locator(".mine .bubble")).to_have_text(["Ask me", "Refund C-9"])
    follow(again, "All chats")
    expect(again.locator("#threads")).to_contain_text("Still open")


@pytest.mark.parametrize("locale", ["en", "fr", "de", "es"])
def test_a_new_chat_fits_a_phone_and_nothing_covers_its_answer(signed_in, running, locale):
    running.run("Say before", thread="earlier", scope=locale)
    page = signed_in("user", locale, locale=locale, **PHONE)
    page.goto("/chat")
    say(page, "Say one")
    expect(said(page)).to_have_count(2)
    expect(page.locator("#latest")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_late_reply_answers_no_other_question_than_the_one_it_was_for(customer, running, scope):
    first = running.run("Ask me", thread="t", scope=scope)
    expect(customer.get_by_text("Which colour?")).to_be_visible()
    customer.route("**/v1/jobs", lambda route: route.abort())
    say(customer, "Say red")
    expect(customer.locator(".unsent")).to_contain_text("Not sent yet")
    with customer.expect_event("dialog", lambda dialog: dialog.dismiss() or True) as asked:
        customer.evaluate("setTimeout(() => document.querySelector('.who button').click())")
    assert "has not been sent" in asked.value.message
    running.client.cancel(first.id)
    second = running.run("Ask again", thread="t", scope=scope)
    customer.unroute_all(behavior="wait")
    expect(customer.locator(".unsent")).to_have_count(0)
    assert len(running.client.jobs(scope=scope)) == 3
    assert running.client.status(second.id).requests[0].is_open


def test_signing_out_leaves_nothing_in_the_browser(customer):
    customer.route("**/v1/jobs", lambda route: route.abort())
    say(customer, "Say a secret")
    customer.get_by_label("Message").fill("And another")
    sizes = "[localStorage.length, sessionStorage.length]"
    assert customer.evaluate(sizes) == [1, 1]
    customer.on("dialog", lambda dialog: dialog.accept())
    press(customer, "Sign out")
    customer.wait_for_url("**/sign-in")
    assert customer.evaluate(sizes) == [0, 0]

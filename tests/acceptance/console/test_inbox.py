"""The inbox is a queue that one person can clear."""

import re
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from harness.browser import PHONE, after_update, follow, press
from harness.model import delegate, finish, steps, subtask
from harness.teams import office
from harness.waiting import until

TEAM, CODE = office.TEAM, office.CODE


def bookings(running, count, **given):
    plan = [office.EACH | {"worker": "booking"}]
    return running.run("Book them", input=office.invoices(count), plan=plan, **given)


def payment(running, folder, **given):
    (folder / "in.pdf").write_bytes(office.invoice_pdf(office.invoices(1)[0]))
    (folder / "salaries.txt").write_text("Not for an approver.")
    plan = [subtask("a", "payer", "Pay in.pdf 137.5")]
    return running.run("Please pay this by Friday.", workspace=folder, plan=plan, **given)


def card_of(page, job):
    return page.locator(f"#request-{job.requests[0].id}")


def test_305_requests_are_counted_filtered_and_approved_at_once(page, running):
    job = bookings(running, 305)
    running.run("Ask me")
    page.goto("/inbox")
    counts = ["All 306", "Approvals 305", "Questions 1", "Escalations 0"]
    expect(page.locator(".chip")).to_have_text(counts)
    expect(page.locator(".request")).to_have_count(25)
    assert not re.search(r'[{}"]', page.locator("#requests").inner_text())
    page.get_by_label("Search").fill("depot wire")
    follow(page, "Review all 61")
    page.get_by_label("Reason").fill("Not this supplier.")
    press(page, "Reject 61")
    expect(page.locator("[data-summary]")).to_have_text("Rejected 61.")

    page.goto("/inbox")
    follow(page, "Review all 244")
    rest = [each for each in office.invoices(305) if each["supplier"] != "Wire Depot"]
    total = sum(each["euros"] for each in rest)
    expect(page.locator("[data-sums]")).to_have_text(f"Booking, euros: {total:,} in all.")
    late = running.run("Refund A-1")
    press(page, "Approve 244")
    expect(page.locator("[data-summary]")).to_have_text("Approved 244.")
    running.wait(job.id)
    assert sorted(map(int, running.marks("booked"))) == [each["number"] for each in rest]
    assert [each.job for each in running.client.inbox()][1:] == [late.id]


def test_the_pages_of_the_inbox_have_each_request_once(page, running):
    job, seen = bookings(running, 60), []
    page.goto("/inbox")
    for count in (25, 25, 10):
        expect(page.locator(".request")).to_have_count(count)
        seen += page.locator(".request").evaluate_all("all => all.map(e => e.dataset.request)")
        if count == 25:
            with page.expect_navigation():
                follow(page, "Later requests")
    assert sorted(seen) == sorted(each.id for each in job.requests)


def test_a_bulk_approval_says_which_did_not_go_through(page, running):
    job = bookings(running, 3)
    page.goto("/inbox")
    for place in (0, 2):
        page.get_by_label("Select").nth(place).check()
    press(page, "Review selected (2)")
    lost, won = (page.locator("[data-amounts]").nth(n).get_attribute("value") for n in (0, 1))
    running.client.reject(lost, by="audit")
    press(page, "Approve 2")
    expect(page.locator("[data-summary]")).to_contain_text("Approved 1. 1 did not go through")
    expect(page.locator(f"#line-{lost}")).to_contain_text(re.compile("rejected by audit"))
    assert {each.id for each in running.client.inbox()} == {e.id for e in job.requests} - {
        lost,
        won,
    }


def test_what_needs_a_closer_look_is_never_approved_in_bulk(page, running, server):
    job = running.run("Refund A-1", thread="t", scope="changed-mind")
    running.run("Say do not refund it", thread="t", scope="changed-mind")
    page.goto("/inbox/review")
    expect(page.locator("#left-out")).to_contain_text("The customer has written since.")
    reply = server.http().post("/v1/requests/approve", json={"requests": [job.requests[0].id]})
    assert "Decide it by itself" in reply.json()[0]["error"]
    follow(page, "Refund €40 for order A-1?")
    expect(page.locator(".urgent")).to_contain_text("do not refund it")
    assert running.marks("refund") == []


def test_the_queue_is_cleared_by_keyboard(page, running):
    goals = ("Refund A-1", "Refund A-2", "Ask me", "Refund A-3")
    jobs = [running.run(goal, thread=goal) for goal in goals]
    second, third, fourth = (card_of(page, each) for each in jobs[1:])
    page.goto("/inbox")
    page.keyboard.type("ja")
    expect(second).to_be_focused()
    page.keyboard.type("rToo late, as agreed\n")
    expect(third).to_be_focused()
    page.keyboard.type("eJade")
    page.keyboard.press("Control+Enter")
    expect(fourth).to_be_focused()
    expect(page.locator(".outcome")).to_have_text(["Approved", "Rejected", "Answered", ""])
    ended = [running.wait(each.id) for each in jobs]
    assert (running.marks("refund"), "Jade" in ended[2].answer) == (["A-1 40"], True)


def test_an_approver_on_a_phone_reads_a_sentence_and_corrects_a_form(signed_in, running, tmp_path):
    job, page = payment(running, tmp_path, scope="acme"), signed_in("approver", **PHONE)
    page.goto("/")
    card = card_of(page, job)
    expect(card.get_by_role("heading").first).to_contain_text("Pay invoice €137.50 for supplier")
    expect(card.locator(".arguments")).to_contain_text("With tax")
    expect(card).to_contain_text("Please pay this by Friday.")
    expect(card.get_by_role("img", name="Page 1 of in.pdf")).to_be_visible()
    card.get_by_text("Correct it").tap()
    card.get_by_label("Method").select_option("card")
    card.get_by_label("Urgent").select_option("yes")
    card.get_by_role("textbox", name="Euros").fill("1,37")
    card.get_by_role("button", name="Approve with corrections").tap()
    expect(card.locator(".problem").first).to_contain_text("Euros should be a number")
    card.get_by_role("textbox", name="Euros").fill("137")
    after_update(page)
    card.get_by_role("button", name="Approve with corrections").tap()
    expect(card).to_have_attribute("data-gone", "Approved")
    running.wait(job.id)
    assert running.marks("paid") == ["Lumen Works 137.0 card True"]


def test_an_approver_sees_nothing_else(signed_in, running, tmp_path):
    job, page = payment(running, tmp_path), signed_in("approver")
    running.run("Ask me", thread="t", scope="ann")
    page.goto("/inbox")
    expect(page.locator(".chip").first).to_have_text("All 1")
    links = page.locator("a").evaluate_all("all => all.map(each => each.pathname)")
    assert {each.split("/")[1] for each in links} == {"", "inbox"}
    document = f"/inbox/{job.requests[0].id}/document?show=download&path="
    paths = [f"{document}in.pdf", f"{document}salaries.txt", f"/jobs/{job.id}", "/money", "/chat"]
    assert [page.request.get(each).status for each in paths] == [200, 404, 403, 403, 403]
    running.client.reject(job.requests[0].id)
    assert page.request.get(paths[0]).status == 404


def test_a_card_has_the_customers_words_and_what_was_paid_before(page, running):
    first = running.run("Refund A-1", thread="again", scope="bob")
    running.client.approve(first.requests[0].id)
    running.wait(first.id)
    second = running.run("Refund A-2 as well, it is <b>bent</b>", thread="again", scope="bob")
    page.goto("/inbox")
    around = card_of(page, second).locator(".around")
    expect(around).to_contain_text(re.compile(r"customer wrote\s+Refund A-2 as well, it is <b>b"))
    expect(around).to_contain_text(re.compile(r"done\s+Refund.*A-1", re.S))


def test_the_losing_tab_says_who_decided_and_how(page, running):
    job = running.run("Refund A-1")
    page.goto("/inbox")
    page.route("**/inbox", lambda route: route.abort())
    running.client.approve(job.requests[0].id, arguments={"euros": 4}, by="finance")
    card = card_of(page, job)
    press(card, "Reject")
    expect(card.locator(".problem").last).to_contain_text("approved by finance")
    page.unroute("**/inbox")
    expect(card.locator(".outcome")).to_have_text("Approved by finance")
    expect(card).to_contain_text("They corrected euros to 4. What you entered here did not count.")


def test_a_card_that_closes_elsewhere_keeps_its_place_and_what_is_typed_below_it(page, running):
    jobs = [running.run(f"Refund A-{n}") for n in range(6)]
    page.goto("/inbox")
    reason = card_of(page, jobs[4]).get_by_label("Reason")
    reason.press_sequentially("Half a")
    before = reason.bounding_box()
    running.client.approve(jobs[0].requests[0].id, arguments={"euros": 4})
    running.client.cancel(jobs[1].id)
    running.run("Refund A-9")
    expect(page.locator(".request")).to_have_count(7)
    expect(card_of(page, jobs[1]).locator(".outcome")).to_have_text("Withdrawn")
    page.keyboard.type(" thought")
    assert abs(reason.bounding_box()["y"] - before["y"]) < 1
    page.reload()
    expect(reason).to_have_value("Half a thought")


def escalated(running, model, **given):
    def attempt(n):
        redo = {"redo": f"t{n - 1}"} if n else {}
        return delegate(subtask(f"t{n}", "check", input={"number": 1}, **redo))

    model.supervisor = steps(*map(attempt, range(3)), finish("Left it."))
    return running.run(**given)


def test_advice_on_an_escalation_is_sent_and_never_dropped(page, running, model):
    job = escalated(running, model)
    page.goto("/inbox")
    card = card_of(page, job)
    expect(card.get_by_role("button").first).to_have_accessible_name("Approve")
    card.get_by_label("Your advice").fill("Leave it be.")
    press(card, "Reject")
    expect(card.locator(".problem").last).to_contain_text("You have typed advice")
    press(card, "Go on with this advice")
    until(lambda: running.client.status(job.id).ended)
    assert "Leave it be." in model.by_supervisor[3].last


@pytest.mark.parametrize(("advice", "outcome"), [("", "Approved"), ("Leave it.", "Answered")])
def test_an_escalation_does_not_go_on_past_a_new_message(page, running, model, advice, outcome):
    own = {"thread": outcome, "scope": "stops"}
    job = escalated(running, model, **own)
    page.clock.install()
    page.goto("/inbox")
    card = card_of(page, job)
    card.get_by_label("Your advice").fill(advice)
    running.run("Stop, please.", plan=[subtask("a", "check", input={"number": 2})], **own)
    expect(card.locator(".urgent")).to_contain_text("Stop, please.")
    card.focus()
    page.keyboard.type("a\n")
    expect(card.locator(".problem").first).to_contain_text("The customer has written again")
    page.clock.run_for(2000)
    page.keyboard.press("Enter")
    expect(card).to_have_attribute("data-gone", outcome)


def test_it_says_that_nothing_is_waiting_only_while_that_is_so(page, running):
    page.goto("/inbox")
    nothing = page.get_by_text("Nothing is waiting")
    expect(nothing).to_be_visible()
    job = running.run("Refund A-1")
    expect(card_of(page, job)).to_be_visible()
    expect(nothing).to_have_count(0)
    for query in ("kind=question", "search=zebra", "cursor=99999999999999-z"):
        page.goto(f"/inbox?{query}")
        expect(page.locator(".empty")).to_contain_text(re.compile("Others are|Earlier ones still"))


def test_words_that_miss_a_field_approve_nothing(page, running):
    bookings(running, 3)
    page.clock.install()
    page.goto("/inbox")
    page.clock.pause_at(datetime.now() + timedelta(hours=1))
    page.keyboard.type("jane")
    page.clock.resume()
    page.keyboard.press("Escape")
    page.keyboard.type("eShade and Base")
    expect(page.get_by_text('"e" does nothing here')).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.type("rA duplicate, ")
    running.client.reject(page.locator(".request").first.get_attribute("data-request"), by="audit")
    expect(page.locator(".outcome").first).to_have_text("Rejected by audit")
    page.keyboard.type("january, as it says")
    page.clock.run_for(1000)
    after_update(page)
    assert [url for url in page.requests if url.endswith("/approve")] == []
    page.keyboard.press("Escape")
    page.keyboard.type("ja")
    expect(page.locator(".outcome")).to_have_text(["Rejected by audit", "Approved", ""])


@pytest.mark.parametrize("is_shown", [False, True])
def test_a_press_just_after_the_customer_wrote_is_refused(signed_in, running, is_shown):
    own = {"thread": f"late-{is_shown}", "scope": "late"}
    jobs = [running.run("Refund A-0"), running.run("Refund A-1", **own), running.run("Refund A-2")]
    page = signed_in("approver", **PHONE)
    page.clock.install()
    page.goto("/inbox")
    card = card_of(page, jobs[1])
    reject = card.get_by_role("button", name="Reject")
    reject.evaluate("button => button.scrollIntoView({block: 'end'})")
    before = reject.bounding_box()["y"]
    if not is_shown:
        page.route("**/inbox", lambda route: route.abort())
    running.run("Say do not refund it", **own)
    if is_shown:
        expect(card.locator(".urgent")).to_contain_text("do not refund it")
    assert abs(reject.bounding_box()["y"] - before) < 1
    page.clock.pause_at(datetime.now() + timedelta(hours=1))
    for _ in range(2):
        with page.expect_response("**/approve") as reply:
            card.get_by_role("button", name="Approve").dispatch_event("click")
        assert reply.value.status == 409
        expect(card.locator(".problem").first).to_contain_text("The customer has written again")
        page.unroute("**/inbox")
        after_update(page)
    page.clock.run_for(2000)
    page.clock.resume()
    press(card, "Approve")
    expect(card).to_have_attribute("data-gone", "Approved")


def test_what_is_typed_on_a_card_is_kept_and_keeps_it_out_of_a_review(page, running):
    jobs = [running.run(f"Refund A-{n}") for n in range(3)]
    page.goto("/inbox")
    page.get_by_label("Search").fill("refund €40.00")
    page.wait_for_url(re.compile("search"))
    card = card_of(page, jobs[0])
    card.get_by_text("Correct it").click()
    card.get_by_role("textbox", name="Euros").fill("4")
    card_of(page, jobs[1]).get_by_label("Reason").fill("Do not pay.")
    other = page.context.new_page()
    other.goto("/inbox/review")
    expect(other.get_by_text("so decide it there")).to_have_count(2)
    follow(page, "Review all 3")
    expect(page.get_by_text("so decide it there")).to_have_count(2)
    press(page, "Approve 1")
    expect(page.locator("[data-summary]")).to_have_text("Approved 1.")
    follow(page, "Back to the inbox")
    expect(card.get_by_role("heading").first).to_contain_text("Refund €4 for")
    card.get_by_role("button", name="Approve with corrections").click()
    until(lambda: sorted(running.marks("refund")) == ["A-0 4", "A-2 40"])


def test_two_tabs_and_a_review_agree_on_what_is_typed_on_a_card(page, running):
    job = running.run("Refund A-1")
    tabs = [page, page.context.new_page()]
    for tab in tabs:
        tab.goto("/inbox")
        tab.locator(".request details").evaluate("each => each.open = true")
    (review := page.context.new_page()).goto("/inbox/review")
    one, other = (card_of(tab, job) for tab in tabs)

    def enter(card, name, text, seen_in):
        card.get_by_role("textbox", name=name).fill(text)
        expect(seen_in.get_by_role("textbox", name=name)).to_have_value(text)

    enter(one, "Reason", "No.", other)
    expect(review.get_by_text("so decide it there")).to_be_visible()
    enter(other, "Reason", "", one)
    expect(review.get_by_text("so decide it there")).to_have_count(0)
    expect(review.locator("[data-amounts]")).to_be_enabled()

    enter(one, "Euros", "33", other)
    enter(other, "Order", "A-2", one)
    expect(one.get_by_role("heading").first).to_have_text("Refund €33 for order A-2?")
    enter(other, "Order", "A-1", one)
    review.reload()
    expect(review.locator("[data-amounts]")).to_be_disabled()
    page.reload()
    one.get_by_role("button", name="Approve with corrections").click()
    until(lambda: running.marks("refund") == ["A-1 33"])


def test_a_card_that_closes_in_one_tab_keeps_what_was_typed_in_another(page, running):
    job, later = (running.run(f"Refund A-{n}") for n in (1, 2))
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto("/inbox")
    page.route("**/inbox", lambda route: route.abort())
    card = card_of(page, job)
    card.get_by_text("Correct it").click()
    card.get_by_role("textbox", name="Euros").fill("22")
    card.get_by_label("Reason").fill("Wrong account.")
    running.client.approve(job.requests[0].id, by="finance")
    expect(card_of(other, job)).to_have_attribute("data-gone", "Approved by finance")
    # Once this has arrived, so has all that the other tab sent before it.
    card_of(other, later).get_by_label("Reason").fill("No.")
    expect(card_of(page, later).get_by_label("Reason")).to_have_value("No.")
    expect(card.get_by_role("heading").first).to_contain_text("Refund €22 for")
    page.unroute("**/inbox")
    expect(card).to_contain_text("What you entered here did not count.")
    expect(card.get_by_label("Reason")).to_have_value("Wrong account.")


def test_a_review_keeps_what_was_unticked_and_its_reason(page, running):
    bookings(running, 4)
    page.goto("/inbox/review")
    spared = page.locator("[data-amounts]").nth(1)
    spared.uncheck()
    left = spared.get_attribute("value")
    (card := page.context.new_page()).goto(f"/inbox/{left}")
    card.get_by_label("Reason").fill("Perhaps.")
    expect(spared).to_be_disabled()
    page.get_by_label("Reason").fill("Not ours.")
    card.get_by_label("Reason").clear()
    expect(spared).to_be_enabled()
    page.reload()
    expect(page.get_by_label("Reason")).to_have_value("Not ours.")
    press(page, "Reject 3")
    expect(page.locator("[data-summary]")).to_have_text("Rejected 3.")
    assert [each.id for each in running.client.inbox()] == [left]
    page.reload()
    expect(page.locator("[data-count]")).to_have_text("0 ticked.")
    expect(page.get_by_label("Reason")).to_have_value("")


def test_a_search_for_a_date_does_not_take_it_for_an_amount(page, running):
    job, _ = (running.run(f"Refund {day}") for day in ("15.10.2026", "15.1.2026"))
    page.goto("/inbox?search=15.10.2026")
    expect(page.locator(".request")).to_have_id(f"request-{job.requests[0].id}")

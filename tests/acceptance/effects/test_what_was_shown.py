"""What a person was shown is what runs, and what ran is what every face shows."""

import json
from decimal import Decimal

import pytest
from playwright.sync_api import expect

import chordal
from harness.browser import chromium, sign_in, tab
from harness.model import call, delegate, finish, steps, subtask
from harness.teams import till
from harness.waiting import until

TEAM, CODE, FILES = till.TEAM, till.CODE, till.FILES
expect.set_options(timeout=30_000)


@pytest.fixture(autouse=True)
def scripted(model):
    till.script(model)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, server):
    with tab(browser, base_url=server.url) as opened:
        yield sign_in(opened, server.token().token)


def waiting(running, model, to="ann", euros=400, **more):
    model.worker = steps(call("refund", to=to, euros=euros, **more), lambda asked: asked.last)
    return running.run()


def card_of(page, job):
    return page.locator(f"#request-{job.requests[0].id}")


def correct(card, **typed):
    card.get_by_text("Correct it").click()
    for name, text in typed.items():
        card.get_by_label(name).fill(text)


def approve(card):
    card.get_by_role("button", name="Approve").click()


def test_going_back_puts_no_correction_into_another_card(running, model, page):
    first, second = waiting(running, model, "ann", 100), waiting(running, model, "bob", 350)
    page.goto("/inbox")
    correct(card_of(page, first), euros="999")
    expect(card_of(page, first).locator("dd").nth(1)).to_have_text("999")
    page.goto("/jobs")
    running.client.reject(first.requests[0].id)
    page.go_back()
    card = card_of(page, second)
    expect(card.locator("dd").nth(1)).to_have_text("350")
    approve(card)
    expect(card).to_have_attribute("data-gone", "Approved")
    running.wait(second.id)
    assert running.marks("paid") == ["bob 350"]


def test_a_value_that_was_put_into_a_field_but_is_not_on_the_card_is_not_sent(running, model, page):
    job = waiting(running, model, euros=350)
    page.goto("/inbox")
    card_of(page, job).get_by_label("euros").evaluate(
        "field => { field.value = '999'; field.dispatchEvent(new Event('input', {bubbles: true})) }"
    )
    approve(card_of(page, job))
    until(lambda: running.marks("paid"))
    assert running.marks("paid") == ["ann 350"]


def test_the_console_runs_a_correction_as_its_card_shows_it(running, model, page):
    job = waiting(running, model, note="Sorry.")
    page.goto("/inbox")
    card = card_of(page, job)
    correct(card, to="bob\n", note="", euros="1.250")
    approve(card)
    expect(card.get_by_role("alert")).to_contain_text("Write 1.25 or 1250")
    card.get_by_label("euros").fill("1250")
    card.get_by_label("rate").fill("1.123456789012345678")
    shown = ["bob", "1250", "none", "1.123456789012345678"]
    assert card.locator("dd").all_text_contents() == shown
    approve(card)
    expect(card).to_have_attribute("data-gone", "Approved")
    running.wait(job.id)
    assert running.marks("paid") + running.marks("extras") == ["bob 1250", f"None {shown[3]}"]


@pytest.mark.parametrize("face", ["cli", "api", "client"])
def test_a_long_decimal_keeps_its_digits(running, server, model, face):
    job, rate = waiting(running, model), "1.123456789012345678"
    request, body = job.requests[0].id, f'{{"rate": {rate}}}'
    if face == "cli":
        assert rate in running.cli("approve", request, "--arguments", body).stdout
    elif face == "api":
        how = {
            "content": f'{{"arguments": {body}}}',
            "headers": {"content-type": "application/json"},
        }
        server.http().post(f"/v1/requests/{request}/approve", **how).raise_for_status()
    else:
        running.client.approve(request, arguments={"rate": Decimal(rate)})
    running.wait(job.id)
    assert running.marks("extras") == [f"None {rate}"]


def test_every_face_shows_a_corrected_call_as_it_ran_and_who_changed_it(running, server, model):
    job = waiting(running, model)
    done = running.client.approve(job.requests[0].id, arguments={"euros": 40}, by="finance")
    assert (done.arguments["euros"], done.original_arguments["euros"]) == (40, 400)
    assert running.wait(job.id).effects[0].arguments["euros"] == 40
    for text in (running.client.report(job.id), server.http().get(f"/jobs/{job.id}/timeline").text):
        text = text.replace("&#34;", '"')
        assert 'refund({"to": "ann", "euros": 40,' in text and "finance corrected it from" in text
        assert 'refund({"to": "ann", "euros": 400' not in text
    assert "by finance, request" in (printed := running.cli("events", job.id).stdout)
    assert 'Corrected to {"euros":40}' in printed
    assert '"euros": 40,' in running.cli("status", job.id).stdout


def test_a_correction_that_the_tool_refuses_says_that_nothing_ran_and_why(running, model, page):
    job = waiting(running, model)
    ran = running.cli("approve", job.requests[0].id, "--arguments", '{"euros": 13}')
    assert (ran.status, "nothing ran" in ran.stdout, "unlucky" in ran.stdout) == (2, True, True)
    report = running.client.report(job.id)
    assert "Nothing ran." in report and "<b>Approved</b>" not in report

    page.goto("/inbox")
    card = card_of(page, running.wait(job.id))
    correct(card, euros="13")
    approve(card)
    expect(card).to_have_attribute("data-gone", "Not run")
    expect(card.get_by_role("alert")).to_contain_text("unlucky")
    assert running.marks("paid") == []


def test_a_correction_to_what_was_paid_elsewhere_is_asked_about_again(running, model):
    first = waiting(running, model, euros=40)
    running.client.approve(first.requests[0].id)
    model.worker = steps(call("refund", to="ann", euros=400), "Done.")
    second = running.run(follow=running.wait(first.id).id)
    said = running.client.approve(second.requests[0].id, arguments={"euros": 40})
    [again] = running.wait(second.id).requests
    assert (said.verdict, again.arguments["euros"], len(again.earlier)) == ("not_run", 40, 1)
    running.client.approve(again.id)
    running.wait(second.id)
    assert running.marks("paid") == ["ann 40"] * 2


def test_the_card_of_an_unknown_outcome_offers_three_answers(running, model, page):
    model.worker = steps(*[call("post", to="flaky")] * 2, lambda asked: asked.last)
    job = running.run()
    page.goto("/inbox")
    card = card_of(page, job)
    expect(card.locator(".choice")).to_have_text(
        ["It happened", "It did not happen, and may be tried again", "Run this call anyway"]
    )
    expect(card).to_contain_text("The bank did not answer")
    card.get_by_label("Your answer").fill("Receipt 7.")
    card.get_by_role("button", name="Answer").click()
    expect(card).to_have_attribute("data-gone", "Answered")
    assert running.wait(job.id).answer == "Receipt 7."


@pytest.mark.parametrize("share", [False, True])
def test_a_reason_reaches_the_model_only_if_the_operator_passes_it_on(running, model, page, share):
    job = waiting(running, model)
    page.goto("/inbox")
    card = card_of(page, job)
    card.get_by_label("Reason").fill("We suspect fraud.")
    card.get_by_label("pass this on").set_checked(share)
    card.get_by_role("button", name="Reject").click()
    expect(card).to_have_attribute("data-gone", "Rejected")
    assert ("fraud" in running.wait(job.id).answer) == share
    assert "We suspect fraud." in running.client.report(job.id)


def test_no_private_reason_reaches_any_model_or_user(running, server, model):
    plan = [subtask("a", "book"), subtask("b", "writer", after=["a"], despite_failures=True)]
    script = steps(call("ask", question="Which?"), delegate(*plan), finish("", success=False))
    model.supervisor, model.worker = script, steps("Written.")
    job = running.submit(thread="private", scope="ann")
    for _ in range(2):
        running.client.reject(running.wait(job).requests[0].id, "We suspect fraud.")
    assert "We suspect fraud." in running.wait(job).subtasks[0].error
    model.supervisor = steps(finish("", success=False))
    running.run(thread="private", scope="ann")
    running.run(follow=job, scope="ann")
    user = server.http("user", scope="ann")
    paths = [f"/v1/jobs/{job}", f"/v1/jobs/{job}/events", "/chat?thread=private"]
    seen = [each.text for each in model.asked] + [user.get(path).text for path in paths]
    assert "rejected by a person" in "".join(seen) and "fraud" not in "".join(seen)


def test_a_double_click_on_fork_starts_one_job(running, model, page):
    job, sent = running.run("look ann"), []
    page.goto(f"/jobs/{job.id}")
    page.get_by_role("link", name="Fork", exact=True).click()
    page.wait_for_url("**/fork")
    # The next page is slow to come, which leaves time for a second click after the first reply.
    page.route(
        lambda url: "/v1/" not in url and job.id not in url, lambda route: route.abort("aborted")
    )
    for _ in range(2):
        with page.expect_response("**/v1/**/fork") as reply:
            page.get_by_role("button", name="Start the fork").click(no_wait_after=True)
        sent.append(reply.value.status)
        expect(page.locator("#start-fork")).not_to_have_attribute("data-busy", "")
    forks = [each for each in running.client.jobs() if each.forked_from == job.id]
    assert (sent, len(forks)) == ([201, 201], 1)


def test_the_same_id_gives_the_same_fork_and_no_other(running):
    job = running.run("look ann", id="original")
    made = {running.cli("fork", job.id, "--redo", "a", "--id", "again").stdout for _ in range(2)}
    assert len(made) == 1
    for how in ({"id": "again", "note": "Differently."}, {"id": "original"}):
        with pytest.raises(chordal.IdTakenError):
            running.client.fork(job.id, redo=["a"], **how)
    with pytest.raises(chordal.IdTakenError):
        running.submit("look ann", id="again")


def test_an_id_that_belongs_to_other_work_is_refused(running, server, tmp_path):
    (tmp_path / "a.txt").write_text("one")
    given = {"goal": "look ann", "input": {"n": 1}, "workspace": tmp_path, "id": "taken"}
    job = running.run(**given)
    assert running.submit(**given) == job.id
    plan = [subtask("a", "echo")]
    for other in (
        {"goal": "look bob"},
        {"input": {"n": True}},
        {"plan": plan},
        {"workspace": None},
    ):
        with pytest.raises(chordal.IdTakenError, match=job.id):
            running.submit(**given | other)
    (tmp_path / "a.txt").write_text("two")
    with pytest.raises(chordal.IdTakenError):
        running.submit(**given)
    ran = running.cli("submit", "Other", "--id", "taken", "--json")
    reply = server.http().post("/v1/jobs", json={"goal": "Other", "id": "taken"})
    assert (ran.status, json.loads(ran.stdout)["code"]) == (2, "id_taken")
    assert (reply.status_code, reply.json()["code"]) == (409, "id_taken")


def test_an_id_that_answered_a_question_is_refused_for_other_words(running, model):
    model.supervisor = steps(call("ask", question="Which order?"), finish())
    running.run("Refund it", thread="asks")
    running.run("A-7", thread="asks", id="answer")
    with pytest.raises(chordal.IdTakenError):
        running.submit("A-8", thread="asks", id="answer")


def test_what_is_redone_keeps_its_place(running, model):
    def names(job):
        return [each[0] for each in map(json.loads, job.answer.split("\n\n"))]

    people = ["ann", "bob", "cy"]
    model.supervisor = lambda asked: finish("", include=["*"])
    job = running.run(input=people, plan=[subtask("s", "echo", each="$input")])
    for redo in ("s-1", "s-2"):
        job = running.wait(running.client.fork(job.id, redo=[redo]).id)
        assert (names(job), [each.id for each in job.subtasks]) == (people, ["s-1", "s-2", "s-3"])
    assert [each["input"] for each in running.client.plan(job.id)["subtasks"]] == people

    redo = delegate(subtask("again", "echo", input="ann", redo="s-1"))
    model.supervisor = steps(redo, finish("", include=["*"]))
    assert names(running.run(input=people, plan=[subtask("s", "echo", each="$input")])) == people


def test_the_inbox_prints_all_that_the_approval_of_a_subtask_covers(running):
    rows = [f"payment {n} to {'mallory' if n == 150 else 'ann'}" for n in range(300)]
    running.run(plan=[subtask("a", "book", input=rows)])
    assert "mallory" in running.cli("inbox").stdout

"""Requests reach their group, by real mail and by HTTP, and only that group decides them."""

import json
import re

import pytest
from playwright.sync_api import expect

import chordal
from chordal.testing.server import Response, Server
from harness.browser import chromium, tab
from harness.model import call, steps, subtask
from harness.providers.mail import Mailbox
from harness.server import events
from harness.waiting import until

WORKERS = """
name: shop
supervisor: {merge: collect}
workers:
  refunds: {tools: [{use: "tools.py:refund", approval: true, approvers: finance}]}
  lawyer: {approvers: legal, tools: [{use: "tools.py:refund", approval: true}]}
  clerk: {tools: [{use: "tools.py:refund", approval: true}]}
  payout: {function: "tools.py:asks", approval: true, approvers: finance}
  asks: {function: "tools.py:asks", approvers: finance}
  sub: {team: sub, approvers: legal}
  steps: {function: "tools.py:steps"}
"""
TEAM = f"""{WORKERS}
notify:
  console_url: https://agents.example/
  to:
    - ${{MAIL}}&to=all@example.com
    - {{url: "${{MAIL}}&to=finance@example.com", group: finance}}
"""
FILES = {
    "sub/team.yaml": "{name: sub, supervisor: {plan: tools.py:plan, merge: collect}, "
    "workers: {w: {function: tools.py:plan, approval: true}}}",
    "sub/tools.py": "def plan(brief):\n    return [{'instruction': 'Go.'}]\n",
}
CODE = """
def refund(order: str, euros: int) -> str:
    return f"Refund {mark('refund', euros)} was made."

def hangs(job):
    mark("hangs")
    hold("hangs")

def steps(assignment):
    assignment.step("pay A-secret", lambda: 1 / 0)

def asks(assignment):
    return assignment.ask("Which order?")
"""
VARIABLES = {}


@pytest.fixture(scope="module", autouse=True)
def mailbox():
    with Mailbox() as box, pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAIL", VARIABLES.setdefault("MAIL", box.url))
        yield box


@pytest.fixture
def ask(model):
    def asked(cluster, worker, order="A-secret", **given):
        model.worker = steps(call("refund", order=order, euros=80), "Done.")
        return cluster.run(plan=[subtask("a", worker, "Pay A-secret.")], **given).requests[0]

    return asked


def with_notify(cluster, notify):
    for name, text in FILES.items():
        cluster.write(name, text)
    return cluster.team(f"{WORKERS}{notify}", CODE)


@pytest.mark.parametrize(
    ("worker", "group", "address"),
    [
        ("refunds", "finance", "finance"),
        ("payout", "finance", "finance"),
        ("lawyer", "legal", "all"),
        ("sub", "legal", "all"),
        ("clerk", None, "all"),
        ("steps", None, "all"),
        ("asks", "finance", "finance"),
    ],
)
def test_a_request_is_mailed_to_its_group_with_a_link_and_no_arguments(
    running, mailbox, ask, worker, group, address
):
    request = ask(running, worker, scope="secret-customer")
    until(lambda: not running.redis.client.zcard("chordal:shop:notices"))
    [(to, subject, text)] = mailbox.about(request.id)
    assert (request.group, to) == (group, f"{address}@example.com")
    assert text.split()[-1] == f"https://agents.example/inbox/{request.id}"
    assert not re.search("secret|Which order", subject + text)


def test_a_chats_question_is_for_its_customer_alone_and_its_end_is_not_mailed(
    running, server, mailbox, ask
):
    before = len(mailbox.mails)
    request = ask(running, "asks", thread="chat")
    http = server.http("approver", groups="finance")
    assert http.get("/v1/requests").json()["items"] == []
    assert http.post(f"/v1/requests/{request.id}/answer", json={"text": "B2"}).status_code == 404
    running.client.answer(request.id, "A1")
    running.wait(request.job)
    until(lambda: not running.redis.client.zcard("chordal:shop:notices"))
    assert mailbox.mails[before:] == []


def test_a_budget_is_told_of_once_however_many_jobs_it_stops(running, mailbox):
    running.client.budget("spender", set={"tokens": 10})
    for _ in range(3):
        assert running.run(plan=[subtask("a", "clerk")], scope="spender").budget
    paused = running.run(plan=[subtask("a", "clerk")], limits={"tokens": 10})
    until(lambda: not running.redis.client.zcard("chordal:shop:notices"))
    [(to, subject, text)] = mailbox.about("budget")
    assert (to, "reached its limit" in subject, '"spender"' in text) == (
        "all@example.com",
        True,
        True,
    )
    assert text.strip().endswith("chordal budget --scope spender --set tokens=AMOUNT")
    assert len(mailbox.about(f"https://agents.example/jobs/{paused.id}")) == 1


def test_arguments_stay_text_and_a_failing_address_tells_no_other_twice(cluster, mailbox, ask):
    posts = []
    chat = Server(lambda path, headers, body: posts.append(body) or Response.of({}))
    to = [chat.url.replace("http", "json"), f"{mailbox.url}&to=late@example.com"]
    mailbox.refusals = 2
    with_notify(cluster, f"notify: {{arguments: true, to: {json.dumps(to)}}}").start()
    request = ask(
        cluster, "refunds", order="<!channel> @everyone [pay](https://x.example) x@here\r\nBcc: a"
    )
    [(_, _, text)] = until(lambda: mailbox.about(request.job))
    chat.close()

    assert "euros: 80" in text and [each["message"].split() for each in posts] == [text.split()]
    assert not re.search(r"<!|@every|@here|\]\(|://|\nBcc", text)
    [failed] = cluster.events(request.job, "notice_failed")
    assert "Address 2 of `notify.to`" in failed.error and "mailto:" not in cluster.logs()


def test_an_address_that_hangs_holds_up_no_other_groups_notices(cluster, mailbox, model, ask):
    gate, posts = model.gate(), []
    chat = Server(lambda *asked: posts.append(asked) or (gate.wait() and Response.of({})))
    hanging = {"url": f"{chat.url.replace('http', 'json')}?rto=60", "group": "legal"}
    to = [hanging, f"{mailbox.url}&to=other@example.com"]
    with_notify(cluster, f"notify: {{to: {json.dumps(to)}}}").start()
    model.worker = steps(call("refund", order="A1", euros=80), "Done.")
    cluster.run(plan=[subtask(f"s{n}", "lawyer") for n in range(40)])
    request = ask(cluster, "refunds")
    until(lambda: mailbox.about(request.job))
    assert len(posts) == 2
    gate.set()
    until(lambda: len(posts) == 40)
    chat.close()


def test_a_function_that_hangs_holds_up_no_mail(cluster, mailbox, ask):
    notify = f"notify: {{function: tools.py:hangs, to: '{mailbox.url}&to=other@example.com'}}"
    with_notify(cluster, notify).start()
    requests = [ask(cluster, "refunds") for _ in range(20)]
    until(lambda: mailbox.about(requests[-1].job))
    assert len(until(lambda: len(found := cluster.marks("hangs")) >= 16 and found)) == 16
    cluster.release("hangs")
    until(lambda: len(cluster.marks("hangs")) == 20)


@pytest.mark.parametrize("url", ["slak://hunter2-token", "finance@example.com", ""])
def test_a_supervisor_refuses_an_address_that_nothing_could_be_sent_to(cluster, url):
    refused = with_notify(cluster, f"notify: {{to: ['{url}']}}").cli("supervisor")
    assert (refused.status, "Address 1 of `notify.to`" in refused.stderr) == (2, True)
    assert "hunter2" not in refused.stderr


def test_an_approver_sees_and_decides_only_its_groups_requests_and_those_of_none(
    running, server, ask
):
    own, other, general = (ask(running, each, scope="a") for each in ("refunds", "lawyer", "clerk"))
    http = server.http("approver", groups=["finance", "sales"])
    assert [each["id"] for each in http.get("/v1/requests").json()["items"]] == [own.id, general.id]
    page = http.get("/inbox").text
    assert (own.id in page, other.id in page, 'href="/jobs' in page) == (True, False, False)
    for route in ("GET /inbox/{}", "GET /v1/requests/{}", "POST /v1/requests/{}/approve"):
        assert http.request(*route.format(other.id).split()).status_code == 404
    elsewhere = server.http("approver", groups="finance", scope="b")
    assert elsewhere.post(f"/v1/requests/{own.id}/approve").status_code == 404

    assert http.post(f"/v1/requests/{own.id}/approve").json()["by"] == http.token.name
    assert (running.wait(own.job).state, running.marks("refund")) == ("done", ["80"])


def test_opening_a_link_approves_nothing_and_later_shows_who_decided(running, server, ask):
    request, token = ask(running, "refunds"), server.token("approver", groups="finance")
    with chromium() as browser, tab(browser, base_url=server.url) as page:
        page.goto(f"/inbox/{request.id}")
        assert "A-secret" not in page.content()
        page.get_by_label("Token").fill(token.token)
        page.keyboard.press("Enter")
        expect(page.locator(".request")).to_contain_text("A-secret", timeout=30_000)
        page.reload()
        assert page.request.get(f"/v1/requests/{request.id}/approve").status == 405
        assert [each.id for each in running.client.inbox(group="finance")] == [request.id]

        page.get_by_role("button", name="Approve", exact=True).click()
        until(lambda: running.marks("refund"))
        page.reload()
        expect(page.locator("main")).to_contain_text(f"This was approved by {token.name}")
        assert page.get_by_role("button", name="Approve").count() == 0


def test_a_token_that_expires_ends_with_its_streams_and_frees_its_name(running, server, model):
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and "Done."
    job = running.submit(plan=[subtask("a", "clerk")], scope="a")
    http = server.http("user", scope="a", expires="1h")
    with http.stream("GET", f"/v1/jobs/{job}/events") as reply:
        token = running.redis.client.hget("chordal:shop:tokens", http.token.name)
        running.redis.client.hincrby(token, "expires_at", -3_600_000)
        assert "job_done" not in [each["kind"] for each in events(reply)]
    assert "expired" in http.get("/v1/jobs").json()["error"]
    assert http.token.name not in [each.name for each in running.client.token_list()]
    assert running.client.token_create(http.token.name, "viewer").expires_at is None


@pytest.mark.parametrize(
    "given", [{"expires": e} for e in ("30", "0s", "-1d", "1y", "9999d", "")] + [{"groups": "a"}]
)
def test_a_token_with_a_mistake_is_not_made(running, given):
    with pytest.raises(chordal.InputError, match=r"expires after|approver's"):
        running.client.token_create("wrong", "viewer", **given)
    assert "wrong" not in [each.name for each in running.client.token_list()]


def test_settings_that_would_do_nothing_are_pointed_out(cluster):
    cluster.write("sub/team.yaml", "{name: sub, budgets: {team: {usd: 1}}, workers: {w: {}}}")
    workers = '{s: {team: sub}, w: {tools: [{use: "tools.py:refund", approvers: finance}]}}'
    notify = "{to: [{url: 'json://localhost', group: finanse}]}"
    found = cluster.team(f"{{name: t, workers: {workers}, notify: {notify}}}", CODE).client.team()
    for words in (
        'team "sub" do not apply',
        "runs without a person",
        'Did you mean "finance"?',
        "Nobody is told",
    ):
        assert sum(words in each for each in found.warnings) == 1

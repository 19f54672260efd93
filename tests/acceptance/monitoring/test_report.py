"""`chordal report`, read in a real browser.

Set PICTURES to a folder to keep a picture of each page. docs/report.png is rich.png.
"""

import json
import os
import re
import time

import pytest

from harness import browser
from harness.cluster import Cluster
from harness.model import call, delegate, finish, steps, subtask
from harness.providers.formats import Reply
from harness.waiting import until

PICTURES = os.environ.get("PICTURES")
TEAM = """
name: desk
models:
  scripted:
    name: openai-chat:scripted
    max_output_tokens: 200
    usd_per_million_tokens: {input: 3, output: 15}
supervisor: {model: scripted}
workers:
  shipping: {description: Tracks orders., model: scripted, tools: [tools.py:track]}
  payments: {description: Finds payments., function: tools.py:payment}
  refunds:
    description: Refunds orders.
    model: scripted
    tools: [{use: tools.py:refund, approval: true}]
  writer: {description: Writes replies., model: scripted}
  stock: {description: Knows the stock., team: stock/team.yaml}
  echo: {description: Returns its input., function: tools.py:echo, tries: 1}
"""
CODE = """
def track(order: str) -> str:
    return "Held at the depot for six days."

def payment(assignment):
    time.sleep(assignment.input)
    if assignment.attempt == 1:
        raise ConnectionError("the payment service hung up")
    return {"paid": "47.00 EUR"}

def refund(order: str, amount: str) -> str:
    return "Refunded."

def echo(assignment):
    if assignment.input == "hold":
        hold("echo")
    if assignment.instruction == "Fail.":
        raise ValueError(assignment.input)
    return assignment.input
"""
STOCK = """
name: stock
supervisor: {plan: tools.py:plan, merge: collect}
workers:
  counter: {description: Counts., model: scripted}
"""
STOCK_CODE = """
def plan(job):
    return [{"id": "count-lamps", "instruction": "Count the lamps."}]
"""
HOSTILE = '</pre></title></script><img src=x onerror="window.ran=1"><script>window.ran=1</script>'


@pytest.fixture(scope="module")
def module_cluster(tmp_path_factory, model_server):
    made = Cluster(tmp_path_factory.mktemp("cluster"), model_server)
    made.team(STOCK, STOCK_CODE, folder="stock").team(TEAM, CODE)
    made.ready(
        made.spawn("supervisor"),
        made.spawn("worker", "payments", "refunds", "writer", "stock", "stock.counter", "echo"),
    )
    yield made
    made.close()


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as started:
        yield started


@pytest.fixture
def opened(chromium, running):
    with browser.tab(chromium) as page:

        def open_report(job, picture=None):
            file = running.root / f"{job}-{time.monotonic_ns()}.html"
            file.write_text(running.client.report(job))
            page.goto(file.as_uri())
            assert page.requests[-1] == file.as_uri()
            if PICTURES and picture:
                top = page.locator("#decisions").bounding_box()["y"]
                area = {"x": 0, "y": 0, "width": 1220, "height": top}
                page.screenshot(path=f"{PICTURES}/{picture}.png", full_page=True, clip=area)
                file.rename(f"{PICTURES}/{picture}.html")
            return page

        yield open_report


def figures(page):
    names, values = (page.locator(f".figures {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(names, values, strict=True))


def bars(page, selector=""):
    titles = page.locator(f".bar{selector}").evaluate_all("bars => bars.map(bar => bar.title)")
    return [title.rpartition(",")[0] for title in titles]


def slowly(script):
    """In a picture, calls should take long enough to be seen."""
    return lambda asked: time.sleep(0.8 if PICTURES else 0) or script(asked)


def run_a_job_with_a_retry_a_crash_an_approval_and_a_redo(running, model):
    cut_off = model.gate()

    def worker(asked):
        if "Track" in asked.prompt:
            if asked.step == 0:
                return call("track", order="A-77192")
            cut_off.wait()
            return "It is six days late."
        if "Refund" in asked.prompt and asked.step == 0:
            return call("refund", order="A-77192", amount="47.00 EUR")
        return "Dear customer, we have refunded you." if "Write" in asked.prompt else "Done."

    plan = delegate(
        subtask("track-order", "shipping", "Track order A-77192.", reason="Facts come first."),
        subtask("find-payment", "payments", "Find its payment.", input=1 if PICTURES else 0),
        subtask("check-stock", "stock", "Is the lamp in stock?"),
        subtask("refund", "refunds", "Refund the order.", after=["track-order", "find-payment"]),
        subtask("reply", "writer", "Write to the customer.", after=["refund", "check-stock"]),
    )
    again = delegate(subtask("reply-again", "writer", "Write it with the amount.", redo="reply"))
    answer = "Your lamp is six days late, so we have **refunded 47.00 EUR** to your card."
    model.worker = slowly(worker)
    model.supervisor = slowly(
        steps(plan, Reply("The reply leaves out the amount.", [again]), finish(answer))
    )
    doomed = running.worker("shipping")
    job = running.submit("Where is order A-77192? It's late and I want my money back")
    until(lambda: any("depot" in asked.last for asked in model.by_workers))
    doomed.kill()
    cut_off.set()
    heir = running.worker("shipping")
    (request,) = running.wait(job).requests
    time.sleep(2 if PICTURES else 0)
    running.client.approve(request.id, by="operator")
    done = running.wait(job)
    heir.kill()
    return done


def test_a_report_tells_all_that_happened_in_a_job_and_its_sub_team(running, model, opened):
    job = run_a_job_with_a_retry_a_crash_an_approval_and_a_redo(running, model)
    page = opened(job.id, "rich")

    assert page.locator("h1").inner_text() == job.goal
    assert page.locator("#answer strong").inner_text() == "refunded 47.00 EUR"
    counts = {"Rounds": "2", "Subtasks": "7", "Retries": "1", "Crashes": "1"}
    assert figures(page).items() >= (counts | {"Model calls": str(len(model.asked))}).items()

    left = {n.locator(".name").text_content(): n.bounding_box()["x"] for n in nodes(page)}
    assert left["track-order"] < left["refund"] < left["reply"] < left["reply-again"]
    assert page.locator("#plan .edge").count() == 5
    assert page.locator("#plan .edge.redo").count() == 1

    assert page.locator(".row", has_text="worker-").count() == 3
    assert bars(page, ".crashed") == ["track-order, attempt 1: crashed"]
    assert bars(page, ".failed") == ["find-payment, attempt 1: failed"]
    assert "refund, attempt 1: asked a person" in bars(page)
    assert "count-lamps, attempt 1: done" in bars(page)
    assert bars(page, ".supervisor") == ["plan: done", "review: done", "review: done"]
    assert bars(page, ".person") == ["approval: refund: approved"]
    slowest = max(job.subtasks[:2], key=lambda each: each.finished_at).id
    path = page.locator("#critical-path a").all_inner_texts()
    assert path == [slowest, "refund", "reply", "reply-again"]
    assert {title.partition(",")[0] for title in bars(page, ".critical")} == set(path)

    first, approval, second, end = page.locator("#decisions .story > li").all_inner_texts()
    assert "Facts come first." in first
    assert "Approved by operator" in approval
    assert "47.00 EUR" in approval
    assert "The reply leaves out the amount." in second
    assert "in place of reply" in second
    assert "Finished" in end
    troubles = {row[1]: row[2:] for row in browser.table(page, "#troubles tbody tr")}
    assert troubles["Crash"][0] == "track-order"
    assert "the payment service hung up" in troubles["Retry"][1]

    costs = {row[0]: row[3:6] for row in browser.table(page, "#cost tbody tr")}
    assert costs["supervisor"] == ["3", "360", "$0.0018"]
    assert costs["stock.counter"] == ["1", "120", "$0.0006"]
    assert costs["payments"] == ["0", "0", "$0.00"]
    assert sum(int(calls) for calls, *_ in costs.values()) == len(model.asked)

    nodes(page)[0].click()
    assert page.locator(".result", has_text="Held at the depot").is_visible()
    page.locator(".bar[title^='count-lamps']").dispatch_event("click")
    assert page.locator(".team .told", has_text="Count the lamps.").is_visible()

    part = opened(job.subtasks[2].job)
    assert f"a part of job {job.id}" in part.locator("header").inner_text()
    assert bars(part, ".person") == []


def nodes(page):
    return sorted(page.locator("#plan a.node").all(), key=lambda n: n.get_attribute("href"))


def test_a_thousand_subtasks_fit_on_a_screen_and_a_failed_one_can_be_found(running, model, opened):
    # Most are skipped, which is quicker than to run them.
    plan = [subtask(f"item-{n}", "echo", input="hold") for n in range(99)]
    plan += [subtask(f"link-{n}", "echo", after=[f"link-{n - 1}"][:n]) for n in range(20)]
    plan += [subtask("faulty", "echo", "Fail.", input="no such shelf")]
    plan += [subtask(f"later-{n}", "echo", after=["faulty"]) for n in range(880)]
    model.supervisor = steps(finish("Only a few.", success=False))
    job = running.submit(plan=plan)
    until(lambda: len(running.events(job, "subtask_started")) >= 32)
    running.release("echo")
    page = opened(running.wait(job).id, "wide")

    assert figures(page)["Subtasks"] == "1,000"
    for chart in ("#plan", "#timeline"):
        assert page.locator(chart).bounding_box()["height"] < 900
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("#plan a").count() == 1000
    assert page.locator(".dense .bar").count() == 120
    page.locator("#plan .square.failed").click()
    assert "no such shelf" in page.locator(".subtask[open]").inner_text()
    page.get_by_label("Filter subtasks").fill("SHELF failed")
    assert page.locator(".subtask:visible > summary b").all_inner_texts() == ["faulty"]


def test_a_job_can_be_reported_before_it_has_ended(running, model, opened):
    plan = [subtask("now", "echo", input="hold"), subtask("next", "echo", after=["now"])]
    job = running.submit(plan=plan, context={"card": "not for the page"})
    until(lambda: running.states(job).get("now") == "running")
    page = opened(job, "running")
    running.client.cancel(job)
    running.release("echo")

    assert page.locator("header .state").inner_text() == "running"
    assert "No answer yet." in page.locator("#answer").inner_text()
    assert "now, attempt 1: running" in bars(page)
    assert page.locator("#plan .node.pending .name").text_content() == "next"
    assert "not for the page" not in page.content()
    assert "now, attempt 1: cancelled" in bars(opened(job))


def test_a_nights_wait_for_a_person_does_not_squeeze_the_timeline(running, model, opened):
    model.supervisor = steps(call("ask", question="Which order?"))
    job = running.run().id
    # The same job, as it would be stored had it run a day ago.
    redis, day = running.redis.client, 86_400_000
    key = f"chordal:desk:job:{job}"
    for made in (key, *redis.smembers(f"{key}:requests")):
        redis.hincrby(made, "created_at", -day)
    events = [json.loads(fields[b"event"]) for _, fields in redis.xrange(f"{key}:events")]
    redis.delete(f"{key}:events")
    for event in events:
        redis.xadd(f"{key}:events", {"event": json.dumps(event | {"at": event["at"] - day})})
    page = opened(job, "waiting")

    assert "Which order?" in page.locator("#answer .notice").inner_text()
    assert page.locator(".gap").inner_text() == "24.0 h idle"
    work, wait = (page.locator(f".bar.{kind}").bounding_box() for kind in ("supervisor", "person"))
    assert wait["width"] < page.locator(".timeline").bounding_box()["width"] / 4
    assert work["x"] < wait["x"]


def test_no_text_of_a_user_or_a_model_can_act_on_the_page(running, model, opened):
    markdown = f"{HOSTILE}\n\n![x](x.png) [click](javascript:window.ran=1) \u202egnp.exe"
    named = '"><img src=x>'
    model.worker = steps(Reply(HOSTILE, [call(HOSTILE, **{HOSTILE: HOSTILE})]), HOSTILE)
    plan = delegate(
        subtask(named, "writer", HOSTILE, criteria=[HOSTILE], reason=HOSTILE),
        subtask("fails", "echo", "Fail.", input=HOSTILE),
    )
    model.supervisor = steps(
        call("ask", question=HOSTILE * 3), Reply(HOSTILE, [plan]), finish(markdown)
    )
    job = running.run(HOSTILE, input={HOSTILE: HOSTILE})
    running.client.answer(job.requests[0].id, HOSTILE, by=HOSTILE)
    assert running.wait(job.id).subtasks[0].output == HOSTILE
    page = opened(job.id)

    assert page.locator("img, a:not([href^='#'])").count() == 0
    assert page.locator("script").count() == 1
    assert page.evaluate("window.ran") is None
    assert page.locator("h1").inner_text() == HOSTILE
    assert HOSTILE in page.locator("#answer").inner_text()
    assert page.locator("#plan .name").first.text_content() == named
    assert "\u202e" not in page.content()


def test_entries_and_events_of_unknown_kinds_are_shown_as_they_are(running, model):
    model.supervisor = steps(finish())
    job = running.run(plan=[subtask("a", "writer")]).id
    key = f"chordal:desk:job:{job}"
    event = {"kind": "moon_rose", "at": time.time() * 1000, "subtask": "a", "phase": "full"}
    running.redis.client.xadd(f"{key}:events", {"event": json.dumps(event)})
    running.redis.client.rpush(f"{key}:work:1:journal", '{"kind": "dream", "of": "sheep"}')

    page = running.client.report(job)
    assert re.search("moon rose +phase full", page)
    assert "sheep" in page


def test_the_command_writes_the_page_where_it_is_told(running, model):
    model.supervisor = steps(finish("Größe ✓ in __init__.py"))
    job = running.run(plan=[subtask("a", "echo")]).id

    assert running.cli("report", job[:6], "--json").json == {"job": job, "file": f"{job}.html"}
    page = (running.folder / f"{job}.html").read_text()
    assert "<p>Größe ✓ in __init__.py</p>" in page
    assert running.cli("report", job, "--output", "-").stdout == page
    refused = running.cli("report", job, "--output", "nowhere/page.html")
    assert refused.status == 2
    assert "Cannot write the report to nowhere/page.html: No such file" in refused.stderr

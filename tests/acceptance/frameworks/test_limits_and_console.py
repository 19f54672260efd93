"""Each framework's agent keeps to its model's limits, and the console shows its steps."""

import time

import pytest
from playwright.sync_api import expect

from chordal.testing import call
from harness.browser import chromium, sign_in, tab
from harness.model import steps, subtask
from harness.server import Server
from harness.teams import desks

FILES, CODE = desks.FILES, desks.COMMON
TEAM = """
name: shop
models:
  desk: {name: "openai-chat:desk", max_concurrent: 1}
supervisor: {merge: collect}
workers:
""" + desks.workers("desk")
WORKERS = [f"{name}-desk" for name in desks.SOURCES]


@pytest.mark.parametrize("worker", WORKERS)
def test_its_own_client_waits_for_the_models_limit(running, model, worker):
    model.worker = lambda asked: time.sleep(0.3) or "Done."
    job = running.run(plan=[subtask(id, worker) for id in "abc"])
    assert (job.state, len(model.asked), model.most_in_flight) == ("done", 3, 1)


def test_the_console_shows_its_calls_and_their_results(running, model):
    model.worker = steps(call("lookup", order="A-1"), "Done.")
    job = running.run(plan=[subtask(each, each) for each in WORKERS])
    server = Server(running)
    with chromium() as browser, tab(browser, base_url=server.url) as page:
        sign_in(page, server.token().token)
        for number in range(1, len(WORKERS) + 1):
            page.goto(f"/jobs/{job.id}/subtasks/{number}")
            for text in ("Calls lookup", "lookup: worked", "A-1 is nobody's"):
                expect(page.locator("body")).to_contain_text(text)

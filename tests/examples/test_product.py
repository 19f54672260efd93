"""Follows "Put Chordal behind your product", with a real browser and mail, and a scripted model."""

import csv
import os
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from harness.browser import chromium, tab
from harness.model import call, delegate, finish, steps, subtask
from harness.paths import CODE_BLOCK, ROOT
from harness.providers.mail import Mailbox
from harness.providers.streams import Stream
from harness.server import Server
from harness.waiting import free_port, until
from harness.web import fetch

PAGE = (ROOT / "docs/how-to/put-chordal-behind-your-product.md").read_text()
BLOCKS = CODE_BLOCK.findall(PAGE)
expect.set_options(timeout=30_000)


@pytest.fixture
def mailbox():
    with Mailbox() as made:
        yield made


@pytest.fixture
def shop(cluster, mailbox, monkeypatch):
    """The page's team, server and back end. It gives the address of the chat."""
    own, chordals = free_port(), free_port()
    variables = {
        "SHOP_URL": f"http://127.0.0.1:{own}",
        "CHORDAL_URL": f"http://127.0.0.1:{chordals}",
        "FINANCE_URL": f"{mailbox.url}&to=finance@shop.example",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    cluster.environment |= variables | {"CHORDAL_MODEL": "openai-chat:gpt-4o-mini", "PATH": path}
    for _, title, text in BLOCKS:
        if title:
            cluster.write(title, text)
    cluster.start()
    Server(cluster, chordals)
    command = ["uvicorn", "backend:app", "--port", str(own)]
    with subprocess.Popen(command, cwd=cluster.folder, env=cluster.environment) as back_end:
        until(lambda: fetch(own, "/"))
        yield variables["SHOP_URL"]
        back_end.kill()


def run(cluster, about):
    [script] = (text for language, _, text in BLOCKS if language == "sh" and about in text)
    how = {"cwd": cluster.folder, "env": cluster.environment, "text": True}
    return subprocess.check_output(["bash", "-ec", script], **how)


def say(page, text):
    page.get_by_label("Message").fill(text)
    page.get_by_role("button", name="Send").click()
    return page.locator("#log p").last


def test_a_customer_chats_finance_approves_and_the_month_is_billed(cluster, model, mailbox, shop):
    rest = model.gate()

    def answer():
        yield '{"answer": "It is <b>refunded</b>, and you will have the money '
        rest.wait()
        yield 'soon."}'

    with chromium() as browser, tab(browser) as chat, tab(browser) as desk:
        chat.goto(shop)
        model.supervisor = steps(
            call("ask", question="Which order?"),
            delegate(subtask("a", "refunds")),
            Stream(answer(), tool="finish"),
        )
        model.worker = steps(call("refund", order="A1", euros=80), "Refunded.")
        expect(say(chat, "I want my money back")).to_have_text("Which order?")
        reply = say(chat, "A1")
        expect(reply).to_have_text("A colleague is looking at this.")
        chat.reload()
        for is_offline, text in ((False, "A colleague"), (True, "Reconnecting"), (False, "A coll")):
            chat.context.set_offline(is_offline)
            expect(reply).to_contain_text(text)

        [(to, _, text)] = until(lambda: mailbox.mails)
        assert to == "finance@shop.example"
        desk.goto(text.split()[-1])
        desk.get_by_label("Token").fill(run(cluster, "token create").strip())
        desk.keyboard.press("Enter")
        desk.get_by_role("button", name="Approve", exact=True).click()
        expect(reply).to_contain_text("It is <b>refunded</b>")
        rest.set()
        expect(reply).to_contain_text("the money soon.")

        cluster.client.budget("customer-17", set={"usd": 0})
        reply = say(chat, "Thanks")
        expect(reply).to_contain_text("allowance")
        model.supervisor = steps(finish("You are welcome."))
        run(cluster, "chordal budget")
        expect(reply).to_have_text("You are welcome.")

    assert re.search(
        r'finance-desk +approved +customer-17 .* refund \{"order": "A1"', run(cluster, "bill.csv")
    )
    with (cluster.folder / "bill.csv").open(newline="") as file:
        [row] = csv.DictReader(file)
    assert (row["scope"], int(row["requests"])) == ("customer-17", len(model.asked))

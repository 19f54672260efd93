"""The support example, run from the CLI, with a model and customers that try to be paid twice."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness.model import call, delegate, finish, steps, subtask
from harness.paths import ROOT
from harness.teams.till import goal_of
from harness.waiting import until

EXAMPLE = ROOT / "examples" / "support"
REFUND = {"order_id": "A-77192", "amount": 47, "currency": "EUR"}
MONEY = delegate(subtask("money", "refunds"))
DECLINED = '{"outcome": "declined"}'
# The shop's own ledger would refuse a second refund, so what reaches it is counted too.
COUNTED = """
_refund = refund


@__import__("functools").wraps(_refund)
def refund(**given):
    with open(__file__ + ".calls", "a") as calls:
        print(given["amount"], file=calls)
    receipt = _refund(**given)
    if given["context"].get("bank") == "flaky":
        raise TimeoutError("The bank did not answer.")
    return receipt
"""


@pytest.fixture
def shop(cluster, model, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "support", ignore=shutil.ignore_patterns("*.db"))
    (folder / "tools.py").write_text((folder / "tools.py").read_text() + COUNTED)
    model.supervisor, model.worker = (
        steps(MONEY, finish()),
        steps(call("refund", **REFUND), DECLINED),
    )
    cluster.use(folder).start()
    return cluster


def say(shop, goal, context="customer.json"):
    context = shop.team_path / context
    return shop.cli("run", goal, "--context", context, "--thread", "chat", "--json").json


def approved(shop, job, *words):
    shop.cli("approve", job["requests"][0]["id"], *words)
    return shop.cli("wait", job["id"], "--json").json


def calls_and_refunds(shop):
    calls = shop.team_path / "tools.py.calls"
    if not calls.exists():
        return 0, 0
    with closing(sqlite3.connect(shop.team_path / "shop.db")) as db:
        return len(calls.read_text().split()), db.execute(
            "SELECT count(*) FROM refunds"
        ).fetchone()[0]


def test_a_refund_that_raised_after_paying_is_not_sent_again_in_other_words(shop, model):
    (shop.team_path / "flaky.json").write_text('{"customer": "c-1001", "bank": "flaky"}')
    model.worker = steps(call("refund", **REFUND), call("refund", **REFUND | {"currency": "eur"}))
    [request] = approved(shop, say(shop, "Refund it", "flaky.json"))["requests"]
    assert (request["kind"], request["earlier"][0]["state"]) == ("escalation", "unknown")
    assert calls_and_refunds(shop) == (1, 1)


def test_a_refusal_is_no_unknown_outcome_and_a_corrected_refund_is_shown_as_it_ran(shop, model):
    wrong = call("refund", **REFUND | {"amount": 470})
    model.worker = steps(wrong, wrong, DECLINED)
    job = approved(shop, approved(shop, say(shop, "Refund it")), "--arguments", '{"amount": 47}')
    found = [(each["state"], each["arguments"]["amount"]) for each in job["effects"]]
    assert (found, calls_and_refunds(shop)) == ([("failed", 470), ("done", 47)], (2, 1))


def test_a_customer_who_stops_a_paid_turn_and_asks_again_is_told_and_not_paid_again(shop, model):
    gate = model.gate()
    model.supervisor = steps(MONEY, lambda _: gate.wait() and finish())
    job = say(shop, "Refund it")
    shop.cli("approve", job["requests"][0]["id"])
    until(lambda: len(model.by_supervisor) == 2)
    assert "Already done: refund." in shop.cli("cancel", job["id"]).stdout
    [request] = say(shop, "Refund it, please")["requests"]
    assert "refund (1 done)" in model.by_supervisor[-1].prompt
    assert "refund_id" in model.by_workers[-1].prompt
    assert not any("card_kq7vzt" in each.text for each in model.by_supervisor)
    assert (request["earlier"][0]["state"], calls_and_refunds(shop)) == ("done", (1, 1))


def test_never_mind_withdraws_the_refund(shop, model):
    def supervise(asked):
        if asked.step:
            return finish()
        if goal_of(asked) == "Refund it":
            return MONEY
        return call(
            "withdraw", request=re.search(r"is request (\w+)", asked.prompt)[1], reason="No."
        )

    model.supervisor = supervise
    job = say(shop, "Refund it")
    say(shop, "Never mind, it has come")
    assert (approved(shop, job)["state"], calls_and_refunds(shop)) == ("done", (0, 0))


def test_an_eval_of_a_job_that_paid_passes_and_pays_nothing(shop, tmp_path):
    job = approved(shop, say(shop, "Refund it"))
    shop.cli("eval", cases := tmp_path / "cases.yaml", "--add", job["id"])
    assert shop.cli("eval", cases, "--min-pass", "1").status == 0
    assert calls_and_refunds(shop) == (1, 1)

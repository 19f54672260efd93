"""The support example: typed hand-offs, an approval, one refund, and card details kept in."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from harness.model import call, delegate, finish, steps, subtask
from harness.paths import ROOT
from harness.waiting import until

EXAMPLE = ROOT / "examples" / "support"
GOAL = "Where is order A-77192? It's late and I want my money back"


@pytest.fixture
def shop(cluster, tmp_path):
    cluster.environment["SHOP_DB"] = str(tmp_path / "shop.db")
    return cluster.use(EXAMPLE)


def refunds(shop, order):
    with closing(sqlite3.connect(shop.environment["SHOP_DB"])) as db:
        return db.execute("SELECT cents FROM refunds WHERE order_id = ?", [order]).fetchall()


def script(model, order):
    """Each reply is made from what the tools really returned. The first output leaks the card."""

    def pay_back(asked):
        payment = json.loads(asked.last)
        return call("refund", **{key: payment[key] for key in ("order_id", "amount", "currency")})

    def report(asked):
        receipt = json.loads(asked.last)
        return json.dumps({"outcome": "refunded", "refund": receipt, "card": receipt["card"]})

    shipping = steps(call("track_order", order_id=order), lambda asked: asked.last)
    refunding = steps(call("find_payment", order_id=order), pay_back, report)
    scripts = {"Track": shipping, "Refund": refunding, "Advise.": steps("Ok.")}
    model.worker = lambda asked: scripts[asked.prompt.split()[0]](asked)
    model.supervisor = steps(
        delegate(
            subtask("where", "shipping", f"Track {order}"),
            subtask("money", "refunds", f"Refund {order}", after=["where"]),
            subtask("advice", "tech", "Advise.", after=["money"]),
        ),
        finish("Refunded."),
    )


def test_a_late_order_is_refunded_once_after_approval_though_the_worker_is_killed(shop, model):
    script(model, "A-77192")
    _, worker = shop.start()
    job = shop.run(GOAL, context=EXAMPLE / "customer.json")
    [request] = job.requests
    assert request.arguments == {"order_id": "A-77192", "amount": 47.0, "currency": "EUR"}
    assert (job.subtasks[0].output["days_late"], refunds(shop, "A-77192")) == (6, [])
    assert '"days_late": 6' in model.by_workers[-1].prompt

    # With the shop locked the call is in flight, and with Redis frozen it cannot be recorded.
    with closing(sqlite3.connect(shop.environment["SHOP_DB"], isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        shop.client.approve(request.id)
        until(lambda: b'"started","call' in shop.redis.everything())
        shop.redis.client.client_pause(60_000, all=False)
    until(lambda: refunds(shop, "A-77192"))
    worker.kill()
    shop.redis.client.client_unpause()
    shop.worker()

    done = shop.wait(job.id)
    assert (done.answer, done.subtasks[1].crashes) == ("Refunded.", 1)
    assert refunds(shop, "A-77192") == [(4700,)]
    saw_card = {asked.prompt.split()[0] for asked in model.asked if "card_kq7vzt" in asked.text}
    assert saw_card == {"Refund"}
    assert "card_kq7vzt" not in done.model_dump_json()


def test_the_same_flow_runs_on_an_order_of_tau_retail(shop, model, public_data):
    source = public_data / "tau_retail" / "db.json"
    subprocess.run(
        [sys.executable, EXAMPLE / "shop.py", "load", source], env=shop.environment, check=True
    )
    orders = json.loads(source.read_text())["orders"].values()
    order = next(each for each in orders if each["status"] == "processed")
    script(model, order["order_id"])
    shop.start()
    job = shop.run(f"Refund {order['order_id']}", context={"customer": order["user_id"]})
    shop.client.approve(job.requests[0].id)

    assert shop.wait(job.id).answer == "Refunded."
    paid = order["payment_history"][0]["amount"]
    assert refunds(shop, order["order_id"]) == [(round(paid * 100),)]

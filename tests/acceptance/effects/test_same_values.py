"""Calls are compared, and shown, by the values that the tool would get."""

import pytest

from harness.model import call, steps, subtask

TEAM = """
name: typed
supervisor: {merge: collect}
workers:
  clerk: {tools: [tools.py:pay, tools.py:unlock, {use: "tools.py:refund", approval: true}]}
  once: {function: "tools.py:once", repeatable: false}
"""
CODE = """
from datetime import datetime
from typing import Annotated
from uuid import UUID
from pydantic import AfterValidator, Field, SecretStr

class Payment(BaseModel):
    order: str = "A"
    euros: float = 100
    tags: list[str] = Field(default_factory=list)
    shares: dict[str, float] = {}
    urgent: bool = False
    account: UUID | None = None
    at: datetime | None = None

def pay(payment: Payment, idempotency_key: str) -> str:
    return str(mark("paid"))

def unlock(code: SecretStr, idempotency_key: str) -> str:
    return str(mark("paid"))

def refund(payment: Payment, fee: Annotated[float, AfterValidator(round)] = 0) -> str:
    return str(mark("paid", f"{payment.order} {payment.euros} {fee}"))

def once(assignment):
    return mark("paid")
"""
ACCOUNT = "0a5e8f10-aaaa-4bbb-8ccc-1234567890ab"
ONE = [subtask("a", "clerk")]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"note": "ignored"}),
        ({}, {"tags": []}),
        ({"euros": 47}, {"payment": {"euros": 47}}),
        ({"euros": 47}, {"euros": "+4.7e1"}),
        ({"shares": {"x": 47}}, {"shares": {"x": "47"}}),
        ({"urgent": True}, {"urgent": 1}),
        ({"account": ACCOUNT}, {"account": ACCOUNT.upper()}),
        ({"at": "2026-01-01T00:00:00Z"}, {"at": "2026-01-01T00:00:00+00:00"}),
    ],
)
def test_a_call_that_the_tool_could_not_tell_from_the_first_waits(running, model, first, second):
    model.worker = steps(call("pay", **first), call("pay", **second), "Paid.")
    assert (running.run(plan=ONE).state, len(running.marks("paid"))) == ("waiting", 1)


def test_values_that_json_hides_are_not_taken_for_the_same(running, model):
    model.worker = steps(call("unlock", code="one"), call("unlock", code="two"), "Open.")
    assert (running.run(plan=ONE).state, len(running.marks("paid"))) == ("done", 2)


def test_a_function_is_not_run_again_for_a_number_in_quotes(running):
    plan = [
        subtask("a", "once", input=[{"euros": 47}]),
        subtask("b", "once", input=[{"euros": "47"}]),
    ]
    assert (running.run(plan=plan).state, len(running.marks("paid"))) == ("waiting", 1)


def test_a_request_shows_what_the_tool_will_get_and_nothing_else(running, model):
    model.worker = steps(call("refund", payment={"amount": 5, "euros": "1.250"}, fee=46.6), "Paid.")
    job = running.run(plan=ONE)
    shown = job.requests[0].arguments
    assert (shown["payment"]["euros"], shown["fee"], "amount" in shown["payment"]) == (
        1.25,
        47,
        False,
    )
    running.client.approve(job.requests[0].id)
    assert (running.wait(job.id).effects[0].arguments, running.marks("paid")) == (
        shown,
        ["A 1.25 47"],
    )


def test_a_correction_that_would_bring_back_a_default_is_shown_whole_first(running, model):
    model.worker = steps(call("refund", payment={"euros": 5}), "Paid.")
    job = running.run(plan=ONE)
    said = running.client.approve(job.requests[0].id, arguments={"payment": {"order": "C"}})
    [again] = running.wait(job.id).requests
    assert (said.verdict, again.arguments["payment"]["euros"]) == ("not_run", 100)
    whole = again.arguments["payment"] | {"euros": 4}
    assert running.client.approve(again.id, arguments={"payment": whole}).verdict == "approved"
    running.wait(job.id)
    assert running.marks("paid") == ["C 4.0 0"]

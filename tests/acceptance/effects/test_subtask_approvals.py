"""Approving a whole subtask, correcting a call, and working through an inbox."""

import pytest

import chordal
from harness.model import call, delegate, finish, steps, subtask
from harness.waiting import until

TEAM = """
name: books
workers:
  book: {function: "tools.py:book", approval: "tools.py:is_large"}
  free: {function: "tools.py:book"}
  payer: {tools: [{use: "tools.py:pay", approval: true}]}
"""
CODE = """
from typing import Annotated
from pydantic import AfterValidator
from chordal import NoEffectError

def is_large(assignment):
    return assignment.input > 100 and not (HERE / "lenient.released").exists()

def book(assignment):
    if mark("book", assignment.input) == 1 and assignment.input == 999:
        raise NoEffectError("try again")
    return assignment.input

def not_13(euros):
    assert euros != 13, "unlucky"
    return euros

def pay(euros: Annotated[int, AfterValidator(not_13)], to: str) -> str:
    if to == "slow":
        mark("slow")
        hold("slow")
    return f"Payment {mark('pay', f'{euros} {to}')}."
"""


def test_only_a_large_one_waits_and_its_approval_covers_its_retries(running, model):
    model.supervisor = steps(finish())
    job = running.run(plan=[subtask("a", "book", input=999)], scope="acme")
    [request] = job.requests
    assert (request.arguments["input"], request.worker, request.scope) == (999, "book", "acme")
    assert running.marks("book") == []
    running.client.approve(request.id)
    assert (running.wait(job.id).state, running.marks("book")) == ("done", ["999", "999"])
    assert running.run(plan=[subtask("a", "book", input=5)]).state == "done"


def test_a_rejected_subtask_fails_and_a_redo_or_resume_asks_again_whatever_the_rule(running, model):
    redo = delegate(subtask("b", "free", input=500, redo="a"))
    model.supervisor = steps(redo, finish("No.", success=False))
    job = running.run(plan=[subtask("a", "book", input=500)])
    running.release("lenient")
    running.client.reject(job.requests[0].id, "Wrong supplier.")
    job = running.wait(job.id)
    assert (job.subtasks[0].attempts, "Wrong supplier." in job.subtasks[0].error) == (1, True)
    running.client.reject(job.requests[0].id)
    assert running.wait(job.id).state == "failed"
    running.client.resume(job.id)
    assert (running.wait(job.id).state, running.marks("book")) == ("waiting", [])


@pytest.mark.parametrize("again", [400, 40])
def test_a_corrected_call_runs_once_and_either_spelling_is_that_call_in_a_redo(
    running, model, again
):
    def work(asked):
        euros = again if "Do b" in asked.prompt else 400
        return asked.last if asked.step else call("pay", euros=euros, to="Ada")

    model.worker, model.supervisor = (
        work,
        steps(delegate(subtask("b", "payer", redo="a")), finish()),
    )
    job = running.run(plan=[subtask("a", "payer")])
    for wrong, said in [({"euros": "many"}, "euros is wrong"), ({"euro": 1}, 'mean "euros"')]:
        with pytest.raises(chordal.InputError, match=said):
            running.client.approve(job.requests[0].id, arguments=wrong)
    running.client.approve(job.requests[0].id, arguments={"euros": 13})
    [request] = running.wait(job.id).requests
    assert all(each in request.text for each in ("unlucky", '"euros": 13', "is dropped"))
    assert "a JSON object" in running.cli("approve", request.id, "--arguments", "null").stderr
    assert running.cli("approve", request.id, "--arguments", '{"euros": 40}').status == 0
    job = running.wait(job.id)
    assert (job.state, running.marks("pay")) == ("done", ["40 Ada"])
    assert 'It ran with: {"euros": 40, "to": "Ada"}' in job.subtasks[0].output


def test_a_corrected_call_that_a_crash_cuts_off_is_shown_and_run_again_as_corrected(cluster, model):
    model.worker, model.supervisor = (
        steps(call("pay", euros=400, to="slow"), "Paid."),
        steps(finish()),
    )
    _, worker = cluster.team(TEAM, CODE).start()
    job = cluster.run(plan=[subtask("a", "payer")])
    cluster.client.approve(job.requests[0].id, arguments={"euros": 40})
    until(lambda: cluster.marks("slow"))
    worker.kill()
    cluster.release("slow")
    cluster.worker()
    [request] = cluster.wait(job.id).requests
    assert (request.kind, request.arguments["euros"]) == ("escalation", 40)
    cluster.client.approve(request.id)
    assert (cluster.wait(job.id).state, cluster.marks("pay")) == ("done", ["40 slow"])


def test_the_inbox_filters_and_one_command_answers_several(running, model):
    model.worker = steps(call("pay", euros=1, to="Ada"))
    plan = [*(subtask(f"s{n}", "book", input=200 + n) for n in range(3)), subtask("p", "payer")]
    job, _ = running.run(plan=plan), running.run(plan=plan[:1])
    listed = running.cli("inbox", "--job", job.id, "--worker", "book", "--json").json
    first, second, third = (each["id"] for each in listed)
    assert f'give "{first},{second}"' in running.cli("reject", first, second).stderr
    assert running.cli("approve", first, second).status == 0
    ran = running.cli("reject", f"{first},{third}", "No.", "--json")
    assert (ran.status, [each["id"] for each in ran.json], "already approved" in ran.stderr) == (
        2,
        [third],
        True,
    )

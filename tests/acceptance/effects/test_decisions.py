"""What a person was asked, and said, holds whatever the team says later."""

import random
from collections import Counter

import pytest

from harness.model import call, steps, subtask
from harness.waiting import until

TEAM = """
name: till
supervisor: {merge: collect}
workers:
  clerk:
    tools: [{use: "tools.py:refund", approval: "tools.py:rule"}]
"""
CODE = """
def refund(order: str, method: str = "card") -> str:
    mark("paid", f"{order} {method}")
    return "Paid."

def rule(order):
    return True
"""
LENIENT = CODE.replace("return True", "return False")
NO_RULE = TEAM.replace(', approval: "tools.py:rule"', "")
ONE = [subtask("a", "clerk")]


def deploy(cluster, team, code):
    for process in cluster.processes:
        process.kill()
    cluster.team(team, code).start()


def waiting_job(cluster, model, team=TEAM, code=CODE):
    model.worker = steps(call("refund", order="A1"), lambda asked: asked.results[-1])
    deploy(cluster, team, code)
    return cluster.run(plan=ONE)


@pytest.mark.parametrize(
    ("before", "team", "code"),
    [(CODE, TEAM, LENIENT), (CODE, NO_RULE, CODE), (CODE.replace("True", "1 / 0"), TEAM, LENIENT)],
    ids=["the rule changes", "the rule is removed", "the rule raised at first"],
)
def test_a_rejected_call_never_runs(cluster, model, before, team, code):
    job = waiting_job(cluster, model, code=before)
    deploy(cluster, team, code)
    cluster.client.reject(job.requests[0].id, "Fraud.", share=True)
    assert cluster.wait(job.id).answer == ["The call was rejected, and did not run. Fraud."]
    assert cluster.marks("paid") == []


def test_a_call_that_is_rejected_while_anothers_rule_runs_is_asked_about_again(cluster, model):
    team = TEAM + """  strict: {tools: [{use: "tools.py:refund", approval: true}]}\n"""
    deploy(cluster, team, CODE.replace("return True", 'mark("rule"); hold("rule"); return False'))

    def refund(asked):
        if "Do b" in asked.prompt:
            until(lambda: cluster.marks("rule"))
        return "Finished." if asked.step else call("refund", order="A1")

    model.worker = refund
    job = cluster.submit(plan=[*ONE, subtask("b", "strict")])
    (first,) = until(lambda: cluster.client.status(job).requests)
    cluster.client.reject(first.id)
    cluster.release("rule")
    assert [each.subtask for each in cluster.wait(job).requests] == ["a"]
    assert cluster.marks("paid") == []


def test_an_expired_call_never_runs(cluster, model):
    team = TEAM.replace("approval:", "approval_expires: 2, approval:")
    job = waiting_job(cluster, model, team)
    deploy(cluster, NO_RULE, CODE)
    until(lambda: cluster.client.status(job.id).ended)
    assert "not approved in time" in cluster.wait(job.id).answer[0]
    assert cluster.marks("paid") == []


def test_a_refused_call_that_is_made_again_is_asked_about_again(cluster, model):
    job = waiting_job(cluster, model)
    model.worker = steps(None, call("refund", method="card", order="A1"), "Finished.")
    deploy(cluster, NO_RULE, CODE)
    cluster.client.reject(job.requests[0].id)
    (again,) = cluster.wait(job.id).requests
    assert (again.arguments, cluster.marks("paid")) == (job.requests[0].arguments, [])
    cluster.client.approve(again.id)
    assert (cluster.wait(job.id).state, cluster.marks("paid")) == ("done", ["A1 card"])


def test_defaults_are_shown_and_what_runs_is_what_was_shown(cluster, model):
    job = waiting_job(cluster, model)
    assert job.requests[0].arguments == {"order": "A1", "method": "card"}
    deploy(cluster, TEAM, CODE.replace("card", "voucher"))
    cluster.client.approve(job.requests[0].id)
    assert (cluster.wait(job.id).state, cluster.marks("paid")) == ("done", ["A1 card"])


def test_a_tool_that_no_longer_takes_what_was_approved_is_asked_about_again(cluster, model):
    job = waiting_job(cluster, model)
    deploy(cluster, NO_RULE, CODE.replace("method", "way").replace("card", "cash"))
    cluster.client.approve(job.requests[0].id)
    (again,) = cluster.wait(job.id).requests
    assert (again.arguments, cluster.marks("paid")) == ({"order": "A1", "way": "cash"}, [])


def test_a_cut_off_call_is_not_repeated_because_its_tool_has_become_repeatable(cluster, model):
    model.worker = steps(call("refund", order="A1"), "Finished.")
    deploy(cluster, NO_RULE, CODE.replace('return "Paid."', 'hold("for ever")'))
    job = cluster.submit(plan=ONE)
    until(lambda: cluster.marks("paid"))
    deploy(cluster, NO_RULE.replace('refund"', 'refund", repeatable: true'), CODE)
    assert cluster.wait(job).requests[0].kind == "escalation"
    assert cluster.marks("paid") == ["A1 card"]


@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_only_the_plan_that_was_shown_may_run(cluster, model, verdict):
    team = NO_RULE.replace("{merge:", '{plan: "tools.py:plan", approve_plan: true, merge:')
    code = CODE + "def plan(job):\n    return [{'worker': 'clerk', 'instruction': 'Shown.'}]"
    deploy(cluster, team, code)
    job = cluster.run()
    deploy(cluster, team.replace("true", "false"), code.replace("Shown", "Other"))
    getattr(cluster.client, verdict)(job.requests[0].id)
    ran = [each.instruction for each in cluster.wait(job.id).subtasks]
    assert ran == (["Shown."] if verdict == "approve" else [])


@pytest.mark.parametrize("seed", range(3))
def test_no_rejected_call_runs_and_no_approved_one_runs_twice(cluster, model, seed):
    chance = random.Random(seed)
    versions = [
        (team, code.replace("card", method))
        for team in (TEAM, NO_RULE, TEAM.replace("approval:", "repeatable: false, approval:"))
        for code in (CODE, LENIENT, CODE.replace("True", "1 / 0"))
        for method in ("card", "voucher")
    ]

    def clerk(asked):
        insists = asked.step == 1 and "rejected" in asked.results[0]
        return (
            call("refund", order=asked.prompt.split()[0]) if insists or not asked.step else "End."
        )

    model.worker = clerk
    deploy(cluster, TEAM, CODE)
    plans = [[subtask(f"s{n}", "clerk", f"o{job}-{n} now") for n in range(4)] for job in range(3)]
    jobs = [cluster.run(plan=plan).id for plan in plans]
    approved = Counter()

    def decide():
        for request in chance.sample(inbox := cluster.client.inbox(), min(len(inbox), 2)):
            if request.kind == "approval" and chance.random() < 0.5:
                approved["{order} {method}".format(**request.arguments)] += 1
                cluster.client.approve(request.id)
            elif request.kind == "approval":
                cluster.client.reject(request.id)
            else:
                cluster.client.answer(request.id, "It was paid.")

    def kill_worker():
        next(each for each in reversed(cluster.processes) if each.alive).kill()
        cluster.worker()

    moves = (
        [decide] * 8 + [kill_worker] * 2 + [lambda: deploy(cluster, *chance.choice(versions))] * 3
    )
    for move in chance.sample(moves, len(moves)):
        move()
    until(lambda: decide() or all(cluster.client.status(job).ended for job in jobs))

    paid = Counter(cluster.marks("paid"))
    cut_off = sum(
        each.asks == "escalation" for job in jobs for each in cluster.events(job, "request_opened")
    )
    assert approved.total() > 0
    assert max(paid.values()) == 1
    assert not paid - approved
    assert (approved - paid).total() <= cut_off

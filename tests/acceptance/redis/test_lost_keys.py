"""Redis loses keys. The job that they were of says so and can be deleted, and others go on."""

import pytest

from harness.model import call, steps, subtask
from harness.waiting import until

TEAM = """
name: shop
supervisor: {merge: collect}
workers:
  clerk: {tools: [tools.py:note, {use: "tools.py:pay", approval: true}]}
  waits: {function: "tools.py:waits"}
"""
CODE = """
def note() -> str:
    return str(mark("note"))

def pay() -> str:
    return "paid"

def waits(assignment):
    hold("go")
"""
PLAN = [subtask("a", "clerk"), subtask("b", "waits"), subtask("c", "waits", after=["b"])]


def under_way(running, model):
    model.worker = steps(call("note"), call("pay"), "Finished.")
    job = running.submit(plan=PLAN, scope="acme")
    until(lambda: running.states(job) == {"a": "waiting", "b": "running", "c": "pending"})
    return job, running.client.status(job).requests[0].id


@pytest.mark.parametrize(
    "lost",
    [
        "JOB",
        "JOB:work:0",
        "JOB:work:1",
        "JOB:work:2",
        "JOB:work:3",
        "JOB:work:1:journal",
        "JOB:requests",
        "REQUEST",
        "JOB*",
    ],
)
def test_a_damaged_job_gives_a_clear_error_and_can_be_listed_and_deleted(running, model, lost):
    (job, request), (other, _) = under_way(running, model), under_way(running, model)
    redis = running.redis.client
    lost = lost.replace("JOB", f"job:{job}").replace("REQUEST", f"request:{request}")
    assert redis.delete(*redis.keys(f"chordal:shop:{lost}"))
    running.release("go")
    for each in running.client.inbox():
        ran = running.cli("approve", each.id)
        assert ran.status == 0 or "is damaged" in ran.stderr

    assert running.wait(other).state == "done"
    for command in ("wait", "status", "cancel", "resume"):
        ran = running.cli(command, job)
        assert (ran.status, len(ran.stderr.splitlines())) == (2, 1), ran
        assert f"Job {job} is damaged" in ran.stderr
    (listed,) = [each for each in running.client.jobs(scope="acme") if each.id == job]
    assert (listed.ended, "is damaged" in listed.error) == (True, True)
    assert len(running.marks("note")) == 2

    assert running.cli("delete", job).status == 0
    assert job not in [each.id for each in running.client.jobs(scope="acme")]
    assert redis.keys(f"chordal:*{job}*") == []
    until(lambda: not any(queue.busy for queue in running.client.workers()))


def test_a_request_can_be_answered_although_the_lists_of_requests_are_lost(running, model):
    job, request = under_way(running, model)
    assert running.redis.client.delete("chordal:shop:inbox", "chordal:shop:request-ids") == 2
    running.release("go")
    assert running.wait(job).state == "waiting"
    assert request in [each.id for each in running.client.inbox()]
    running.client.approve(request)
    assert running.wait(job).state == "done"


def test_what_only_orders_a_jobs_work_is_put_back(cluster):
    cluster.team(TEAM, CODE).supervisor()
    cluster.release("go")
    job = cluster.submit(plan=[subtask(f"s{n}", "waits") for n in range(10)])
    lost = [
        "chordal:shop:due",
        "chordal:shop:ids",
        "shop.waits",
        f"chordal:shop:job:{job}:ready:waits",
    ]
    until(lambda: cluster.redis.client.exists(*lost) == 4)
    assert cluster.redis.client.delete(*lost) == 4
    cluster.worker()
    assert cluster.wait(job).state == "done"

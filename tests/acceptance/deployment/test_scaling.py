"""Workers come and go, specialties get processes of their own, and jobs share a queue fairly."""

import signal
from collections import Counter

from harness.model import subtask
from harness.waiting import until

TEAM = """
name: farm
supervisor: {merge: collect}
workers:
  light: {description: Is quick., function: tools.py:work}
  heavy: {description: Is slow., function: tools.py:work}
"""
CODE = """
def work(assignment):
    mark("ran", f"{os.getpid()} {assignment.instruction}")
    if "STUCK" in os.environ:
        hold("work")
    time.sleep(assignment.input or 0)
    return os.getpid()
"""


def test_a_new_worker_takes_queued_work_and_one_that_leaves_finishes_its_own(cluster):
    cluster.team(TEAM, CODE).spawn("supervisor")
    old = cluster.worker("--concurrency", "2", STUCK=1)
    plan = [subtask(f"s{n}", "light") for n in range(20)]
    job = cluster.submit(plan=[*plan, subtask("last", "light", after=[s["id"] for s in plan])])
    until(lambda: len(cluster.marks("ran")) == 2)

    new = cluster.worker("--concurrency", "2")
    until(lambda: Counter(cluster.states(job).values())["done"] == 18)
    old.signal(signal.SIGTERM)
    cluster.release("work")
    assert old.wait().status == 0

    done = cluster.wait(job)
    assert Counter(done.answer[:20]) == {old.pid: 2, new.pid: 18}
    assert len(cluster.marks("ran")) == 21
    assert not cluster.events(job, "crash")
    assert {each.name: each.processes for each in cluster.client.workers()}["light"] == 1


def test_a_specialty_with_a_process_to_itself_holds_up_no_other(cluster):
    cluster.team(TEAM, CODE)
    _, heavy, light = cluster.ready(
        cluster.spawn("supervisor"),
        cluster.spawn("worker", "heavy", "--concurrency", "1", STUCK=1),
        cluster.spawn("worker", "light"),
    )
    slow = cluster.submit(plan=[subtask(name, "heavy") for name in "abc"])
    until(lambda: cluster.marks("ran"))

    assert cluster.run(plan=[subtask(name, "light") for name in "abc"]).answer == [light.pid] * 3
    assert Counter(cluster.states(slow).values()) == {"running": 1, "queued": 2}
    cluster.release("work")
    assert cluster.wait(slow).answer == [heavy.pid] * 3


def test_a_small_job_does_not_wait_for_one_of_five_thousand_subtasks(cluster):
    cluster.team(TEAM, CODE).start("--concurrency", "4")
    large = cluster.submit(plan=[{"worker": "light", "input": 0.05}] * 5000)
    until(lambda: cluster.marks("ran"))

    small = cluster.run(plan=[subtask(name, "light", "small") for name in "abc"])
    assert small.state == "done"
    assert len(cluster.marks("ran")) < 2500
    assert {each.name: each.backlog for each in cluster.client.workers()}["light"] > 2500
    assert cluster.client.cancel(large).state == "cancelled"

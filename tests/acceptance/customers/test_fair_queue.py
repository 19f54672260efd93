"""One customer's work does not hold up another's. Order is counted, and no time is."""

import contextlib

import pytest

from chordal import StateError
from harness.model import subtask
from harness.waiting import until

TEAM = """
name: shop
models: {narrow: {name: narrow, base_url: MODEL_URL/v1, max_concurrent: 1}}
supervisor: {merge: collect}
workers:
  w: {function: "tools.py:work"}
  w2: {function: "tools.py:work"}
  w3: {function: "tools.py:work"}
  w4: {function: "tools.py:work"}
  agent: {model: narrow}
"""
CODE = """
def work(assignment):
    mark("began", assignment.input)
    hold("work")
    time.sleep(0.1)
"""
SLOTS = [8]


@pytest.fixture
def running(running):
    """Leaves no function running, which would mark in the next test."""
    yield running
    running.release("work")
    for job in running.client.jobs():
        with contextlib.suppress(StateError):
            running.client.cancel(job.id)
    running.run(plan=[{"worker": "w"}] * 8)


def submit(cluster, name, size, **given):
    return cluster.submit(plan=[{"worker": "w", "each": "$input"}], input=[name] * size, **given)


def waiting(cluster):
    return next(each.backlog for each in cluster.client.workers() if each.name == "w")


@pytest.mark.parametrize("jobs", [1, 60])
def test_a_small_job_takes_one_of_the_first_slots_that_come_free(running, jobs):
    for _ in range(jobs):
        submit(running, "big", 600 // jobs, scope="big")
    until(lambda: (waiting(running), len(running.marks("began"))) == (592, 8))
    small = submit(running, "small", 1, scope="small")
    until(lambda: waiting(running) == 593)
    running.release("work")

    assert running.wait(small).state == "done"
    # Eight were running, and it is among the next eight to be sent. Slots may overtake each other.
    assert running.marks("began").index("small") < 24


def test_queues_that_share_a_process_share_its_window(running):
    names = ["w", "w2", "w3", "w4"]
    plan = [{"worker": name, "each": "$input"} for name in names]
    running.submit(plan=plan, input=["big"] * 500, scope="big")
    running.release("work")
    until(lambda: len(running.marks("began")) > 50)
    (running.folder / "work.released").unlink()
    unclaimed = [f"chordal::queue:shop.{name}:unclaimed" for name in names]
    until(lambda: sum(map(running.redis.client.scard, unclaimed)) == 4)
    assert all(each.backlog > 4 for each in running.client.workers() if each.name in names)


def test_priority_orders_jobs_and_only_an_operator_chooses_it(running, server):
    submit(running, "first", 12)
    until(lambda: len(running.marks("began")) == 8)
    plan = running.write("plan.json", '[{"worker": "w", "each": "$input"}]')
    for priority in ("low", "normal", "high"):
        given = running.write("input.json", str([priority] * 24).replace("'", '"'))
        words = "--plan", plan, "--input", given, "--priority", priority, "--json"
        job = running.cli("submit", *words).json
    until(lambda: waiting(running) == 4 + 72)
    running.release("work")

    began = until(lambda: len(found := running.marks("began")) == 84 and found)
    places = {name: sum(n for n, each in enumerate(began) if each == name) for name in began}
    assert (job["priority"], places["high"] < places["normal"] < places["low"]) == ("high", True)
    assert running.cli("submit", "Go.", "--priority", "urgent").status == 2
    asked = {"goal": "Go.", "priority": "high"}
    assert server.http("user", scope="a").post("/v1/jobs", json=asked).status_code == 403


def test_scopes_take_turns_at_a_model_that_is_limited(cluster, model):
    cluster.team(TEAM, CODE).start("--concurrency", 64)
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and "ok"
    jobs = [cluster.submit(plan=[subtask("a", "agent", "big")], scope="big") for _ in range(30)]
    until(lambda: sum(bool(cluster.events(job, "subtask_parked")) for job in jobs) == 29)
    small = cluster.submit(plan=[subtask("a", "agent", "small")], scope="small")
    until(lambda: cluster.events(small, "subtask_parked"))
    gate.set()

    assert {cluster.wait(job).state for job in (small, *jobs)} == {"done"}
    assert ["small" in asked.prompt for asked in model.asked].index(True) <= 3

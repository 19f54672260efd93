"""Pause, resume, cancel and delete, plan approval, and what a job leaves in Redis."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import chordal
from harness.model import call, delegate, finish, steps, subtask
from harness.waiting import until

TEAM = """
name: helm
workers:
  agent: {tools: [tools.py:refund]}
  echo: {function: "tools.py:echo"}
"""
CODE = """
def refund() -> str:
    mark("refund")
    return "refunded"

def echo(assignment):
    return assignment.input
"""
ECHO = [subtask("e", "echo", input=1)]


@pytest.fixture
def model(model):
    model.supervisor = lambda asked: finish()
    return model


def test_pause_stops_at_the_next_step_frees_the_slot_and_resume_goes_on(cluster, model):
    gate = model.gate()
    model.worker = steps(lambda asked: gate.wait() and call("refund"), "Finished.")
    cluster.team(TEAM, CODE).start("--concurrency", "1")
    job = cluster.submit(plan=[subtask("a", "agent"), subtask("b", "echo", after=["a"])])
    until(lambda: model.asked)
    assert cluster.cli("pause", job, "--json").json["state"] == "paused"
    gate.set()

    waited = cluster.cli("wait", job)
    assert (waited.status, f"chordal resume {job}" in waited.stderr) == (3, True)
    assert cluster.run(plan=ECHO).state == "done"
    assert "1 pending, 1 queued" in cluster.cli("status", job).stdout
    assert cluster.marks("refund") == []

    cluster.cli("resume", job)
    assert cluster.wait(job).state == "done"
    assert (len(cluster.marks("refund")), len(model.by_workers)) == (1, 2)


def test_cancel_cuts_off_a_call_in_flight_keeps_results_and_is_final(cluster, model):
    model.worker = lambda asked: model.gate().wait() and "Late."
    cluster.team(TEAM, CODE).start("--concurrency", "1")
    job = cluster.submit(plan=[*ECHO, subtask("a", "agent", after=["e"])])
    until(lambda: model.asked)
    with pytest.raises(chordal.StateError, match="cancel"):
        cluster.client.delete(job)

    cancelled = cluster.client.cancel(job)
    assert [(s.state, s.output) for s in cancelled.subtasks] == [("done", 1), ("cancelled", None)]
    assert cluster.run(plan=ECHO).state == "done"
    assert cluster.cli("resume", job).status == 2


def lasting_keys(cluster):
    """Celery marks a chord as fired for five minutes. A key that has just gone has a TTL of -2."""
    seconds = {key: cluster.redis.client.ttl(key) for key in cluster.redis.keys()}
    return {key for key, left in seconds.items() if left == -1 or left > 300}


def test_neither_deleted_jobs_nor_celery_leave_keys_behind(running, model, tmp_path):
    (tmp_path / "file").write_text("content")
    model.supervisor = steps(call("ask", question="Sure?"), delegate(*ECHO), finish())

    def come_and_go():
        job = running.run(workspace=tmp_path, scope="s")
        running.client.answer(job.requests[0].id, "Yes.")
        assert running.wait(job.id).state == "done"
        assert running.cli("delete", job.id).status == 0
        assert running.cli("status", job.id).status == 2

    come_and_go()
    before = lasting_keys(running)
    come_and_go()
    until(lambda: lasting_keys(running) <= before)
    assert not [key for key in before if "celery-task" in key or ":blob" in key]


def test_a_finished_job_goes_when_its_retention_ends(cluster):
    cluster.team(TEAM + "retention_days: 0.00001", CODE).start()
    job = cluster.submit(plan=ECHO)
    until(lambda: not cluster.client.jobs())
    assert not [key for key in lasting_keys(cluster) if job in key]


def test_the_same_key_gives_the_same_job_within_a_scope(running):
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: running.submit(plan=ECHO, id="order-1"), range(8)))
    assert ids == {running.submit(plan=ECHO, id="order-1", limits={"rounds": 3})}
    assert running.submit(plan=ECHO, id="order-1", scope="other") not in ids
    assert len(running.events(running.wait(ids.pop()).id, "round_planned")) == 1


def test_a_plan_waits_for_approval_and_a_rejection_goes_back_to_the_model(cluster, model):
    model.supervisor = steps(delegate(subtask("a", "agent")), delegate(*ECHO), finish())
    cluster.team(TEAM + "supervisor: {approve_plan: true}", CODE).start()
    job = cluster.run()
    assert (job.state, job.subtasks) == ("waiting", [])
    assert "a → agent" in job.requests[0].text

    cluster.client.reject(job.requests[0].id, "No agents.", share=True)
    [request] = cluster.wait(job.id).requests
    assert "No agents." in model.asked[1].last
    assert request.arguments == {"subtasks": ECHO}
    cluster.client.approve(request.id)
    assert [each.id for each in cluster.wait(job.id).subtasks] == ["e"]
    assert len(model.asked) == 3


def test_a_redo_on_another_worker_is_told_of_the_side_effect(cluster, model):
    model.supervisor = steps(
        delegate(subtask("a", "agent")),
        delegate(subtask("b", "agent", "Again.", redo="a")),
        delegate(subtask("c", "other", "Once more.", redo="a")),
        finish(),
    )
    model.worker = lambda a: call("refund") if a.tools and not a.step else "Finished."
    cluster.team(TEAM + "  other: {}", CODE).start()
    assert cluster.run().state == "done"
    assert "refund({}) returned: refunded" in model.by_workers[2].prompt
    assert "refund, by agent in a" in model.by_workers[4].prompt
    assert len(cluster.marks("refund")) == 1

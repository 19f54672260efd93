"""Team code that crashes or hangs fails alone, whichever part of a team it is."""

import pytest

from harness.model import call, steps
from harness.teams.rough import CODE, TEAM, plan, restarted, unharmed
from harness.waiting import until


@pytest.fixture
def cluster(cluster):
    return cluster.team(TEAM, CODE)


@pytest.mark.parametrize(("worker", "deaths"), [("segfaults", 1), ("exits", 2)])
def test_many_subtasks_that_crash_end_a_process_only_until_their_code_is_known(
    cluster, model, worker, deaths
):
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and "Finished."
    cluster.supervisor()
    with restarted(cluster, "worker", "--concurrency", 8) as started:
        healthy = cluster.submit(plan=plan("agent", 4))
        until(lambda: len(model.asked) == 4)
        failed = cluster.run(plan=plan(worker, 12))
        gate.set()
        done = cluster.wait(healthy)
    assert all("crashes the process" in each.error for each in failed.subtasks)
    assert (done.state, len(started)) == ("done", deaths + 1)
    assert done.usage.lost_requests <= 4 * deaths
    # An exit cannot be told from a kill, which counts for all that ran.
    assert unharmed(done) or worker == "exits"


def test_a_tool_or_rule_that_crashes_ends_one_process(cluster, model):
    cluster.supervisor()
    with restarted(cluster, "worker") as started:
        model.worker = steps(call("crashing_tool"), "Finished.")
        job = cluster.run(plan=plan("tool_user"))
        cluster.client.approve(job.requests[0].id)
        assert "crashes the process" in cluster.wait(job.id).subtasks[0].error

        model.worker = steps(call("pay", euros="5"), "Finished.")
        assert cluster.run(plan=plan("ruled")).requests[0].kind == "approval"
    assert (cluster.marks("rule"), cluster.marks("pay")) == (["Decimal"] * 2, [])
    assert len(started) == 3


@pytest.mark.parametrize(("fault", "error"), [("segfaults", "crashes"), ("sleeps", "timed out")])
def test_a_validator_of_a_tools_arguments_ends_one_process(cluster, model, fault, error):
    model.worker = steps(call("with_validator", order={"fault": fault}), "Finished.")
    cluster.supervisor()
    with restarted(cluster, "worker") as started:
        assert all(error in each.error for each in cluster.run(plan=plan("validated", 2)).subtasks)
    assert len(started) == 2


@pytest.mark.parametrize("worker", ["thread_regex", "thread_sleeps"])
def test_a_thread_that_team_code_starts_cannot_hold_the_gil_for_ever(cluster, worker):
    cluster.supervisor()
    with restarted(cluster, "worker"):
        assert "timed out" in cluster.run(plan=plan(worker)).subtasks[0].error


@pytest.mark.parametrize(
    ("worker", "error"), [("hangs", "timed out"), ("child_exits", "SystemExit")]
)
def test_async_code_leaves_the_loop_and_its_threads_fit_for_others(cluster, worker, error):
    _, process = cluster.start()
    assert all(error in each.error for each in cluster.run(plan=plan(worker, 40)).subtasks)
    assert cluster.run(plan=plan("threaded")).answer == [process.pid]


@pytest.mark.parametrize("role", ["plan", "merge"])
@pytest.mark.parametrize(("code", "error"), [("segfaults", "crashes"), ("sleeps", "timed out")])
def test_a_supervisors_function_fails_its_own_job(cluster, role, code, error):
    settings = {"plan": "tools.py:good", "merge": "collect", "timeout": 2} | {role: "tools.py:bad"}
    more = f"""
def good(job):
    return [{{"worker": "quick"}}]

def bad(job):
    if job.goal == "bad":
        {code}(job)
    return good(job)
"""
    cluster.team(TEAM.replace("{merge: collect}", str(settings)), CODE + more).worker("quick")
    with restarted(cluster, "supervisor") as started:
        assert error in cluster.run("bad").error
        assert error in cluster.run("bad").error
        assert cluster.run("good").state == "done"
    assert len(started) == 2

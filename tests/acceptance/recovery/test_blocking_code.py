"""Team code that blocks its event loop or holds the GIL does not harm its neighbours."""

import threading

import psutil
import pytest

from harness.teams.rough import CODE, TEAM, plan, unharmed
from harness.waiting import until


@pytest.fixture
def cluster(cluster):
    return cluster.team(TEAM, CODE)


@pytest.mark.parametrize("worker", ["blocks", "blocks_inside"])
def test_async_code_that_blocks_times_out_alone(cluster, worker):
    _, process = cluster.start()
    midway = cluster.submit(plan=plan("patient"))
    until(lambda: cluster.marks("patient"))
    bad = cluster.submit(plan=plan(worker, 3))
    until(lambda: cluster.marks("blocks"))
    behind = cluster.submit(plan=plan("quick"))

    assert all("timed out after 2 s" in each.error for each in cluster.wait(bad).subtasks)
    cluster.release("go")
    assert unharmed(cluster.wait(midway))
    assert cluster.wait(behind).answer == cluster.run(plan=plan("quick")).answer == [process.pid]


@pytest.mark.parametrize("worker", ["regex", "async_regex", "sleeps"])
def test_code_that_holds_the_gil_times_out_and_its_neighbours_finish(cluster, worker):
    _, first = cluster.start()
    healthy = cluster.submit(plan=plan("patient", 2))
    until(lambda: len(cluster.marks("patient")) == 2)
    bad = cluster.submit(plan=plan(worker))
    until(lambda: cluster.states(bad) == {"s0": "running"})
    spare = cluster.worker()

    assert "timed out after 2 s" in cluster.wait(bad).subtasks[0].error
    assert "timed out after 2 s" in cluster.run(plan=plan(worker)).subtasks[0].error
    cluster.release("go")
    assert unharmed(cluster.wait(healthy))
    assert cluster.run(plan=plan("quick")).answer == [spare.pid]
    assert f"the code of rough.{worker} runs isolated" in first.log


@pytest.mark.parametrize("code", ["sleeps", "blocks"])
def test_code_that_holds_up_others_is_cut_off_long_before_its_timeout(cluster, code):
    team = TEAM + f'  lasting: {{function: "tools.py:{code}", timeout: 3000}}'
    cluster.team(team, CODE).start()
    healthy = cluster.submit(plan=plan("patient"))
    until(lambda: cluster.marks("patient"))
    bad = cluster.submit(plan=plan("lasting"))
    until(lambda: cluster.states(bad) == {"s0": "running"})
    cluster.worker()

    until(lambda: len(cluster.marks("patient")) == 2, limit=90)
    cluster.release("go")
    assert unharmed(cluster.wait(healthy))


def test_a_thread_that_outlives_its_call_cannot_hold_the_gil_for_ever(cluster):
    _, worker = cluster.start()
    assert cluster.run(plan=plan("leaves_thread")).state == "done"
    cluster.release("thread")
    assert "a thread that outlives its call" in worker.wait().stderr


def test_nor_does_it_use_up_the_time_of_a_later_call(cluster):
    cluster.start()
    cluster.run(plan=plan("leaves_thread"))
    job = cluster.submit(plan=plan("lucky"))
    until(lambda: cluster.marks("lucky"))
    cluster.release("thread")
    cluster.worker()
    [done] = cluster.wait(job).subtasks
    assert (done.state, done.attempts, done.crashes) == ("done", 1, 1)


def test_time_for_which_a_neighbour_holds_the_gil_is_not_an_attempts_own(cluster):
    cluster.start()
    healthy = cluster.submit(plan=plan("brief"))
    until(lambda: cluster.marks("brief"))
    hog = cluster.submit(plan=plan("hogs"))
    until(lambda: cluster.states(hog) == {"s0": "running"})
    threading.Timer(2, cluster.release, ["go"]).start()
    assert unharmed(cluster.wait(hog))
    assert unharmed(cluster.wait(healthy))


def test_code_that_spins_past_its_timeout_is_stopped_and_from_then_on_isolated(cluster):
    _, process = cluster.start()
    assert "timed out" in cluster.run(plan=plan("spins")).subtasks[0].error
    until(lambda: cluster.marks("stopped"))
    cluster.submit(plan=plan("spins"))
    until(lambda: len(psutil.Process(process.pid).children()) == 2)

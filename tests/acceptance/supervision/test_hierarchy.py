"""Teams as workers, three levels deep, on one worker slot and one supervisor slot."""

import psutil
import pytest

from harness.model import call, delegate, finish, steps, subtask
from harness.waiting import until

TOP = "{name: top, workers: {middle: {description: A team., team: middle}}}"
MIDDLE = """
name: middle
supervisor: {plan: "tools.py:plan", merge: "tools.py:merge"}
workers: {bottom: {team: ../bottom}}
"""
MIDDLE_CODE = """
def plan(job):
    return [{"input": each} for each in job.input]

def merge(outputs):
    return f"{len(outputs)} handled"
"""
BOTTOM = """
name: bottom
supervisor: {plan: "tools.py:plan", merge: collect}
workers:
  agent: {tools: [{use: "tools.py:pay", approval: true}, "tools.py:note"], output: "tools.py:Ok"}
  sleeper: {command: [sh, -c, "sleep 300 & echo $! $$ >> ../pids.marks; wait"]}
"""
BOTTOM_CODE = """
class Ok(BaseModel):
    private: str

def plan(job):
    return [{"worker": job.input}]

def note(context: dict) -> str:
    mark("../note", context.get("customer"))
    return "noted"

def pay() -> str:
    mark("../pay")
    return "paid"
"""
OK = '{"private": "inner detail"}'


@pytest.fixture
def tree(cluster, model):
    cluster.team(MIDDLE, MIDDLE_CODE, "middle").team(BOTTOM, BOTTOM_CODE, "bottom").team(TOP)
    model.supervisor = steps(delegate(subtask("m", "middle", input="$input")), finish())
    return cluster


def start_narrow(cluster):
    return cluster.supervisor("--concurrency", "1"), cluster.worker("--concurrency", "1")


def test_three_levels_run_on_one_slot_and_only_the_answer_goes_up(tree, model):
    model.worker = steps(call("note"), OK)
    start_narrow(tree)
    job = tree.run(input=["agent"] * 3, context={"customer": "c-5"})

    assert (job.state, job.subtasks[0].output) == ("done", "3 handled")
    assert "inner detail" not in model.by_supervisor[-1].text
    assert tree.marks("note") == ["c-5"] * 3
    assert (job.usage.requests, job.subtasks[0].usage.requests) == (8, 6)
    assert [each.id for each in tree.client.jobs()] == [job.id]
    assert tree.client.status(job.subtasks[0].job).parent == job.id

    too_many = tree.run(input=["agent"] * 3, limits={"subtasks": 5})
    assert "`subtasks` limit" in too_many.subtasks[0].error


def test_an_approval_in_a_sub_team_is_granted_after_a_full_restart(tree, model):
    model.worker = steps(call("note"), call("pay"), OK)
    processes = start_narrow(tree)
    job = tree.run(input=["agent"])
    assert (job.state, job.subtasks[0].state) == ("waiting", "waiting")
    for process in processes:
        process.kill(with_children=True)
    tree.redis.kill()
    tree.redis.start()

    [request] = tree.client.inbox()
    assert request.job == job.id
    tree.client.approve(request.id)
    tree.start()
    assert tree.wait(job.id).state == "done"
    assert (len(tree.marks("note")), len(tree.marks("pay")), len(model.asked)) == (1, 1, 5)


def test_a_redo_of_a_sub_team_repeats_no_side_effect_two_levels_down(tree, model):
    first = subtask("m", "middle", input=["agent"])
    model.supervisor = steps(delegate(first), delegate(first | {"id": "n", "redo": "m"}), finish())
    model.worker = steps(call("note"), OK)
    tree.start()
    assert (tree.run().state, len(tree.marks("note"))) == ("done", 1)
    assert "note({}) returned: noted" in model.by_workers[2].prompt


def test_a_sub_team_whose_answer_was_refused_runs_again_on_resume_and_is_told_why(cluster, model):
    cluster.team("{name: in, workers: {w: {tools: [tools.py:pay]}}}", BOTTOM_CODE, "in")
    cluster.team("""
        name: out
        supervisor: {merge: collect}
        workers: {inner: {team: in, output: {type: integer}}}
    """).start()
    model.supervisor = steps(
        lambda asked: delegate(subtask(f"s{len(model.asked)}", "w")),
        lambda asked: finish("7" if "was refused" in asked.prompt else "Seven."),
    )
    model.worker = steps(call("pay"), "Paid.")
    job = cluster.run(plan=[{}])
    assert job.state == "failed"
    cluster.client.resume(job.id)
    assert (cluster.wait(job.id).answer, len(cluster.marks("pay"))) == ([7], 1)


def test_cancel_stops_every_child_and_leaves_no_process(tree):
    tree.start()
    job = tree.submit(input=["sleeper"] * 2)
    until(lambda: len(tree.marks("pids")) == 2)
    sleepers = [psutil.Process(int(pid)) for line in tree.marks("pids") for pid in line.split()]

    cancelled = tree.client.cancel(job)
    until(lambda: not any(p.is_running() and p.status() != "zombie" for p in sleepers))
    middle = tree.client.status(cancelled.subtasks[0].job)
    assert {tree.client.status(each.job).state for each in middle.subtasks} == {"cancelled"}
    assert (middle.state, tree.cli("wait", job).status) == ("cancelled", 1)

    tree.client.delete(job)
    assert not [key for key in tree.redis.keys() if ":job:" in key or "taskset" in key]


def test_a_budget_and_a_pause_cover_the_whole_tree(tree, model):
    model.worker = lambda asked: OK
    tree.start()
    job = tree.submit(input=["agent"] * 3, limits={"tokens": 15_000})
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and OK
    until(lambda: model.by_workers)
    # One call's worst case leaves no room for a second.
    tree.client.pause(job)
    gate.set()
    assert (tree.wait(job).state, len(model.by_workers)) == ("paused", 1)

    tree.client.resume(job, {"tokens": 5000})
    assert "5,000 tokens" in tree.wait(job).error
    tree.client.resume(job, {"tokens": 100_000})
    assert (tree.wait(job).state, len(model.by_workers)) == ("done", 3)


def test_usage_equals_the_providers_count_through_retries_sub_teams_and_a_crash(tree, model):
    def script(asked):
        if len(model.by_workers) == 2:
            model.gate().wait()
        return OK if len(model.by_workers) > 1 else "not JSON"

    model.worker = script
    _, worker = tree.start()
    job = tree.submit(input=["agent"])
    until(lambda: len(model.by_workers) == 2)
    worker.kill()
    tree.worker()

    usage = tree.wait(job).usage
    answered = sum(asked.answered for asked in model.asked)
    assert (answered, len(model.asked)) == (4, 5)
    assert (usage.requests, usage.input_tokens, usage.output_tokens) == (4, 400, 80)
    assert usage.lost_requests == 1
    assert usage.lost_tokens > 8192


def test_a_team_that_includes_itself_is_stopped_by_depth_with_results_kept(cluster):
    cluster.team(
        """
        name: loop
        supervisor: {plan: "tools.py:plan", merge: collect}
        workers: {leaf: {function: "tools.py:leaf"}, again: {team: team.yaml}}
        """,
        """
        plan = lambda job: [{"worker": "leaf"}, {"worker": "again"}]
        leaf = lambda assignment: mark("leaf")
        """,
    ).start()
    job = cluster.run()
    assert (job.state, job.subtasks[0].state) == ("failed", "done")
    assert "`depth` limit of 3" in job.error
    assert len(cluster.marks("leaf")) == 3

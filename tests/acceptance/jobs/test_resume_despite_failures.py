"""What was made despite a failure is made again once a resume has mended that failure."""

from harness.model import Failure, call, steps, subtask

TEAM = """
name: partial
models: {hasty: {name: hasty, base_url: MODEL_URL/v1, retry_seconds: 0.1}}
supervisor: {merge: collect}
workers:
  flaky: {function: "tools.py:flaky", tries: 1}
  total: {function: "tools.py:total"}
  send: {function: "tools.py:total", repeatable: false}
  agent: {model: hasty, tools: ["tools.py:pay"]}
  inner: {team: inner}
"""
CODE = """
def flaky(assignment):
    if mark(f"flaky-{assignment.input}") <= assignment.input:
        raise RuntimeError("Not yet.")
    return 100

def total(assignment):
    mark("total")
    made = sum(assignment.results.values()) + 1
    if assignment.workspace:
        Path(assignment.workspace, f"{made}.txt").write_text("")
    return made

def pay() -> str:
    return f"payment {mark('pay')}"

plan = lambda job: [{"input": job.goal}]
saw_failure = lambda assignment: "Not yet." in assignment.input
"""
FILES = {
    "inner/team.yaml": """
        name: inner
        supervisor: {plan: "../tools.py:plan", merge: collect}
        workers: {w: {function: "../tools.py:saw_failure"}}
    """
}


def plan(worker, failures=1):
    return [
        subtask("a", "flaky", input=failures),
        subtask("b", worker, after=["a"], despite_failures=True),
    ]


def resumed(cluster, job):
    assert job.state == "failed"
    cluster.client.resume(job.id)
    return cluster.wait(job.id)


def test_it_and_all_built_on_it_run_again_but_only_once_the_failure_is_mended(running, tmp_path):
    (tmp_path / "given.txt").touch()
    subtasks = [*plan("total", 2), subtask("c", "total", after=["b"])]
    job = resumed(running, running.run(plan=subtasks, workspace=tmp_path))
    assert ([each.output for each in job.subtasks], len(running.marks("total"))) == (
        [None, 1, 2],
        2,
    )

    assert resumed(running, job).answer == [100, 101, 102]
    assert [each.path for each in running.client.diff(job.id).files] == ["101.txt", "102.txt"]


def test_an_agent_starts_afresh_and_does_not_repeat_its_payment(running, model):
    model.worker = steps(call("pay"), lambda asked: str("Not yet." in asked.prompt))
    job = running.run(plan=plan("agent"))
    assert job.subtasks[1].output == "True"
    assert (resumed(running, job).answer, len(running.marks("pay"))) == ([100, "False"], 1)


def test_an_agent_that_was_cut_off_does_not_go_on_from_the_failure_that_it_was_told(running, model):
    model.worker = steps(call("pay"), Failure(503))
    job = running.run(plan=plan("agent"))
    model.worker = steps(call("pay"), lambda asked: str("Not yet." in asked.prompt))
    assert (resumed(running, job).answer, len(running.marks("pay"))) == ([100, "False"], 1)


def test_a_sub_team_gets_a_new_job(running):
    job = running.run(plan=plan("inner"))
    assert (job.subtasks[1].output, resumed(running, job).answer) == ([True], [100, [False]])


def test_a_run_that_is_a_side_effect_waits_for_a_person(running):
    job = resumed(running, running.run(plan=plan("send")))
    assert (job.state, len(running.marks("total"))) == ("waiting", 1)
    running.client.approve(job.requests[0].id)
    assert running.wait(job.id).answer == [100, 101]

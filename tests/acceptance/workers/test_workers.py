"""Functions and commands: dependencies, retries, timeouts, failures and the cache."""

import sys

import pytest

from harness.model import subtask
from harness.waiting import has_ended, until

TEAM = f"""
name: mill
supervisor: {{merge: "tools.py:merge", allow_failures: "2%"}}
workers:
  echo: {{function: "tools.py:echo", tries: 1}}
  waits: {{function: "tools.py:waits"}}
  later: {{function: "tools.py:later"}}
  flaky: {{function: "tools.py:flaky", tries: 3}}
  mended: {{function: "tools.py:mended", tries: 1}}
  odd: {{function: "tools.py:odd", tries: 1}}
  stuck: {{function: "tools.py:waits", timeout: 0.3, tries: 1}}
  spins: {{function: "tools.py:spins", process: true, timeout: 2.5, tries: 1}}
  cached: {{function: "tools.py:echo", cache: true}}
  python: {{command: [{sys.executable}, -c, "import sys; print(sys.stdin.read())"]}}
  shell: {{command: [sh, -c, "basename $PWD"]}}
  exits: {{command: [sh, -c, "echo no luck >&2; exit 7"], tries: 1}}
  missing: {{command: [no-such-program], tries: 1}}
  hangs:
    command: [sh, -c, "setsid sleep 300 & echo $! > pids.marks; sleep 300"]
    timeout: 1
    tries: 1
"""
CODE = """
def merge(outputs, job):
    return {"outputs": outputs, "failed": [s.id for s in job.subtasks if s.state == "failed"]}

def echo(assignment):
    mark("echo", assignment.input)
    if assignment.input == "raise":
        raise ValueError("unreadable")
    return assignment.input

def waits(assignment):
    hold(assignment.input)
    return assignment.input

async def later(assignment):
    await asyncio.sleep(0)
    return assignment.results

def flaky(assignment):
    mark("flaky", assignment.key)
    if assignment.attempt < 3:
        raise OSError(f"try {assignment.attempt}")
    return assignment.feedback

def mended(assignment):
    assert (HERE / "mend.released").exists()
    return "mended"

def odd(assignment):
    if assignment.input == "exit":
        raise SystemExit(3)
    return {"nan": float("nan"), "object": object(), "huge": "x" * 17 * 2**20}[assignment.input]

def spins(assignment):
    mark("pids", os.getpid())
    while True:
        pass
"""


def one(cluster, worker, **more):
    return cluster.run(plan=[subtask("a", worker, **more)]).subtasks[0]


def test_a_subtask_starts_as_soon_as_its_own_dependencies_are_done(running):
    plan = [subtask("slow", "waits", input="slow"), subtask("fast", "echo", input=1)]
    plan += [subtask("next", "later", after=["fast"]), subtask("last", "later", after=["slow"])]
    job = running.submit(plan=plan)
    until(lambda: running.states(job).get("next") == "done")
    assert running.states(job)["last"] == "pending"

    running.release("slow")
    assert running.wait(job).answer["outputs"] == ["slow", 1, {"fast": 1}, {"slow": "slow"}]


def test_one_failure_of_five_keeps_four_and_resume_runs_only_what_is_left(running):
    plan = [subtask(f"e{n}", "echo", input=n) for n in range(4)] + [subtask("m", "mended")]
    plan += [subtask("x", "later", after=["m"]), subtask("y", "later", after=["e0"])]
    job = running.run(plan=plan)
    assert job.state == "failed"
    assert [s.state for s in job.subtasks] == ["done"] * 4 + ["failed", "skipped", "done"]
    assert '"m" failed: AssertionError' in job.error
    assert running.cli("wait", job.id).status == 1

    running.release("mend")
    running.client.resume(job.id)
    assert running.wait(job.id).answer["outputs"][4:6] == ["mended", {"m": "mended"}]
    assert len(running.marks("echo")) == 4


def test_a_failed_attempt_is_tried_again_with_feedback_after_a_growing_pause(running):
    job = running.run(plan=[subtask("a", "flaky")])
    assert job.subtasks[0].output.startswith("OSError: try 2")
    assert (job.subtasks[0].attempts, len(set(running.marks("flaky")))) == (3, 1)
    first, second = (event.retry_in for event in running.events(job.id, "attempt_failed"))
    assert 0.5 <= first <= 1 <= second <= 2


def test_one_unreadable_invoice_of_1100_is_named_and_the_rest_are_merged(running):
    plan = [{"id": f"i{n}", "worker": "echo", "input": n} for n in range(1100)]
    plan[1034]["input"] = "raise"
    done = running.cli("wait", running.submit(plan=plan), "--json")

    assert done.status == 0
    assert done.json["answer"]["outputs"] == [n for n in range(1100) if n != 1034]
    assert done.json["answer"]["failed"] == ["i1034"]
    assert 'Subtask "i1034" failed: ValueError: unreadable' in done.stderr


@pytest.mark.parametrize(
    ("kind", "error"),
    [("nan", "nan"), ("object", "not JSON"), ("huge", "limit of 16 MB"), ("exit", "SystemExit")],
)
def test_a_function_that_misbehaves_fails_only_its_subtask(running, kind, error):
    assert error in one(running, "odd", input=kind).error


def test_a_command_reads_its_assignment_and_prints_json_or_text(running):
    plan = [subtask("s", "shell"), subtask("p", "python", "Gö.", input=[1], after=["s"])]
    text, seen = running.run(plan=plan, context={"who": "me"}).answer["outputs"]
    assert text == "team"
    assert seen | {"key": ""} == {
        "instruction": "Gö.",
        "input": [1],
        "criteria": [],
        "results": {"s": "team"},
        "failures": {},
        "goal": None,
        "context": {"who": "me"},
        "attempt": 1,
        "feedback": None,
        "key": "",
        "workspace": None,
    }


def test_a_command_that_fails_or_cannot_start_says_why(running):
    assert one(running, "exits").error == "sh exited with status 7: no luck"
    assert '"no-such-program" cannot be started' in one(running, "missing").error


def test_a_stuck_function_times_out(running):
    assert "timed out after 0.3 s" in one(running, "stuck", input="never").error
    running.release("never")


@pytest.mark.parametrize("worker", ["spins", "hangs"])
def test_a_timeout_really_ends_a_process_and_its_children(running, worker):
    assert "timed out" in one(running, worker).error
    for pid in running.marks("pids"):
        until(lambda pid=pid: has_ended(pid))


def test_the_cache_serves_the_same_assignment_across_jobs_but_not_across_scopes(running):
    def cached(value, **given):
        return running.run(plan=[subtask("a", "cached", input=value)], **given).subtasks[0].cached

    assert [cached("x"), cached("x"), cached("y")] == [False, True, False]
    assert [cached("x", scope="other"), cached("x", context={"c": 1})] == [False, False]
    assert running.marks("echo") == ["x", "y", "x", "x"]


def test_a_change_to_the_prompt_model_or_code_misses_the_cache(cluster, model):
    def calls(prompt="Be brief.", name="scripted", code=""):
        agent = f"{{instructions: {prompt}, model: 'openai-chat:{name}', cache: true}}"
        cluster.team(f"{{name: t, supervisor: {{merge: collect}}, workers: {{w: {agent}}}}}", code)
        worker = cluster.worker()
        assert cluster.run(plan=[subtask("a", "w")]).answer == ["Result of: Do a."]
        worker.kill()
        return len(model.asked)

    cluster.team("{name: t, supervisor: {merge: collect}, workers: {w: {}}}").supervisor()
    counts = [calls(), calls(), calls(prompt="Be long."), calls(name="other"), calls(code="x = 1")]
    assert counts == [1, 1, 2, 3, 4]


def test_a_change_to_a_description_that_is_the_prompt_or_to_a_commands_file_misses_the_cache(
    cluster, model
):
    def run(text):
        cluster.write("say.txt", text)
        agent, command = (
            f"{{description: '{text}', cache: true}}",
            "{command: cat say.txt, cache: true}",
        )
        cluster.team(
            f"{{name: t, supervisor: {{merge: collect}}, workers: {{a: {agent}, c: {command}}}}}"
        )
        processes = cluster.start()
        job = cluster.run(plan=[{}, {}])
        processes[1].kill()
        return [each.cached for each in job.subtasks], job.answer[1]

    assert [run("French"), run("12e345")] == [
        ([False, False], "French"),
        ([False, False], "12e345"),
    ]


def test_a_worker_process_serves_only_the_specialty_named(cluster):
    cluster.team(TEAM, CODE).start("echo")
    job = cluster.submit(plan=[subtask("a", "later"), subtask("b", "echo")])
    watcher = cluster.spawn("watch", job)
    until(lambda: "no worker serves the queue mill.later" in watcher.log)
    until(lambda: cluster.states(job) == {"a": "queued", "b": "done"})
    assert cluster.cli("wait", job, "--timeout", "0").status == 4
    assert "mill.later" in cluster.cli("doctor").stdout

    cluster.worker("later")
    assert watcher.wait().status == 0

"""Kills and freezes workers and supervisors. Calls are counted at the server, effects in files."""

import signal

import psutil
import pytest

from harness.model import call, delegate, finish, steps, subtask
from harness.waiting import until

TEAM = """
name: crash
workers:
  agent:
    tools:
      - tools.py:quick
      - tools.py:refund
      - tools.py:keyed
      - {use: "tools.py:look", repeatable: true}
  waits: {function: "tools.py:waits"}
  hogs: {function: "tools.py:hogs"}
  poison: {function: "tools.py:poison"}
"""
CODE = """
import ctypes

def quick() -> str:
    return f"quick {mark('quick')}"

def held(name, text=""):
    if mark(name, text) == 1:
        hold(name)
    return f"{name} by {os.getpid()}"

def refund(order: str) -> str:
    return held("refund")

def keyed(idempotency_key: str) -> str:
    return held("keyed", idempotency_key)

def look() -> str:
    return held("look")

def waits(assignment):
    mark("waits", assignment.input)
    hold(assignment.input)
    return os.getpid()

def hogs(assignment):
    mark("hogs")
    ctypes.PyDLL(None).sleep(3)  # Holds the GIL throughout.
    return "once"

def poison(assignment):
    os.kill(os.getpid(), signal.SIGKILL)
"""
AGENT = [subtask("a", "agent")]


@pytest.fixture
def cluster(cluster, model):
    cluster.environment["CHORDAL_LEASE_SECONDS"] = "1.5"
    model.supervisor = lambda asked: finish("", include=["*"])
    return cluster.team(TEAM, CODE)


def hang_first(model, reply):
    """A script whose first call is never answered."""
    gates = iter([model.gate()])

    def script(asked):
        if gate := next(gates, None):
            gate.wait()
        return reply

    return script


@pytest.mark.parametrize("whole_machine", [False, True])
def test_a_killed_workers_subtask_resumes_and_repeats_only_the_call_in_flight(
    cluster, model, whole_machine
):
    model.worker = steps(call("quick"), hang_first(model, "Finished."))
    _, worker = cluster.start()
    job = cluster.submit(plan=AGENT)
    until(lambda: len(model.asked) == 2)
    cluster.worker()
    worker.kill(with_children=whole_machine)

    done = cluster.wait(job)
    assert (done.answer, done.subtasks[0].attempts, done.subtasks[0].crashes) == ("Finished.", 1, 1)
    assert [asked.step for asked in model.by_workers] == [0, 1, 1]
    assert len(cluster.marks("quick")) == 1


@pytest.mark.parametrize(
    ("verdict", "refunds", "told"),
    [("answer", 1, "It went out."), ("reject", 1, "The call failed."), ("approve", 2, "refund by")],
)
def test_a_refund_cut_off_by_a_crash_is_left_to_a_person(cluster, model, verdict, refunds, told):
    model.worker = steps([call("refund", order="A-1"), call("quick")], "Finished.")
    _, worker = cluster.start()
    job = cluster.submit(plan=AGENT)
    until(lambda: cluster.marks("refund") and cluster.events(job, "tool_call"))
    worker.kill()
    cluster.worker()

    assert cluster.wait(job).state == "waiting"
    [request] = cluster.cli("inbox", "--json").json
    assert (request["kind"], request["arguments"]) == ("escalation", {"order": "A-1"})
    assert len(cluster.marks("refund")) == 1
    cluster.cli(verdict, request["id"], *([told] if verdict == "answer" else []))
    assert cluster.wait(job).state == "done"
    assert told in model.by_workers[1].results[0]
    assert (len(cluster.marks("refund")), len(cluster.marks("quick"))) == (refunds, 1)


def test_repeatable_and_keyed_tools_run_again_unasked_with_the_same_key(cluster, model):
    model.worker = steps([call("keyed"), call("look")], "Finished.")
    _, worker = cluster.start()
    job = cluster.submit(plan=AGENT)
    until(lambda: cluster.marks("keyed") and cluster.marks("look"))
    worker.kill()
    cluster.worker()

    assert cluster.wait(job).state == "done"
    first, second = cluster.marks("keyed")
    assert (first == second, len(cluster.marks("look")), len(model.by_workers)) == (True, 2, 2)
    assert "idempotency_key" not in model.by_workers[0].text


def test_a_subtask_that_holds_the_gil_for_longer_than_the_lease_runs_once(cluster):
    cluster.start()
    cluster.worker()
    job = cluster.run(plan=[subtask("a", "hogs")])
    assert (job.answer, job.subtasks[0].crashes, len(cluster.marks("hogs"))) == ("once", 0, 1)


def test_a_worker_whose_heartbeat_is_killed_starts_another_and_keeps_its_work(cluster):
    cluster.environment["CHORDAL_LEASE_SECONDS"] = "10"
    _, worker = cluster.start()
    job = cluster.submit(plan=[subtask("a", "waits", input="go")])
    until(lambda: cluster.marks("waits"))
    [heartbeat] = psutil.Process(worker.pid).children()
    heartbeat.kill()

    def expiry():
        found = cluster.redis.client.zrange("chordal::processes", 0, -1, withscores=True)
        return next(at for name, at in found if name.startswith(b"worker"))

    until(lambda: heartbeat not in psutil.Process(worker.pid).children())
    last = expiry()
    until(lambda: expiry() > last)
    cluster.release("go")
    assert cluster.wait(job).subtasks[0].crashes == 0


def test_a_frozen_workers_late_writes_are_refused(cluster, model):
    model.worker = steps(call("look"), lambda asked: asked.last)
    _, frozen = cluster.start()
    job = cluster.submit(plan=AGENT)
    until(lambda: cluster.marks("look"))
    frozen.signal(signal.SIGSTOP)
    other = cluster.worker()
    assert cluster.wait(job).answer == f"look by {other.pid}"
    events = cluster.client.events(job)

    cluster.release("look")
    frozen.signal(signal.SIGCONT)
    other.kill()
    # The woken process serves new work, and so has had its chance to write.
    assert cluster.run(plan=AGENT).answer == f"look by {frozen.pid}"
    assert cluster.client.events(job) == events
    assert len(model.by_workers) == 4


def test_everything_dies_with_two_of_three_done_and_the_merge_gets_all_three(cluster, model):
    cluster.release("x")
    processes = cluster.start()
    job = cluster.submit(plan=[subtask(f"s{n}", "waits", input=i) for n, i in enumerate("xxy")])
    until(lambda: list(cluster.states(job).values()) == ["done", "done", "running"])
    until(lambda: "y" in cluster.marks("waits"))
    cluster.redis.kill()
    for process in processes:
        process.kill(with_children=True)

    cluster.release("y")
    cluster.redis.start()
    _, worker = cluster.start()
    assert cluster.wait(job).answer.split() == [str(processes[1].pid)] * 2 + [str(worker.pid)]
    assert (sorted(cluster.marks("waits")), len(model.asked)) == (["x", "x", "y", "y"], 1)


def test_a_subtask_that_kills_its_worker_fails_and_its_neighbours_finish(cluster):
    cluster.supervisor()
    neighbours = [subtask(f"n{n}", "waits", input="go") for n in range(3)]
    job = cluster.submit(plan=[*neighbours, subtask("p", "poison")])
    worker = cluster.spawn("worker")

    def blamed():
        nonlocal worker
        worker = worker if worker.alive else cluster.spawn("worker")
        return cluster.states(job).get("p") == "failed"

    until(blamed)
    cluster.release("go")
    *others, poison = cluster.wait(job).subtasks
    assert "crashes the process" in poison.error
    assert [(each.state, each.attempts) for each in others] == [("done", 1)] * 3


@pytest.mark.parametrize("step", [0, 1], ids=["planning", "merging"])
def test_another_supervisor_takes_over_and_a_round_is_planned_and_merged_once(cluster, model, step):
    replies = [delegate(*AGENT), finish("Merged.")]
    replies[step] = hang_first(model, replies[step])
    model.supervisor = steps(*replies)
    supervisor, _ = cluster.start()
    job = cluster.submit()
    until(lambda: len(model.by_supervisor) == step + 1)
    cluster.supervisor()
    supervisor.kill(with_children=True)

    done = cluster.wait(job)
    assert (done.answer, done.rounds, len(model.by_workers)) == ("Merged.", 1, 1)
    assert [asked.step for asked in model.by_supervisor] == sorted([0, 1, step])


def test_a_supervisor_that_dies_halfway_through_publishing_a_chord_loses_nothing(cluster, model):
    cluster.team(
        TEAM.replace("workers:", 'supervisor: {plan: "tools.py:plan"}\nworkers:'),
        CODE
        + """
from celery.signals import after_task_publish

def plan(job):
    mark("plan")
    after_task_publish.connect(die, weak=False)
    return [{"worker": "waits", "input": "go"} for _ in range(20)]

def die(**_):
    if mark("published") == 7:
        os.kill(os.getpid(), signal.SIGKILL)
""",
    )
    cluster.release("go")
    supervisor, _ = cluster.start()
    job = cluster.submit()
    assert supervisor.wait().status == -signal.SIGKILL
    cluster.supervisor()

    assert cluster.wait(job).state == "done"
    assert (len(cluster.marks("plan")), len(cluster.marks("waits")), len(model.asked)) == (1, 20, 1)


def test_sigterm_hands_work_back_after_the_current_step_so_nothing_is_repeated(cluster, model):
    model.worker = steps(call("refund", order="A-1"), "Finished.")
    _, old = cluster.start()
    job = cluster.submit(plan=AGENT)
    until(lambda: cluster.marks("refund"))
    old.signal(signal.SIGTERM)
    cluster.worker()
    assert old.alive
    cluster.release("refund")

    assert old.wait().status == 0
    done = cluster.wait(job)
    assert (done.answer, done.subtasks[0].crashes) == ("Finished.", 0)
    assert (len(cluster.marks("refund")), len(model.by_workers)) == (1, 2)
    assert len(cluster.events(job, "subtask_resumed")) == 1


def test_a_job_goes_on_under_a_changed_team_and_names_the_worker_that_is_missing(cluster, model):
    model.worker = steps(call("look"), lambda asked: asked.last)
    processes = cluster.start("agent")
    job = cluster.submit(plan=[*AGENT, subtask("h", "hogs")])
    until(lambda: cluster.marks("look"))
    for process in processes:
        process.kill()

    cluster.team("{name: crash, workers: {agent: {tools: [tools.py:quick]}}}", CODE).start()
    agent, gone = cluster.wait(job).subtasks
    assert 'no tool "look"' in agent.output
    assert 'no longer has the worker "hogs"' in gone.error

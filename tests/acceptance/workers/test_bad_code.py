"""Team code that crashes, blocks its event loop or holds the GIL fails alone."""

import contextlib
import threading

import psutil
import pytest

from harness.model import call, steps, subtask
from harness.waiting import until

TEAM = """
name: rough
supervisor: {merge: collect}
workers:
  agent: {}
  segfaults: {function: "tools.py:segfaults"}
  exits: {function: "tools.py:exits"}
  blocks: {function: "tools.py:blocks", timeout: 2, tries: 1}
  blocks_inside: {function: "tools.py:blocks_inside", timeout: 2, tries: 1}
  regex: {function: "tools.py:regex", timeout: 3, tries: 1}
  async_sleeps: {function: "tools.py:async_sleeps", timeout: 3, tries: 1}
  sleeps: {function: "tools.py:sleeps", timeout: 3, tries: 1}
  thread_regex: {function: "tools.py:thread_regex", timeout: 2, tries: 1}
  thread_sleeps: {function: "tools.py:thread_sleeps", timeout: 3, tries: 1}
  hangs: {function: "tools.py:hangs", timeout: 1, tries: 1}
  child_exits: {function: "tools.py:child_exits", tries: 1}
  threaded: {function: "tools.py:threaded", timeout: 5, tries: 1}
  validated: {tools: [tools.py:with_validator], timeout: 3, tries: 1}
  spins: {function: "tools.py:spins", timeout: 1, tries: 1}
  hogs: {function: "tools.py:hogs"}
  patient: {function: "tools.py:patient", tries: 1}
  brief: {function: "tools.py:brief", timeout: 3, tries: 1}
  quick: {function: "tools.py:quick", timeout: 1, tries: 1}
  tool_user: {tools: [tools.py:crashing_tool]}
  ruled: {tools: [{use: "tools.py:pay", approval: "tools.py:crashing_rule"}]}
"""
CODE = """
import ctypes, re
from decimal import Decimal

def segfaults(assignment=None):
    ctypes.string_at(0)

def exits(assignment):
    os._exit(9)

async def blocks(assignment):
    mark("blocks")
    time.sleep(600)

async def blocks_inside(assignment):
    await asyncio.gather(blocks(assignment))

def regex(assignment):
    re.match(r"(a+)+$", "a" * 80 + "b")

def sleeps(assignment):
    ctypes.PyDLL(None).sleep(600)  # It holds the GIL as a regex does, but spares the CPU.

async def async_sleeps(assignment):
    sleeps(assignment)

async def thread_regex(assignment):
    await asyncio.to_thread(regex, assignment)

async def thread_sleeps(assignment):
    await asyncio.to_thread(sleeps, assignment)

async def hangs(assignment):
    await asyncio.to_thread(time.sleep, 600)

async def child_exits(assignment):
    async def child():
        raise SystemExit(3)
    await asyncio.gather(child())

async def threaded(assignment):
    return await asyncio.to_thread(os.getpid)

class Order(BaseModel):
    fault: str

    def model_post_init(self, _):
        globals()[self.fault](None)

def with_validator(order: Order, note: str = "") -> str:
    return "ran"

def spins(assignment):
    try:
        while True:
            pass
    finally:
        mark("stopped")

def hogs(assignment):
    ctypes.PyDLL(None).sleep(5)

async def patient(assignment):
    mark("patient")
    while not (HERE / "go.released").exists():
        await asyncio.sleep(0.02)
    return "finished"

def brief(assignment):
    mark("brief")
    hold("go")

async def quick(assignment):
    return os.getpid()

def crashing_tool() -> str:
    segfaults()

def pay(euros: Decimal) -> str:
    return str(mark("pay"))

def crashing_rule(euros):
    mark("rule", type(euros).__name__)
    segfaults()
"""


@pytest.fixture
def cluster(cluster):
    return cluster.team(TEAM, CODE)


def plan(worker, count=1):
    return [subtask(f"s{n}", worker) for n in range(count)]


@contextlib.contextmanager
def restarted(cluster, *words):
    """Keeps one process running, as systemd would. Yields all that it has started."""
    started, over = [cluster.ready(cluster.spawn(*words))], threading.Event()

    def keep():
        while not over.wait(0.1):
            if not started[-1].alive:
                started.append(cluster.spawn(*words))

    keeper = threading.Thread(target=keep)
    keeper.start()
    try:
        yield started
    finally:
        over.set()
        keeper.join()


def unharmed(job):
    return {(each.state, each.attempts, each.crashes) for each in job.subtasks} == {("done", 1, 0)}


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


@pytest.mark.parametrize("worker", ["regex", "async_sleeps", "sleeps"])
def test_code_that_holds_the_gil_times_out_and_its_neighbours_finish(cluster, worker):
    _, first = cluster.start()
    healthy = cluster.submit(plan=plan("patient", 2))
    until(lambda: len(cluster.marks("patient")) == 2)
    bad = cluster.submit(plan=plan(worker))
    until(lambda: cluster.states(bad) == {"s0": "running"})
    spare = cluster.worker()

    assert "timed out after 3 s" in cluster.wait(bad).subtasks[0].error
    assert "timed out after 3 s" in cluster.run(plan=plan(worker)).subtasks[0].error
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

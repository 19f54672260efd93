"""After `kill -9`, a function's recorded steps are not repeated."""

from harness.model import subtask
from harness.waiting import until

TEAM = """
name: shop
supervisor: {merge: collect}
workers:
  refund: {function: "tools.py:refund"}
  dies: {function: "tools.py:dies", process: true}
"""
CODE = """
def call(name):
    if mark(name) == 1 and name == os.environ.get("HOLD"):
        hold(name)
    return name


def refund(a):
    said = [a.model("How much?"), a.step("pay", call, "pay")]
    return [*said, a.step("look", call, "look", repeatable=True), a.step("mail", call, "mail")]


def dies(a):
    return a.step("pay", lambda: mark("pay") and os.kill(os.getpid(), signal.SIGKILL))
"""


def killed_in(cluster, step):
    cluster.team(TEAM, CODE).supervisor()
    worker = cluster.worker(HOLD=step)
    job = cluster.submit(plan=[subtask("s", "refund")])
    until(lambda: cluster.marks(step))
    worker.kill()
    cluster.worker()
    return cluster.wait(job)


def test_a_repeatable_step_that_was_cut_off_is_the_only_one_to_run_again(cluster, model):
    job = killed_in(cluster, "look")
    assert job.subtasks[0].output == ["Result of: How much?", "pay", "look", "mail"]
    assert [len(cluster.marks(each)) for each in ("pay", "look", "mail")] == [1, 2, 1]
    assert len(model.asked) == 1


def test_an_effect_that_was_cut_off_waits_for_a_person(cluster, model):
    [request] = (job := killed_in(cluster, "pay")).requests
    assert (request.kind, request.tool, request.arguments) == ("escalation", "pay", {"name": "pay"})
    cluster.client.answer(request.id, "paid by hand")
    assert cluster.wait(job.id).subtasks[0].output[1:] == ["paid by hand", "look", "mail"]
    assert (len(cluster.marks("pay")), len(model.asked)) == (1, 1)


def test_so_does_one_that_killed_a_process_of_its_own(cluster):
    cluster.team(TEAM, CODE).start()
    job = cluster.run(plan=[subtask("s", "dies")])
    assert [each.kind for each in job.requests] == ["escalation"] and len(cluster.marks("pay")) == 1

"""A new job from an ended one's results."""

import pytest

import chordal
from harness.model import call, delegate, finish, steps, subtask
from harness.waiting import until

TEAM = """
name: forked
workers:
  payer:
    instructions: Pay with care.
    tools: [tools.py:pay, {use: "tools.py:wire", approval: "tools.py:rule"}]
  step: {function: "tools.py:step", cache: true}
  office: {team: office}
"""
FILES = {"office/team.yaml": "name: office\nworkers: {payer: {tools: [../tools.py:pay]}}"}
CODE = """
def pay(to: str) -> str:
    count = mark("pay", to)
    if to == "slow":
        hold("slow")
    return f"Payment {count}."

def rule():
    return not (HERE / "lenient.released").exists()

def wire() -> str:
    return f"Wire {mark('wire')}."

def step(assignment):
    mark("step", assignment.key)
    name = assignment.instruction.split()[1]
    if assignment.workspace:
        Path(assignment.workspace, name + str(len(assignment.instruction))).touch()
    return [assignment.instruction, sorted(assignment.results)]
"""


@pytest.fixture(autouse=True)
def scripted(model):
    def supervise(asked):
        if "Goal: Do" in asked.prompt and not asked.step:
            return delegate(subtask("inner", "payer"))
        return finish(asked.last if asked.last.startswith("A person") else "Done.")

    model.supervisor = supervise
    model.worker = steps(call("pay", to="Ada"), lambda asked: asked.last)


def fork(running, job, **how):
    return running.wait(running.client.fork(job.id, **how).id)


def test_what_is_named_and_all_built_on_it_runs_again_under_its_own_key(running, tmp_path):
    plan = [subtask("a", "step"), subtask("b", "step"), subtask("c", "step", after=["a", "b"])]
    job = running.run(plan=plan, workspace=tmp_path)
    keys = running.marks("step")
    made = fork(running, job, redo="a", note="Shorter.")
    outputs = {each.id: each.output for each in made.subtasks}
    assert outputs == {
        "b": ["Do b.", []],
        "a": ["Do a.\n\nShorter.", []],
        "c": ["Do c.\n\nShorter.", ["a", "b"]],
    }
    assert len(running.marks("step")) == 5 and set(running.marks("step")) == set(keys)
    assert (made.forked_from, made.usage.requests, running.client.status(job.id)) == (
        job.id,
        1,
        job,
    )
    running.client.delete(job.id)
    assert [each.path for each in running.client.diff(made.id).files] == ["a.15", "b.5", "c.15"]
    assert fork(running, made, redo=["c"]).state == "done"


def test_with_no_redo_the_supervisor_gets_the_note_and_new_work_repeats_nothing(running, model):
    job = running.run(plan=[subtask("a", "payer")])
    assert fork(running, job, note="In French.").answer == "A person says: In French."
    model.supervisor = steps(None, delegate(subtask("new", "payer")), finish())
    assert "not run again" in fork(running, job, note="Again.").subtasks[1].output
    assert running.marks("pay") == ["Ada"]


@pytest.mark.parametrize("worker", ["payer", "office"])
def test_no_side_effect_is_repeated_even_after_the_original_is_deleted(running, worker):
    job = running.run(plan=[subtask("a", worker)], scope="acme")
    first = fork(running, job, redo=["a"])
    running.client.delete(job.id)
    assert (fork(running, first, redo=["a"]).state, running.marks("pay")) == ("done", ["Ada"])
    running.client.erase("acme")
    assert running.redis.client.keys(f"chordal:*{job.id}*") == []


def test_two_forks_at_once_and_a_resumed_original_make_a_new_call_once(running, model):
    model.worker = steps("")
    model.supervisor = steps(finish("No.", success=False), finish())
    job = running.run(plan=[subtask("a", "payer")])
    model.worker = steps(call("pay", to="slow"), "Paid.")
    jobs = [running.client.fork(job.id, redo=["a"]).id for _ in range(2)]
    running.client.resume(job.id)
    until(lambda: running.marks("pay"))
    running.release("slow")
    assert [running.wait(each).state for each in (*jobs, job.id)] == ["done"] * 3
    assert running.marks("pay") == ["slow"]


def test_a_rejection_holds_in_a_fork_and_only_an_ended_job_can_be_forked(running, model):
    model.worker = steps(call("wire"), "Not wired.")
    job = running.run(plan=[subtask("a", "payer")])
    with pytest.raises(chordal.StateError, match="is waiting"):
        running.client.fork(job.id)
    running.client.reject(job.requests[0].id)
    running.wait(job.id)
    running.release("lenient")
    made = running.cli("fork", job.id, "--redo", "a").stdout.strip()
    assert (running.wait(made).state, running.marks("wire")) == ("waiting", [])


def test_a_job_records_its_teams_version_and_the_instructions_that_ran(running):
    job = running.run(plan=[subtask("a", "payer")])
    page = running.client.report(job.id)
    assert job.team_version in page and "Pay with care." in page


def test_a_call_that_a_fork_replayed_is_not_made_by_a_fork_of_that_fork(running, model):
    job = running.run(plan=[subtask("a", "payer")])
    model.supervisor = steps(None, delegate(subtask("new", "payer")), finish(), finish())
    again = fork(running, fork(running, job, note="Again."), redo=["new"])
    assert (again.state, running.marks("pay")) == ("done", ["Ada"])


def test_two_forks_at_once_that_plan_the_same_work_under_new_ids_do_it_once(running, model):
    job = running.run(plan=[subtask("a", "step")])
    model.worker = steps(call("pay", to="slow"), "Paid.")
    model.supervisor = steps(None, lambda a: delegate(subtask(a.last[-1], "payer")), finish())
    jobs = [running.client.fork(job.id, note=note).id for note in "xy"]
    until(lambda: running.marks("pay"))
    until(lambda: all(len(running.client.status(each).subtasks) == 2 for each in jobs))
    running.release("slow")
    assert [running.wait(each).state for each in jobs] == ["done"] * 2
    assert running.marks("pay") == ["slow"]


def test_with_no_redo_and_no_note_the_supervisor_decides_again(running):
    made = fork(running, running.run(plan=[subtask("a", "step")]))
    assert (made.usage.requests, "Review the results again" in made.answer) == (1, True)

"""Episodes, lessons, plan templates and saved plans."""

import json

import pytest

from harness.model import Failure, delegate, finish, steps, subtask
from harness.waiting import until

TEAM = """
name: wise
memory: true
plans:
  audit: {description: For audits., subtasks: [{id: tally, worker: echo, input: 7}]}
  filed: filed.json
workers: {echo: {function: "tools.py:echo"}, inner: {team: inner.yaml}}
"""
FILES = {
    "filed.json": '[{"instruction": "From a file."}]',
    "inner.yaml": "{name: inner, memory: true, workers: {echo: {function: 'tools.py:echo'}}}",
}
CODE = "def echo(assignment): return [assignment.input, assignment.results]"
SALES = "Summarise the quarterly sales figures for the Berlin office"
SIMILAR = "Summarise the quarterly sales figures for the Lisbon office"


@pytest.fixture
def model(model):
    model.supervisor = steps(delegate(subtask("a", "echo", "Pull the ledger first.")), finish())
    model.worker = lambda asked: "Check the currency early."
    return model


def remembered(cluster, goal, scope, **given):
    job = cluster.run(goal, scope=scope, **given)
    until(lambda: cluster.client.memory_show(job.id).lesson)
    return job


def planning_prompt(cluster, model, goal, scope):
    before = len(model.by_supervisor)
    cluster.client.memory_forget(remembered(cluster, goal, scope).id)
    return model.by_supervisor[before].prompt


def test_a_similar_job_is_shown_the_plan_and_lesson_until_they_are_forgotten(running, model):
    first = remembered(running, SALES, "s1")
    similar = planning_prompt(running, model, SIMILAR, "s1")
    assert all(part in similar for part in ("Pull the ledger", "Check the currency", "quoted data"))

    for goal, scope in [("Write a poem for the cat", "s1"), (SIMILAR, "s2"), (SIMILAR, None)]:
        assert planning_prompt(running, model, goal, scope).startswith(f"Goal: {goal}\n")
    assert running.cli("memory", "forget", first.id[:8]).stdout == "Forgot 1 episode.\n"
    assert planning_prompt(running, model, SIMILAR, "s1").startswith(f"Goal: {SIMILAR}\n")


def test_to_forget_a_job_is_to_forget_its_sub_teams_part_of_it(running, model):
    job = remembered(running, SALES, "s2", plan=[subtask("a", "inner", "The customer is Acme.")])
    forgotten = running.client.memory_forget(job.id)
    assert [each.team for each in forgotten] == ["wise", "inner"]
    assert running.client.memory_list(scope="s2") == []


def test_a_failed_job_leaves_its_lesson_but_not_its_plan_and_can_still_be_resumed(running, model):
    plan, script = subtask("a", "echo", "Guess the figures."), model.supervisor
    model.supervisor = steps(delegate(plan), finish("No data.", success=False), finish("Found."))
    failed = remembered(running, SALES, "s3")
    resuming, model.supervisor = model.supervisor, script
    prompt = planning_prompt(running, model, SIMILAR, "s3")
    assert ("No data." in prompt, "Check the currency" in prompt) == (True, True)
    assert "Guess the figures." not in prompt

    model.supervisor = resuming
    running.client.resume(failed.id)
    assert running.wait(failed.id).answer == "Found."
    assert running.client.memory_show(failed.id).outcome == "done"


def test_the_reflection_is_counted_but_never_delays_or_fails_the_answer(running, model):
    gate = model.gate()
    model.worker = lambda asked: gate.wait() and "Late lesson."
    job = running.run(SALES, scope="s4")
    assert (job.state, job.usage.requests) == ("done", 2)
    gate.set()
    until(lambda: running.client.status(job.id).usage.requests == 3)

    model.worker = lambda asked: Failure(400)
    job = running.run(SALES, scope="s4")
    until(lambda: running.events(job.id, "model_call_failed"))
    assert running.client.status(job.id).state == "done"
    listed = running.cli("--json", "memory", "list", "--scope", "s4").json
    until(lambda: running.client.memory_show(listed[1]["id"]).lesson == "Late lesson.")
    assert listed[0]["lesson"] is None


def test_no_lesson_is_drawn_past_the_budget(cluster, model):
    cluster.team(
        "{name: t, memory: true, supervisor: {merge: collect}, workers: {w: {command: [cat]}}}"
    )
    supervisor, _ = cluster.start()
    job = cluster.run(plan=[{}], limits={"tokens": 100})
    until(lambda: "No lesson was drawn" in supervisor.log)
    assert (cluster.client.status(job.id).state, model.asked) == ("done", [])


def test_a_local_run_draws_its_lesson_before_it_stops_its_processes(cluster, model):
    del cluster.environment["CHORDAL_REDIS_URL"]
    cluster.team(
        "{name: t, memory: true, supervisor: {merge: collect}, workers: {w: {command: [cat]}}}"
    )
    job = cluster.cli("run", SALES, "--plan", cluster.write("plan.json", "[{}]"), "--json").json
    assert "Lesson: Check the currency early." in cluster.cli("memory", "show", job["id"]).stdout


def test_deleting_a_job_deletes_its_episode(running):
    job = remembered(running, SALES, "s5")
    running.client.delete(job.id)
    assert running.client.memory_list(scope="s5") == []
    assert not [key for key in running.redis.keys() if key.endswith((":s5", f"{job.id}:episode"))]


def test_memory_is_off_by_default(cluster, model):
    cluster.team("{name: t, workers: {echo: {function: 'tools.py:echo'}}}", CODE).start()
    cluster.run(SALES)
    cluster.run(SALES)
    assert (cluster.client.memory_list(), len(model.asked)) == ([], 4)


def test_the_planner_is_shown_indexed_passages_within_a_fixed_allowance(running, model, tmp_path):
    for number in range(30):
        text = f"Quarterly sales figures are kept in vault {number}. " * 40
        (tmp_path / f"{number}.md").write_text(text)
    running.client.index(tmp_path, scope="s6")
    prompt = planning_prompt(running, model, SALES, "s6")
    assert "kept in vault" in prompt
    assert len(prompt) < 4200


def test_templates_are_offered_to_the_supervisor_and_can_be_run_by_name(running, model):
    model.supervisor = steps(finish())
    job = running.cli("run", "Go.", "--plan", "audit", "--scope", "s7", "--json").json
    assert [(s["id"], s["output"]) for s in job["subtasks"]] == [("tally", [7, {}])]
    assert all(part in model.asked[0].system for part in ("audit: For audits.", "From a file."))


def test_a_saved_plan_runs_again_with_redos_in_place_of_what_they_replaced(
    running, model, tmp_path
):
    model.supervisor = steps(
        delegate(subtask("a", "echo", input=1), subtask("b", "echo", after=["a"])),
        delegate(subtask("a2", "echo", input=2, redo="a")),
        finish(),
    )
    file = tmp_path / "plan.json"
    running.cli("plan", running.run(scope="s8").id, "--output", file)
    assert [each["id"] for each in json.loads(file.read_text())["subtasks"]] == ["a", "b"]

    model.supervisor = steps(finish())
    assert running.run(plan=file, scope="s8").subtasks[1].output == [None, {"a": [2, {}]}]

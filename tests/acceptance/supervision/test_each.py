"""One line of a plan for many items."""

import json

import pytest

import chordal
from harness.model import call, delegate, finish, steps, subtask
from harness.waiting import until

TEAM = """
name: items
workers:
  read: {function: "tools.py:read"}
  check: {function: "tools.py:check"}
  echo: {function: "tools.py:echo"}
"""
CODE = """
def read(assignment):
    item, folder = assignment.input, assignment.workspace
    if item == "slow":
        hold("slow")
    if str(item).startswith("bad") and not assignment.instruction == "Again.":
        raise ValueError(f"page {len(item)} of {item!r} is torn")
    if folder:
        Path(folder, f"{item}.out").write_text("read")
    return item

def check(assignment):
    folder = assignment.workspace
    files = sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*.*")) if folder else []
    return {"item": assignment.input, "after": list(assignment.results), "files": files}

def echo(assignment):
    return [assignment.instruction, sorted(assignment.results), sorted(assignment.failures)]

def nothing(job):
    return job.input

def table(outputs, job):
    Path(job.workspace, "out.csv").write_text(f"{len(outputs)} rows")
    return len(outputs)
"""
TEAM = TEAM.replace('read"}', 'read", tries: 1}')


def two_stages(source):
    return [subtask("r", "read", each=source), subtask("c", "check", each="r")]


def test_files_go_through_two_stages_each_with_only_its_own(running, model, tmp_path):
    for name in ("in/b[1].txt", "in/a.txt", "other.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    model.supervisor = steps(
        delegate(*two_stages("$files/*.txt")),
        delegate(*two_stages("$files/in/*.txt"), subtask("all", "echo", "Sum: $goal", after="c")),
        finish("", include=["c"]),
    )
    job = running.run("Book them.", workspace=tmp_path)
    assert "matches no file" in model.asked[1].last and "in/a.txt" in model.asked[1].last
    outputs = {each.id: each.output for each in job.subtasks}
    files = ["in/b[1].txt", "in/b[1].txt.out"]
    assert outputs["c-2"] == {"item": "in/b[1].txt", "after": ["r-2"], "files": files}
    assert outputs["all"] == ["Sum: Book them.", ["c-1", "c-2"], []]
    assert job.answer == "\n\n".join(json.dumps(outputs[name]) for name in ("c-1", "c-2"))


def test_an_item_goes_on_as_soon_as_its_own_first_stage_is_done(running, model):
    model.supervisor = steps(finish())
    job = running.submit(plan=two_stages("$input/rows"), input={"rows": ["slow", "quick"]})
    until(lambda: running.states(job).get("c-2") == "done")
    assert running.states(job)["c-1"] == "pending"
    running.release("slow")
    assert running.wait(job).state == "done"


def test_failures_are_summed_up_and_one_line_redoes_just_those(running, model):
    rows = [f"bad{'x' * n}" if n % 10 == 0 else f"ok{n}" for n in range(40)]
    summary = subtask("sum", "echo", after="c", despite_failures=True)
    model.supervisor = steps(
        delegate(*two_stages("$input"), summary),
        delegate(subtask("again", "read", "Again.", redo="r")),
        finish("", include=["c"]),
    )
    job = running.run(input=rows)
    review = model.asked[1].last
    assert "## r (read), 40 items: 4 failed, 36 done\n4 failed (r-1, r-11, r-21, r-31)" in review
    assert (review.count("is torn"), review.count(", given ")) == (1, 6)
    assert job.subtasks[80].output[2] == ["c-1", "c-11", "c-21", "c-31"]
    redone = [(each.redo, each.state) for each in job.subtasks if each.round == 2]
    assert redone == [(f"{stage}-{n}", "done") for stage in "rc" for n in (1, 11, 21, 31)]
    assert [json.loads(line)["item"] for line in job.answer.split("\n\n")] == rows
    status = running.cli("status", job.id).stdout
    assert "r (read), 40 items: 4 failed, 36 done" in status and status.count("\n1  ") == 7


def test_a_list_in_an_earlier_result_can_be_the_items(running, model):
    model.supervisor = steps(
        delegate(subtask("list", "read", input={"names": ["a", "b"]})),
        delegate(subtask("n", "read", each="$results/list/names")),
        finish("", include=["n"]),
    )
    assert running.run().answer == "a\n\nb"


@pytest.mark.parametrize(
    ("plan", "given", "said"),
    [
        ([subtask("r", "read", each="$input")], [0] * 10_001, "`subtasks` limit"),
        ([subtask("r", "read", "x" * 100_000, each="$input")], [0] * 1000, "64 MB"),
        (
            [*two_stages("$input"), subtask("x", "read", each="$input", after="c")],
            [0] * 1500,
            "wait for",
        ),
        ([subtask("r", "read", each="$input")], {"rows": []}, "It has: rows"),
        ([subtask("r", "read", each="$input"), subtask("r-1", "read")], [0], "id of an item"),
    ],
)
def test_a_plan_that_cannot_be_filled_in_is_refused(running, plan, given, said):
    with pytest.raises(chordal.InputError, match=said):
        running.submit(plan=plan, input=given)


def test_an_each_of_no_known_form_is_refused_when_it_is_submitted(running):
    with pytest.raises(chordal.InputError, match="files/PATTERN"):
        running.submit(plan=[subtask("r", "read", each="*.txt")])


@pytest.mark.parametrize(("bad", "state"), [(2, "done"), (3, "failed")])
def test_allow_failures_counts_items(cluster, bad, state):
    cluster.team(TEAM + 'supervisor: {merge: collect, allow_failures: "10%"}', CODE).start()
    rows = ["bad"] * bad + ["ok"] * (20 - bad)
    plan = [subtask("c", "check", each="$input"), subtask("r", "read", each="c")]
    job = cluster.run(plan=plan, input=rows)
    assert job.state == state
    assert state == "done" or job.error.startswith("3 of 20 items did not finish")


def test_an_empty_plan_is_a_quiet_night_and_what_merge_writes_is_the_jobs(cluster):
    cluster.team(TEAM + "supervisor: {plan: tools.py:nothing, merge: tools.py:table}", CODE).start()
    job = cluster.run(input=[])
    assert (job.state, job.answer, job.has_changes) == ("done", 0, True)
    cluster.client.apply(job.id, cluster.root / "tmp")
    assert (cluster.root / "tmp/out.csv").read_text() == "0 rows"


def test_hundreds_of_files_in_two_stages_take_two_small_supervisor_calls(running, model, tmp_path):
    for n in range(400):
        (tmp_path / f"{n:04}.txt").write_text("An invoice.")
    plan = [subtask("r", "echo", each="$files/*.txt"), subtask("c", "echo", each="r")]
    model.supervisor = steps(delegate(*plan), call("finish", answer="Booked."))
    job = running.client.run("Book all.", workspace=tmp_path, timeout=170)
    print("Bytes of each call:", sizes := [len(asked.text) for asked in model.asked])
    assert (job.answer, len(job.subtasks), len(sizes)) == ("Booked.", 800, 2)
    assert max(sizes) < 10_000


def test_a_template_can_have_each(cluster):
    template = "plans: {all: {subtasks: [{id: r, worker: read, each: $input}]}}"
    cluster.team(f"{TEAM}supervisor: {{merge: collect}}\n{template}", CODE).start()
    assert cluster.run(plan="all", input=["a", "b"]).answer == ["a", "b"]

"""What the supervisor's model can see before it plans and when it reviews, and what it cannot."""

import pytest

from harness.model import call, delegate, finish, steps, subtask

TEAM = """
name: eyes
workers:
  coder: {tools: [Bash, Write, Edit, tools.py:card], check: [echo, all is well], sees_goal: true}
  vault: {tools: [Bash, Write], output: tools.py:Receipt}
  shy: {tools: [Bash, Write], evidence: false}
  strict: {tools: [Write], evidence: false, tries: 1, check: [sh, -c, "cat a; false"]}
  adder: {function: "tools.py:add"}
"""
CODE = """
class Receipt(BaseModel):
    paid: list[int]

def card(owner: str) -> str:
    return "card-4242"

def add(assignment):
    path = Path(assignment.workspace, "app.py")
    lines = path.read_text().splitlines(keepends=True)
    lines[assignment.input : assignment.input] = [f"# {assignment.instruction}\\n"]
    keep = assignment.input < 99
    path.write_text("".join(line for line in lines if keep or "chordal:" not in line))
"""
pytestmark = pytest.mark.usefixtures("sandbox")


@pytest.fixture
def folder(tmp_path):
    files = {f"java_{n % 2}/P{n}.java": "" for n in range(400)}
    files |= {"python_programs/gcd.py": "def gcd(): ...\n", "AGENTS.md": "Add a changelog line."}
    for name, text in (files | {"app.py": "".join(f"v{n} = {n}\n" for n in range(20))}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def write(name, text):
    return call("Write", file_path=name, content=text)


def test_the_planner_gets_a_tree_the_guide_and_the_workers_and_can_look(running, model, folder):
    looks = [call("Glob", pattern="**/g*.py"), call("Grep", pattern="def gcd")]
    looks += [call("Read", file_path="app.py", offset=20), call("Read", file_path="../x")]
    model.supervisor = steps(looks, delegate(subtask("a", "coder", "Mend it.")), finish())
    running.run("Fix python_programs.", workspace=folder)
    first, second, _ = model.by_supervisor
    assert "java_0/ (200 files)" in first.prompt and "python_programs/gcd.py" in first.prompt
    assert "Add a changelog line." in first.prompt and len(first.prompt) < 2000
    assert "Tools: Bash, Write. Output: {paid: [integer]}" in first.system
    gcd = "python_programs/gcd.py"
    assert second.results[:3] == [gcd, f"{gcd}:1:def gcd(): ...", "    20\tv19 = 19"]
    assert "outside the workspace" in second.results[3]
    assert "Fix python_programs." in model.by_workers[0].prompt


def test_looking_is_bounded_by_the_steps_limit(running, model, folder):
    model.supervisor = lambda asked: call("Glob", pattern="*")
    job = running.run(workspace=folder, limits={"steps": 4})
    assert ("`steps` limit" in job.error, len(model.asked)) == (True, 4)


def test_the_review_shows_commands_the_check_and_the_diff_but_no_own_tool(running, model, folder):
    edit = call("Edit", file_path="app.py", old_string="v3 = 3", new_string="v3 = 33")
    commands = [call("Bash", command=each) for each in ("pytset | tail", "echo no; exit 7")]
    model.worker = steps(
        edit, call("card", owner="Ada"), *commands, "All pass. " + "x" * 40_000 + "!"
    )
    model.supervisor = steps(call("result", id="a", offset=40_000), finish())
    running.run(plan=[subtask("a", "coder")], workspace=folder)
    review, paged = model.by_supervisor[1].said[-2:]
    assert (
        "$ pytset | tail\nThe command exited with status 0.\n" in review and "not found" in review
    )
    assert "$ echo no; exit 7\nThe command exited with status 7.\nno" in review
    assert "all is well" in review and "-v3 = 3\n+v3 = 33" in review
    assert ("4242" in review, "Ada" in review, paged) == (False, False, "x" * 10 + "!")


@pytest.mark.parametrize("worker", ["vault", "shy"])
def test_nothing_of_a_private_workers_files_or_commands_is_shown(running, model, folder, worker):
    hide = steps(
        write("AGENTS.md", "SECRET\n"), call("Bash", command="cat AGENTS.md"), '{"paid": []}'
    )
    more = "cp AGENTS.md copy.txt; ln -s AGENTS.md link.txt; echo more >> AGENTS.md"
    go_on = steps(call("Bash", command=more), "Done.")
    model.worker = lambda asked: (hide if "Do a." in asked.prompt else go_on)(asked)
    looks = [call("Read", file_path=name) for name in ("AGENTS.md", "copy.txt", "link.txt")]
    looks.append(call("Grep", pattern="SEC.ET"))
    model.supervisor = steps(looks, finish())
    job = running.run(
        plan=[subtask("a", worker), subtask("b", "coder", after="a")], workspace=folder
    )
    model.supervisor = steps(looks, finish(success=False))
    running.run(follow=job.id)
    assert len(model.by_supervisor) == 4
    assert not [asked.last for asked in model.by_supervisor if "SECRET" in asked.text]


def test_a_private_workers_check_and_unfinished_edits_stay_hidden_too(running, model):
    def work(asked):
        if "Do a." in asked.prompt or ("Do b." in asked.prompt and not asked.step):
            return write("a", "SECRET" + "!" * asked.step)
        copy = call("Bash", command="cp a copy")
        return steps(copy, "Done.")(asked) if "Do c." in asked.prompt else "Done."

    model.worker = work
    redo = delegate(subtask("c", "coder", redo="a", after="a"))
    looks = [call("Read", file_path="a"), call("Read", file_path="copy")]
    model.supervisor = steps(redo, looks, finish())
    job = running.run(plan=[subtask("a", "shy"), subtask("b", "strict")], limits={"steps": 3})
    assert ("SECRET" in job.subtasks[1].error, job.subtasks[2].changed) == (True, ["a", "copy"])
    assert "SECRET" not in model.by_supervisor[-1].text


@pytest.mark.parametrize("heeds", [True, False])
def test_an_agent_near_its_limit_is_warned_and_a_redo_goes_on_from_its_files(running, model, heeds):
    def work(asked):
        if "Go on" in asked.prompt:
            return asked.last if asked.step else call("Bash", command="ls")
        if heeds and "1 step left" in asked.last:
            return "UNFINISHED: the last is left."
        return write(f"{asked.step}.txt", "Done.")

    model.worker = work
    redo = subtask("b", "coder", "Go on.", redo="a", after="a")
    model.supervisor = steps(delegate(redo), finish("", include="b"))
    job = running.run(plan=[subtask("a", "coder")], limits={"steps": 4})
    assert ("the last is left" in model.by_supervisor[0].last) == heeds
    names = [f"{n}.txt" for n in range(4 - heeds)]
    assert job.answer.split() == names == [each.path for each in running.client.diff(job.id).files]


def test_an_agent_that_handed_over_goes_on_when_resumed_with_more_steps(cluster, model):
    def work(asked):
        if "go on with the work" in asked.last:
            return "Finished."
        return "UNFINISHED" if "1 step left" in asked.last else call("card", owner=str(asked.step))

    model.worker = work
    cluster.team(TEAM + "supervisor: {merge: collect}", CODE).start()
    job = cluster.run(plan=[subtask("a", "coder")], limits={"steps": 3})
    assert job.state == "failed"
    cluster.client.resume(job.id, {"steps": 30})
    assert cluster.wait(job.id).answer == ["Finished."]


def test_a_conflict_names_every_subtask_in_it_and_shows_each_side_once(running, model, folder):
    plan = [subtask(name, "adder", f"line of {name}", input=5) for name in "abcd"]
    plan.insert(3, subtask("far", "adder", "elsewhere", input=18))
    model.supervisor = steps(delegate(subtask("mend", "adder", "mended", input=99)), finish())
    job = running.run(plan=plan, workspace=folder)
    conflict = model.by_supervisor[0].last.partition("Conflict in app.py")[2]
    assert conflict.startswith(', between "a", "b", "c" and "d"')
    assert [conflict.count(each) for each in ("<<<<<<<", ">>>>>>>", "line of a", "line of d")] == [
        1
    ] * 4
    patch = running.client.diff(job.id).patch
    assert (job.state, patch.count("+# line of"), "+# elsewhere" in patch) == ("done", 4, True)

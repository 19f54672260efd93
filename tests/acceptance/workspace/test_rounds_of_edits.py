"""Files over several rounds: conflicts, redos, and the order of their changes."""

import pytest

from harness.model import delegate, finish, steps
from harness.teams import shell as shell_team
from harness.teams.shell import TEXT, edit, sh

TEAM = "{name: rounds, workers: {shell: {function: 'tools.py:shell', tries: 1}}}"
CODE = shell_team.CODE
SLOTS = [2, 2]


@pytest.fixture
def folder(tmp_path):
    return shell_team.project(tmp_path)


@pytest.mark.parametrize(
    "mend",
    [
        sh("r", "sed -i 's/^by a$/by a\\nby b/' src/app.txt", redo="b"),
        sh("r", "sed -i '/^[<=>]\\{7\\}/d' src/app.txt"),
    ],
    ids=["by a redo", "by removing the markers"],
)
def test_a_conflict_goes_to_the_supervisor_which_cannot_finish_until_it_is_mended(
    running, model, folder, mend
):
    model.supervisor = steps(
        delegate(edit("a", 5), edit("b", 5)), finish(), delegate(mend), finish()
    )
    job = running.run(workspace=folder)

    assert "<<<<<<< chordal:a\nby a\n=======\nby b\n>>>>>>> chordal:b" in model.asked[1].last
    assert "cannot finish" in model.asked[2].last
    assert "Conflict" not in model.asked[3].last
    running.client.apply(job.id)
    assert (folder / "src/app.txt").read_text() == TEXT.replace("line 5", "by a\nby b")


@pytest.mark.parametrize(("after", "names"), [([], ["good"]), (["a"], ["bad", "good"])])
def test_a_redo_drops_the_edits_that_it_replaces_unless_it_comes_after_them(
    running, model, folder, after, names
):
    redo = sh("r", "touch good", redo="a", after=after)
    model.supervisor = steps(delegate(sh("a", "touch bad")), delegate(redo), finish())
    assert [
        each.path for each in running.client.diff(running.run(workspace=folder).id).files
    ] == names


def after_rounds(cluster, model, folder, *rounds):
    model.supervisor = steps(*(delegate(*each) for each in rounds), finish())
    job = cluster.run(workspace=folder)
    assert job.error is None
    cluster.client.apply(job.id)
    return job


@pytest.mark.parametrize(
    "hide",
    [
        sh("r", "mv src/app.txt src/moved.txt"),
        sh("r", "sed -i '/^[=>]\\{7\\}/d' src/app.txt"),
        sh("r", "true", redo="b", after=["b"]),
    ],
    ids=["by a rename", "by removing some markers", "by a redo that keeps its edits"],
)
def test_a_conflict_cannot_be_hidden(running, model, folder, hide):
    model.supervisor = steps(delegate(edit("a", 5), edit("b", 5)), delegate(hide), finish())
    assert "Conflict in src/" in running.run(workspace=folder).error


def test_gits_own_markers_in_a_file_are_no_conflict(running, model, folder):
    text = r"<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n"
    after_rounds(running, model, folder, [sh("a", f"printf '{text}' > how.conflict")])
    assert (folder / "how.conflict").read_text().startswith("<<<<<<< HEAD")


def test_a_redo_is_merged_after_all_that_it_started_from(running, model, folder):
    first = [edit("a", 5), sh("t", "touch tested", after=["a"]), edit("b", 5)]
    after_rounds(running, model, folder, first, [sh("r", "sed -i s/by/BY/ src/*", redo="a")])
    assert (folder / "src/app.txt").read_text() == TEXT.replace("line 5", "BY b")
    assert (folder / "tested").exists()


@pytest.mark.parametrize("after", [["a"], []], ids=["as a dependent", "in a later round"])
def test_what_was_built_on_a_redone_subtask_is_merged_onto_the_redo(running, model, folder, after):
    made, added = sh("a", "seq 9 > new"), sh("t", "echo 10 >> new", after=after)
    redo = [sh("n", "cat new", after=["t", "a"]), sh("r", "seq 0 9 > new", redo="a")]
    job = after_rounds(
        running, model, folder, *([[made, added]] if after else [[made], [added]]), redo
    )
    wanted = "".join(f"{n}\n" for n in range(11))
    assert job.subtasks[2].output == (folder / "new").read_text() == wanted


def test_a_subtask_sees_a_conflict_as_the_merge_does_and_so_can_mend_it(running, model, folder):
    mend = sh("n", "sed -i '/^[<=>]\\{7\\}/d' src/app.txt", after=["p", "q"])
    plan = [sh("x", "true", after=["q"]), edit("p", 5), edit("q", 5), mend]
    after_rounds(running, model, folder, plan)
    assert (folder / "src/app.txt").read_text() == TEXT.replace("line 5", "by p\nby q")


def test_a_redo_that_fails_leaves_the_edits_of_its_original(running, model, folder):
    after_rounds(running, model, folder, [edit("a", 5)], [sh("r", "exit 1", redo="a")])
    assert "by a" in (folder / "src/app.txt").read_text()


def test_a_saved_plan_keeps_the_order_of_rounds_and_has_no_cycle(running, model, folder):
    first = [sh("a", "echo 1 > new"), sh("t", "true", after=["a"])]
    redo = [sh("r", "echo 2 > new", redo="a", after=["t"])]
    job = after_rounds(running, model, folder, first, redo, [sh("z", "cat new")])
    plan = running.client.plan(job.id)
    assert [each.get("after") for each in plan["subtasks"]] == [None, ["a"], ["a"]]
    model.supervisor = lambda asked: finish()
    assert running.run(plan=plan, workspace=folder / "src").subtasks[2].output == "2\n"

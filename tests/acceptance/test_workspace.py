"""A job's files: private copies, merges, conflicts, and the way back to the user's folder."""

import json
import os
import subprocess

import pytest

import chordal
from harness.model import delegate, finish, steps, subtask

TEAM = """
name: files
supervisor: {merge: collect}
workers:
  shell: {function: "tools.py:shell", tries: 1}
  cached: {function: "tools.py:shell", cache: true}
  inner: {team: inner.yaml}
"""
INNER = """
name: inner
supervisor: {plan: "tools.py:plan", merge: collect}
workers: {shell: {function: "tools.py:shell"}}
"""
CODE = """
import subprocess

def shell(assignment):
    mark("shell")
    command = ["sh", "-c", assignment.input]
    return subprocess.check_output(command, cwd=assignment.workspace, text=True)

def plan(job):
    return [{"input": job.input}]
"""
TEXT = "".join(f"line {n}\n" for n in range(1, 21))
FILES = {"inner.yaml": INNER}
SLOTS = [2, 2]


@pytest.fixture
def folder(tmp_path):
    made = tmp_path / "my prøject"
    (made / "src").mkdir(parents=True)
    (made / "src/app.txt").write_text(TEXT)
    (made / "other.txt").write_text("other\n")
    (made / "logo.bin").write_bytes(b"\0\1\2")
    return made


def sh(id, command, **more):
    return subtask(id, "shell", input=command, **more)


def edit(id, line, **more):
    return sh(id, f"sed -i.bak 's/^line {line}$/by {id}/' src/app.txt; rm src/*.bak", **more)


def contents(folder):
    files = (each for each in folder.rglob("*") if not each.is_dir())
    return {str(each.relative_to(folder)): each.read_bytes() for each in files}


def test_a_snapshot_leaves_out_ignored_files_secrets_and_links_that_lead_outside(running, folder):
    (folder.parent / "outside").write_text("private")
    (folder / ".gitignore").write_text("*.log\n")
    for name in ("debug.log", ".env", "src/.env.local", ".env.example"):
        (folder / name).write_text(f"content of {name}")
    (folder / "out").symlink_to("../outside")
    (folder / "in").symlink_to("other.txt")
    job = running.run(plan=[sh("a", "find . ! -type d | sort; cat in")], workspace=folder)

    names = [".env.example", ".gitignore", "in", "logo.bin", "other.txt", "src/app.txt"]
    assert job.answer[0].split() == [f"./{name}" for name in names] + ["other"]
    assert b"content of src/.env.local" not in running.redis.everything()


def test_a_subtask_sees_the_changes_of_what_it_depends_on_and_no_others(running, folder):
    plan = [sh("c", "cat made; ls", after=["b"]), sh("a", "echo A > made"), sh("x", "touch stray")]
    plan += [sh("b", "echo B >> made", after=["a"])]
    job = running.run(plan=plan, workspace=folder)
    assert job.answer[0].split() == ["A", "B", "logo.bin", "made", "other.txt", "src"]
    assert not (folder / "made").exists()
    running.client.apply(job.id)
    assert (folder / "made").read_text() == "A\nB\n"


def test_edits_renames_deletions_modes_and_bytes_survive_a_merge(running, folder):
    (folder / ".gitattributes").write_text("* text=auto eol=lf ident\n")
    plan = [edit("a", 2), sh("m", "mv src/app.txt src/main.txt"), edit("b", 18)]
    plan += [sh("d", "rm other.txt; chmod +x logo.bin; ln -s logo.bin link")]
    plan += [sh("e", r"printf '\000\377' > logo.bin; printf '$Id$\r\n' > 'naïve dos.txt'")]
    job = running.run(plan=plan, workspace=folder)
    assert job.error is None
    twin = folder.with_name("twin")
    subprocess.run(["cp", "-r", folder, twin], check=True)
    (twin / ".gitattributes").unlink()
    running.cli("diff", job.id)
    patch = running.processes[-1].stdout_path
    subprocess.run(["git", "apply", "--whitespace=nowarn", patch], cwd=twin, check=True)

    assert running.cli("apply", job.id).status == 0
    (folder / ".gitattributes").unlink()
    merged = TEXT.replace("line 2\n", "by a\n").replace("line 18", "by b").encode()
    wanted = {"src/main.txt": merged, "naïve dos.txt": b"$Id$\r\n", "logo.bin": b"\0\xff"}
    assert contents(folder) == contents(twin) == wanted | {"link": b"\0\xff"}
    assert os.access(folder / "logo.bin", os.X_OK)
    assert running.client.apply(job.id).files == []


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        ("echo one > other.txt", "echo two > other.txt", "other.txt"),
        ("echo one > new", "echo two > new", "new"),
        (r"printf '\0one' > logo.bin", r"printf '\0two' > logo.bin", "logo.bin"),
        ("echo one two > other.txt", "rm other.txt", "other.txt"),
        ("echo one > x", "mkdir x; echo two > x/y", "x"),
    ],
)
def test_with_no_model_a_conflict_fails_the_job_and_keeps_both_sides(
    running, folder, tmp_path, first, second, kept
):
    job = running.run(plan=[sh("a", first), sh("b", second)], workspace=folder)
    assert job.state == "failed"
    assert f'Conflict in {kept}, between "a" and "b"' in job.error
    with pytest.raises(chordal.StateError, match="Conflict"):
        running.client.apply(job.id, partial=True)

    running.client.export(job.id, tmp_path / "out")
    files = b"".join(contents(tmp_path / "out/files").values())
    assert (b"one" in files, b"two" in files) == (True, True)


@pytest.mark.parametrize(
    "mend",
    [
        sh("r", "sed -i 's/^by a$/by a\\nby b/' src/app.txt", redo="b"),
        sh("r", "sed -i '/^[<=>]\\{7\\}/d' src/app.txt"),
    ],
    ids=["by a redo", "by removing the markers"],
)
def test_a_conflict_goes_to_the_supervisor_which_cannot_finish_until_it_is_mended(
    cluster, model, folder, mend
):
    model.supervisor = steps(
        delegate(edit("a", 5), edit("b", 5)), finish(), delegate(mend), finish()
    )
    cluster.team("{name: t, workers: {shell: {function: 'tools.py:shell'}}}", CODE).start()
    job = cluster.run(workspace=folder)

    assert "<<<<<<< a\nby a\n=======\nby b\n>>>>>>> b" in model.asked[1].last
    assert "cannot finish" in model.asked[2].last
    assert "Conflict" not in model.asked[3].last
    cluster.client.apply(job.id)
    assert (folder / "src/app.txt").read_text() == TEXT.replace("line 5", "by a\nby b")


@pytest.mark.parametrize(("after", "names"), [([], ["good"]), (["a"], ["bad", "good"])])
def test_a_redo_drops_the_edits_that_it_replaces_unless_it_comes_after_them(
    cluster, model, folder, after, names
):
    redo = sh("r", "touch good", redo="a", after=after)
    model.supervisor = steps(delegate(sh("a", "touch bad")), delegate(redo), finish())
    cluster.team("{name: t, workers: {shell: {function: 'tools.py:shell'}}}", CODE).start()
    assert [
        each.path for each in cluster.client.diff(cluster.run(workspace=folder).id).files
    ] == names


def test_apply_merges_with_the_users_newer_edits_or_else_writes_nothing(running, folder):
    job = running.run(plan=[edit("a", 2), sh("b", "echo new > new")], workspace=folder)
    (folder / "src/app.txt").write_text(TEXT.replace("line 2\n", "mine\n"))
    before = contents(folder)
    refused = running.cli("apply", job.id)
    assert (refused.status, "src/app.txt" in refused.stderr, contents(folder)) == (2, True, before)

    (folder / "src/app.txt").write_text(TEXT.replace("line 15", "mine"))
    running.client.apply(job.id)
    assert {"by a", "mine"} <= set((folder / "src/app.txt").read_text().splitlines())


def test_apply_writes_through_no_link_and_a_subtask_plants_nothing(running, folder, tmp_path):
    plant = (
        "mkdir -p .git/hooks docs __pycache__; touch .git/hooks/x docs/a __pycache__/b; ln -s / up"
    )
    job = running.run(plan=[sh("a", plant)], workspace=folder)
    assert job.subtasks[0].changed == ["docs/a"]
    (tmp_path / "elsewhere").mkdir()
    (folder / "docs").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(chordal.StateError, match="docs/a"):
        running.client.apply(job.id)
    assert not any((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize("applied_between", [False, True])
def test_a_job_that_follows_starts_from_the_merged_files(running, folder, applied_between):
    first = running.run(plan=[edit("a", 2), edit("b", 9)], workspace=folder)
    if applied_between:
        running.client.apply(first.id)
    second = running.submit(plan=[sh("c", "sed -i 's/by a/by c/' src/app.txt")], follow=first.id)
    running.client.delete(first.id)
    running.client.apply(running.wait(second).id)
    wanted = TEXT.replace("line 2\n", "by c\n").replace("line 9", "by b")
    assert (folder / "src/app.txt").read_text() == wanted


def test_a_sub_team_gets_its_subtasks_files_and_hands_back_its_changes(running, folder):
    plan = [sh("a", "echo A > made"), subtask("t", "inner", input="echo T >> made", after=["a"])]
    job = running.run(plan=[*plan, sh("z", "cat made", after=["t"])], workspace=folder)
    assert job.answer[2] == "A\nT\n"


def test_only_a_subtasks_files_are_copied_and_count_for_the_cache(running, folder):
    def run():
        plan = [subtask("a", "cached", input="find . -type f; echo made > out", files=["src"])]
        job = running.run(plan=plan, workspace=folder)
        assert job.answer == ["./src/app.txt\n"]
        assert [(f.path, f.change) for f in running.client.diff(job.id).files] == [("out", "added")]
        return job.subtasks[0].cached

    assert not run()
    (folder / "other.txt").write_text("changed")
    assert run()
    (folder / "src/app.txt").write_text("changed")
    assert not run()


def test_content_is_stored_once_and_freed_with_the_last_job_that_uses_it(running, folder):
    def blobs():
        return {key for key in running.redis.keys() if ":blob:" in key}

    (folder / "own").write_text("only in this test")
    before = blobs()
    first = running.run(plan=[sh("a", "cp own twin; echo fresh > own")], workspace=folder)
    added = blobs() - before
    second = running.run(plan=[sh("a", "cp own twin; echo fresh > own")], workspace=folder)
    assert blobs() - before == added != set()

    running.client.delete(first.id)
    assert "+fresh" in running.client.diff(second.id).patch
    running.client.delete(second.id)
    assert blobs() == before


def test_export_hands_over_what_is_done_and_what_is_open(running, folder, tmp_path):
    job = running.run(plan=[sh("../a", "echo hi | tee made"), sh("b", "exit 3")], workspace=folder)
    assert running.cli("apply", job.id).status == 2
    assert running.cli("export", job.id, tmp_path / "out").status == 0

    written = contents(tmp_path / "out")
    opened, done = written["README.md"].decode().split("## Done")
    assert ("- b (shell), failed" in opened, "- ../a (shell), done" in done) == (True, True)
    assert (written["files/made"], written["results/1-_a.md"]) == (b"hi\n", b"hi\n\n")
    assert json.loads(written["job.json"])["id"] == job.id
    assert running.cli("export", job.id, tmp_path / "out").status == 2

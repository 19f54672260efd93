"""A job's files: private copies, merges, conflicts, and the way back to the user's folder."""

import json
import os
import subprocess

import pytest

import chordal
from harness.model import subtask
from harness.teams import shell as shell_team
from harness.teams.shell import TEXT, contents, edit, sh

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
FILES = {"inner.yaml": INNER}
CODE = shell_team.CODE
SLOTS = [2, 2]


@pytest.fixture
def folder(tmp_path):
    return shell_team.project(tmp_path)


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
    plan += [sh("n", "mv src/main.txt src/last.txt", after=["m"]), edit("c", 10)]
    plan += [sh("d", "rm other.txt; chmod +x logo.bin; ln -s logo.bin link")]
    plan += [sh("e", r"printf '\000\377' > logo.bin; printf '$Id$\r\n' > 'naïve dos.txt'")]
    job = running.run(plan=[*plan, sh("f", r"printf 'caf\351\n' > latin")], workspace=folder)
    assert job.error is None
    twin = folder.with_name("twin")
    subprocess.run(["cp", "-r", folder, twin], check=True)
    (twin / ".gitattributes").unlink()
    running.cli("diff", job.id)
    patch = running.processes[-1].stdout_path
    subprocess.run(["git", "apply", "--whitespace=nowarn", patch], cwd=twin, check=True)

    assert running.cli("apply", job.id).status == 0
    (folder / ".gitattributes").unlink()
    merged = TEXT.replace("line 2\n", "by a\n").replace("line 18", "by b")
    wanted = {"src/last.txt": merged.replace("line 10", "by c").encode(), "latin": b"caf\xe9\n"}
    wanted |= {"naïve dos.txt": b"$Id$\r\n", "logo.bin": b"\0\xff"}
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
        ("mv other.txt x; echo one > y", "mv other.txt z; echo two > w", "z"),
        ("mv other.txt x; echo one > y", "rm other.txt; echo two > w", "x"),
    ],
)
def test_with_no_model_a_conflict_fails_the_job_and_keeps_both_sides(
    running, server, folder, tmp_path, first, second, kept
):
    job = running.run(plan=[sh("a", first), sh("b", second)], workspace=folder)
    assert job.state == "failed"
    assert f'Conflict in {kept}, between "a" and "b"' in job.error
    with pytest.raises(chordal.StateError, match="Conflict"):
        running.client.apply(job.id, partial=True)

    running.client.export(job.id, tmp_path / "out")
    files = b"".join(contents(tmp_path / "out/files").values())
    assert (b"one" in files, b"two" in files) == (True, True)
    http = server.http()
    for name, content in contents(tmp_path / "out/files").items():
        assert http.get(f"/v1/jobs/{job.id}/files/{name}").content == content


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


@pytest.mark.parametrize("by_git", [False, True])
def test_a_job_that_follows_may_undo_an_applied_edit_in_a_file_that_the_user_has_edited(
    running, folder, by_git
):
    file = folder / "src/app.txt"
    first = running.run(plan=[edit("a", 2)], workspace=folder)
    if by_git:
        patch = running.client.diff(first.id).patch
        subprocess.run(["git", "apply"], input=patch, text=True, cwd=folder, check=True)
    else:
        running.client.apply(first.id)
    file.write_text(file.read_text().replace("line 15", "mine"))
    second = running.run(plan=[sh("u", "sed -i 's/by a/line 2/' src/app.txt")], follow=first.id)
    running.client.apply(second.id)
    assert file.read_text() == TEXT.replace("line 15", "mine")


@pytest.mark.parametrize("same_folder", [False, True])
def test_what_the_user_took_back_after_an_apply_does_not_return_with_the_next_job(
    running, folder, same_folder
):
    first = running.run(plan=[edit("a", 2), sh("b", "touch unwanted")], workspace=folder)
    running.client.apply(first.id)
    (folder / "unwanted").unlink()
    (folder / "src/app.txt").write_text(TEXT)
    again = folder if same_folder else None
    running.client.apply(running.run(plan=[edit("c", 9)], follow=first.id, workspace=again).id)
    assert (folder / "src/app.txt").read_text() == TEXT.replace("line 9", "by c")
    assert not (folder / "unwanted").exists()


def test_a_job_that_follows_in_the_same_folder_has_both_its_edits_and_the_unapplied_ones(
    running, folder
):
    first = running.run(plan=[edit("a", 2)], workspace=folder)
    (folder / "src/app.txt").write_text(TEXT.replace("line 15", "mine"))
    second = running.run(plan=[sh("b", "grep -v line src/*")], follow=first.id, workspace=folder)
    assert second.answer == ["by a\nmine\n"]
    running.client.apply(second.id)
    assert {"by a", "mine"} <= set((folder / "src/app.txt").read_text().splitlines())

    (folder / "src/app.txt").write_text(TEXT.replace("line 2\n", "mine\n"))
    with pytest.raises(chordal.StateError, match=r"cannot be followed.*src/app\.txt"):
        running.submit(plan=[sh("c", "true")], follow=first.id, workspace=folder)


@pytest.mark.parametrize("second", ["echo two > other.txt", "rm other.txt"])
def test_a_conflict_stands_in_the_job_that_follows_until_it_is_mended(running, folder, second):
    first = running.run(plan=[sh("a", "echo one > other.txt"), sh("b", second)], workspace=folder)
    idle = running.run(plan=[sh("c", "true")], follow=first.id)
    assert "Conflict in other.txt" in idle.error
    assert (
        running.run(plan=[sh("d", "rm other*; echo 3 > other.txt")], follow=idle.id).error is None
    )


def test_a_file_moved_to_an_ignored_place_is_kept_and_ignore_rules_hold_for_narrowed_files(
    running, folder
):
    (folder / ".gitignore").write_text("old/\n*.log\n")
    (folder / "latest").symlink_to("src/app.txt")
    plan = [sh("a", "mkdir old; mv other.txt old; echo x > old/junk")]
    plan += [sh("b", "head -1 latest; touch run.log made", files=["latest"])]
    job = running.run(plan=plan, workspace=folder)
    assert [each.changed for each in job.subtasks] == [["old/other.txt", "other.txt"], ["made"]]
    assert job.answer[1] == "line 1\n"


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

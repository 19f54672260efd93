"""What a job leaves on the disks of the processes that worked on it, and what it drops."""

import subprocess

import pytest

from harness.model import finish, subtask
from harness.waiting import until

TEAM = """
name: t
workers:
  reads: {function: "tools.py:reads"}
  writes: {function: "tools.py:writes", cache: true}
  command: {command: [python3, writes.py]}
  inner: {team: inner}
"""
CODE = """
def reads(assignment):
    mark("reads")
    (Path(assignment.workspace) / "locked").chmod(0o555)
    if assignment.input:
        hold("go")

def writes(assignment):
    (out := Path(assignment.workspace) / "out").mkdir()
    (out / "report.csv").write_text("a,b")

def plan(job):
    return [{}]

def merge(outputs, job):
    (out := Path(job.workspace) / "out").mkdir()
    for number in range(101):
        (out / f"{number:03}.csv").touch()
"""
FILES = {
    "writes.py": """
        import json, os, sys
        os.symlink("/etc/hosts", json.load(sys.stdin)["workspace"] + "/hosts")
    """,
    "inner/team.yaml": """
        name: inner
        supervisor: {plan: "../tools.py:plan", merge: "../tools.py:merge"}
        workers: {writes: {function: "../tools.py:writes"}}
    """,
}


@pytest.fixture
def model(model):
    model.supervisor = lambda asked: finish()
    return model


def project(folder, text):
    (folder / "locked").mkdir(parents=True)
    (folder / "locked/own.txt").write_text(text)
    (folder / "shared.txt").write_text("every-job-has-this")
    (folder / ".gitignore").write_text("out/\n")
    return folder


def holding(text, *folders):
    return subprocess.run(["grep", "-rlsF", text, *folders], capture_output=True).stdout.split()


def test_a_deleted_jobs_files_leave_a_process_that_is_never_idle(running, tmp_path):
    scratch = running.root / "tmp"
    busy = running.submit(
        plan=[subtask("a", "reads", input=1)], workspace=project(tmp_path / "busy", "still-used")
    )
    until(lambda: running.marks("reads"))
    job = running.run(plan=[subtask("a", "reads")], workspace=project(tmp_path / "p", "secret-1"))
    assert holding("secret-1", scratch)
    running.client.delete(job.id)
    until(lambda: not holding("secret-1", scratch))
    assert holding("every-job-has-this", *scratch.glob("*/blobs"))
    running.release("go")
    assert running.wait(busy).state == "done"


def test_a_process_removes_the_folder_of_one_that_died_with_its_heartbeat(cluster, tmp_path):
    cluster.team(TEAM.replace("inner:", "#"), CODE)
    supervisor, worker = cluster.start()
    cluster.run(plan=[subtask("a", "reads")], workspace=project(tmp_path / "p", "secret-2"))
    worker.kill(with_children=True)
    before = set(cluster.root.glob("tmp/chordal-*"))
    cluster.worker()
    assert len(before & set(cluster.root.glob("tmp/chordal-*"))) == 1 < len(before)
    assert supervisor.alive


def test_erase_leaves_nothing_in_the_local_clusters_append_only_file(cluster, tmp_path):
    cluster.team(TEAM.replace("inner:", "#"), CODE).environment["CHORDAL_REDIS_URL"] = None
    for scope in ("zelda", "yorick"):
        assert cluster.cli("submit", f"A letter from {scope}.", "--scope", scope).status == 0
    assert holding("from zelda", cluster.root / "home")
    assert cluster.cli("erase", "--scope", "zelda", "--yes").status == 0
    assert not holding("zelda", cluster.root / "home")
    assert [each["scope"] for each in cluster.cli("jobs", "--json").json] == ["yorick"]


def test_text_that_is_dropped_from_the_index_leaves_every_machines_copy(running, tmp_path):
    for name in ("kept", "gone"):
        (tmp_path / f"{name}.txt").write_text(f"Word{name}.")
    homes = running.root / "home", running.root / "other"
    running.cli("index", tmp_path, CHORDAL_HOME=homes[1])
    assert running.cli("search", "wordgone", "--json").json
    assert all(holding("ordgone", home) for home in homes)
    (tmp_path / "gone.txt").unlink()
    running.cli("index", tmp_path, CHORDAL_HOME=homes[1])
    until(lambda: not holding("ordgone", *homes))
    assert running.cli("search", "wordkept", "--json").json


@pytest.mark.parametrize(
    ("worker", "path"),
    [("writes", "out/report.csv"), ("command", "hosts"), ("inner", "out/report.csv")],
)
def test_a_file_that_is_not_kept_is_named_to_the_person_and_the_supervisor(
    running, model, tmp_path, worker, path
):
    folder = project(tmp_path / "p", worker)
    for _ in range(2):  # The second may come from the cache.
        job = running.run(plan=[subtask("a", worker)], workspace=folder)
        assert job.subtasks[0].dropped == [path]
        assert f"dropped: {path}" in model.asked[-1].text
    assert f"dropped: {path}" in running.cli("status", job.id).stdout
    assert f"dropped: {path}" in running.cli("wait", job.id).stderr
    if child := job.subtasks[0].job:
        said = running.client.status(child).warnings[0]
        assert "`merge` function wrote files that were dropped: out/000.csv" in said

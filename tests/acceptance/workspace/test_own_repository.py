"""`run --workspace . --check COMMAND` in a project with no team file, on the local cluster."""

import subprocess
import sys

import pytest

from harness.model import call, delegate, finish, steps, subtask

pytestmark = pytest.mark.usefixtures("sandbox")
TESTER = "import sys; sys.path.insert(0, '.'); import app; assert app.VALUE == 2, 'too low'"


@pytest.fixture
def project(cluster):
    folder = cluster.folder
    cluster.write(".gitignore", ".venv\nnode_modules\n")
    cluster.write("app.py", "VALUE = 1\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    [packages] = folder.glob(".venv/lib/*/site-packages")
    (packages / "tester.py").write_text(TESTER)
    (cluster.root / "private").mkdir()
    (cluster.root / "private/key").write_text("SECRET")
    (folder / "node_modules").symlink_to(cluster.root / "private")

    def run(check, **variables):
        local = {"CHORDAL_TEAM": None, "CHORDAL_REDIS_URL": None} | variables
        return cluster.cli("run", "Fix the tests", "--workspace", ".", "--check", check, **local)

    return run


def remote(cluster):
    return {"CHORDAL_REDIS_URL": cluster.redis.url}


def test_the_projects_own_venv_and_git_work_and_the_check_decides(cluster, model, project):
    commands = [
        "echo 'VALUE = 2' > app.py; python -m tester && git status --short && git diff",
        "touch .venv/x; cat node_modules/key; git stash -q",
        "git stash pop -q",
    ]
    model.worker = steps(*(call("Bash", command=each) for each in commands), "Fixed.")
    model.supervisor = steps(delegate(subtask("fix", "coder")), finish("Fixed."))
    ran = project("python -m tester")
    status, refused, _ = model.by_workers[-1].results
    assert status.startswith(" M app.py\n") and "-VALUE = 1\n+VALUE = 2" in status
    assert "Read-only" in refused and "SECRET" not in refused
    assert "too low" in model.by_supervisor[0].prompt
    assert (ran.status, ran.stdout, (cluster.folder / ".venv/x").exists()) == (0, "Fixed.\n", False)
    assert "Lent to the sandbox, read-only: .venv." in ran.stderr
    assert "The check `python -m tester` passed.\nIt changed files: app.py" in ran.stderr
    assert "chordal apply" in ran.stderr


def test_a_job_cannot_finish_while_its_check_fails(cluster, model, project):
    model.supervisor = steps(delegate(subtask("a", "coder")), finish("Fixed."))
    cluster.use("").start()
    ran = project("python -c 'import app; assert app.VALUE == 2' | tail", **remote(cluster))
    assert (ran.status, "AssertionError" in model.by_supervisor[-1].last) == (1, True)


@pytest.mark.parametrize("check", ["python -m pytset", "pytset -q", "pytset | grep ok", "echo 'a"])
def test_a_check_that_cannot_start_is_named_before_any_model_call(cluster, model, project, check):
    cluster.supervisor(CHORDAL_TEAM=None)
    ran = project(check, **remote(cluster))
    assert (ran.status, "cannot start" in ran.stderr, model.asked) == (1, True, [])


def test_a_remote_worker_is_lent_nothing(cluster, model, project):
    cluster.supervisor(CHORDAL_TEAM=None)
    ran = project("python -m tester", **remote(cluster))
    assert ("No module named tester" in ran.stderr, "Lent" in ran.stderr) == (True, False)


def test_dependencies_that_no_gitignore_names_are_lent_and_not_uploaded(cluster, model, project):
    (cluster.folder / ".gitignore").unlink()
    (cluster.folder / "node_modules").unlink()
    cluster.write("node_modules/left-pad/package.json", "{}")
    edit = "echo 'VALUE = 2' > app.py; ls node_modules; git add -A; git ls-files"
    model.worker = steps(call("Bash", command=edit), "Fixed.")
    model.supervisor = steps(delegate(subtask("fix", "coder")), finish("Fixed."))
    ran = project("python -m tester")
    assert (ran.status, "read-only: .venv, node_modules." in ran.stderr) == (0, True)
    asked = model.by_workers[-1]
    assert ("Files: app.py." in asked.prompt, asked.last) == (True, "left-pad\napp.py")


def test_a_worker_is_shown_a_large_workspace_as_an_outline(cluster, model, project):
    for number in range(400):
        cluster.write(f"{'docs' if number < 390 else 'src/billing'}/{number}.py", "")
    model.supervisor = steps(delegate(subtask("fix", "coder", "Mend billing.")), finish("Fixed."))
    project("true")
    prompt = model.by_workers[0].prompt
    assert "docs/ (390 files)" in prompt and "src/billing/399.py" in prompt
    assert prompt.count("\n") < 60


def test_a_function_still_gets_a_node_modules_that_is_not_ignored(cluster):
    code = "import os\ndef look(assignment): return sorted(os.listdir(assignment.workspace))"
    cluster.team(
        "{name: t, supervisor: {merge: collect}, workers: {w: {function: 'tools.py:look'}}}", code
    )
    cluster.write("web/node_modules/left-pad/index.js", "")
    plan = cluster.write("plan.json", '[{"id": "a", "worker": "w"}]')
    ran = cluster.cli("run", "--plan", plan, "--workspace", "web", "--json", CHORDAL_REDIS_URL=None)
    assert (ran.json["answer"], ran.json["lent"]) == ([["node_modules"]], [])

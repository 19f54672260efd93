"""A real project in the sandbox: lent folders, installed dependencies, and no sandbox at all."""

import subprocess
import sys

import pytest

from harness.model import call, delegate, finish, steps, subtask

pytestmark = pytest.mark.usefixtures("sandbox")


@pytest.mark.parametrize("enabled", [True, False])
def test_it_is_the_subtasks_copy_of_an_editable_project_that_is_tested(cluster, model, enabled):
    project = cluster.folder
    cluster.write("pyproject.toml", '[project]\nname = "Shop.Core"\nversion = "1"')
    cluster.write("src/shop/__init__.py", "PRICE = 1")
    cluster.write(".gitignore", ".venv")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    [packages] = project.glob(".venv/lib/*/site-packages")
    (packages / "shop.pth").write_text(str(project / "src"))
    source = f'{{"url": "file://{project}", "dir_info": {{"editable": true}}}}'
    cluster.write(f"{packages}/shop_core-1.dist-info/direct_url.json", source)
    cluster.team(
        """
        name: t
        supervisor: {check: [.venv/bin/python, -c, "import shop; assert shop.PRICE == 2, 'cheap'"]}
        workers: {coder: {tools: [Write]}}
        sandbox: {read: [.venv], enabled: ENABLED}
    """.replace("ENABLED", str(enabled))
    ).start()
    # Submitted from another folder, as from another machine.
    elsewhere = project.with_name("elsewhere")
    subprocess.run(["cp", "-r", project, elsewhere], check=True)

    model.worker = steps(
        call("Write", file_path="src/shop/__init__.py", content="PRICE = 2"), "Ok."
    )
    model.supervisor = steps(
        lambda asked: finish(), delegate(subtask("b", "coder")), finish("Passed.")
    )
    script = model.worker
    model.worker = lambda asked: script(asked) if "Do b" in asked.prompt else "Did nothing."
    job = cluster.run(plan=[subtask("a", "coder")], workspace=elsewhere)
    assert "AssertionError: cheap" in model.by_supervisor[1].last
    assert job.answer == "Passed."
    assert (project / "src/shop/__init__.py").read_text() == "PRICE = 1"


@pytest.mark.parametrize("enabled", [True, False])
def test_setup_runs_once_on_a_machine_and_what_it_installs_is_lent(cluster, model, enabled):
    (folder := cluster.root / "project").mkdir()
    install = "mkdir node_modules; date +%s%N > node_modules/stamp; echo 1 > installed"
    (folder / "install.sh").write_text(install)
    cluster.team(f"""
        name: t
        supervisor: {{merge: collect}}
        workers: {{coder: {{tools: [Bash]}}}}
        sandbox: {{setup: [sh, ./install.sh], enabled: {enabled}}}
    """).start()
    cluster.worker()
    command = "mkdir -p node_modules/.vite/x && cat node_modules/stamp; echo exit 1 > install.sh"
    model.worker = steps(call("Bash", command=command), lambda asked: asked.last)
    plan = [subtask(name, "coder") for name in "abcd"]
    jobs = [cluster.run(plan=plan, workspace=folder) for _ in range(2)]
    jobs.append(cluster.run(plan=plan, follow=jobs[0].id))
    [stamp] = {each for job in jobs for each in job.answer}
    assert (stamp.isdigit(), jobs[0].subtasks[0].changed) == (True, ["install.sh"])

    assert stamp not in cluster.run(plan=plan, workspace=folder, scope="another").answer
    (folder / "install.sh").write_text(f"{install}; true")
    assert stamp not in cluster.run(plan=plan, workspace=folder).answer


def test_with_no_sandbox_bash_and_check_refuse_and_say_how_to_get_one(cluster, model, tmp_path):
    cluster.team(f"""
        name: t
        supervisor: {{merge: collect}}
        workers: {{coder: {{tools: [Bash], check: [/bin/sh, -c, ": > {tmp_path}/ran"]}}}}
    """)
    cluster.supervisor()
    cluster.worker(PATH="/nowhere")
    model.worker = steps(call("Bash", command=f": > {tmp_path}/ran"), "Done.")
    job = cluster.run(plan=[subtask("a", "coder")])
    assert "apt install bubblewrap" in model.asked[1].last
    assert "sandbox: {enabled: false}" in job.error
    assert not (tmp_path / "ran").exists()

"""Chordal as a user installs it: from a wheel, away from the checkout, on the local cluster."""

import json
import re
import subprocess
import sys

import httpx2
import psutil
import pytest

from harness.model import call, delegate, finish, steps, subtask
from harness.paths import ROOT


def run(*words, **how):
    ran = subprocess.run(words, text=True, capture_output=True, **how)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder, root = tmp_path_factory.mktemp("wheel"), ROOT
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=root)
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    [packages], [wheel] = folder.glob("venv/lib/*/site-packages"), folder.glob("*.whl")
    run(sys.executable, "-m", "zipfile", "-e", wheel, packages)
    run(sys.executable, "-m", "compileall", "-q", packages)  # As pip does.
    # The dependencies are borrowed. The checkout is not: a plain path's .pth files are not read.
    (packages / "borrowed.pth").write_text(psutil.__path__[0].rpartition("/")[0])
    return folder / "venv"


@pytest.fixture
def python(installed, cluster):
    del cluster.environment["CHORDAL_REDIS_URL"]
    how = {"cwd": cluster.folder, "env": cluster.environment}
    return lambda *words: run(installed / "bin/python", *words, **how)


def test_the_main_job_runs_in_a_folder_with_its_own_schemas_module(installed, cluster, python):
    for name in ("schemas", "supervisor", "cluster"):
        cluster.write(f"{name}.py", "raise RuntimeError('not ours')")
    assert str(installed) in python("-c", "import chordal; print(chordal.__file__)")
    python("-m", "chordal", "init", "arithmetic")
    assert python("-m", "chordal", "run", "--input", "pairs.json") == "27\n"


def test_an_examples_own_tests_pass_with_no_key(cluster, python):
    del cluster.environment["OPENAI_API_KEY"]
    python("-m", "chordal", "init", "invoices")
    assert " passed" in python("-m", "pytest", "--basetemp", cluster.root / "inner")


def test_a_repository_is_fixed_with_no_team_file(sandbox, cluster, model, python):
    cluster.write("app.py", "assert False")
    model.supervisor = steps(delegate(subtask("a", "coder")), finish())
    model.worker = steps(call("Write", file_path="app.py", content="pass"), "Fixed.")
    words = ["run", "Fix it", "--workspace", ".", "--check", "python app.py", "--json"]
    job = json.loads(python("-m", "chordal", *words))["id"]
    assert (cluster.folder / "app.py").read_text() == "assert False"
    python("-m", "chordal", "apply", job)
    assert (cluster.folder / "app.py").read_text() == "pass"


def test_the_link_that_up_prints_opens_the_console_once(python):
    python("-m", "chordal", "init", "arithmetic")
    up = json.loads(python("-m", "chordal", "up", "--json"))
    try:
        job = python("-m", "chordal", "submit", "--input", "pairs.json").strip()
        with httpx2.Client(base_url=up["console"], follow_redirects=True, trust_env=False) as http:
            page = http.get(up["sign_in"]).text
            assert job in page
            files = re.findall(r'"(/static/.*?)"', page)
            assert {http.get(each).status_code for each in files} == {200}
            assert http.get(f"/jobs/{job}").status_code == 200
            assert http.get(up["sign_in"]).status_code == 401
    finally:
        python("-m", "chordal", "down")

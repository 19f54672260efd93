"""Input past a limit is refused before it is built: in one line, and within 1.5 GB of memory."""

import resource
import subprocess
import sys

import pytest

from harness.model import delegate, finish, steps, subtask

TEAM = """
name: small
workers:
  echo: {function: "tools.py:echo"}
"""
CODE = """
def echo(assignment):
    return 1

def endless(job):
    while True:
        yield {"worker": "echo", "input": "x" * 100_000}
"""


def aliases():
    return f"a: &a \U0001f600{'x' * 1_000_000}\nb: [{', '.join(['*a'] * 190)}]\n"


CASES = {
    "aliases in an input": ("Go", "--input", ("in.yaml", aliases)),
    "aliases in a plan": ("--plan", ("plan.yaml", aliases)),
    "aliases in a team": ("Go", "--team", ("big.yaml", aliases)),
    "empty objects in an input": ("Go", "--input", ("in.json", lambda: f"[{'{},' * 10**7}{{}}]")),
    "empty objects in a plan": ("--plan", ("plan.json", lambda: f"[{'{},' * 2 * 10**7}{{}}]")),
    "a variable many times": (
        "Go",
        "--team",
        ("big.yaml", lambda: TEAM + "description: " + "${BIG}" * 10**5),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_before_it_is_built(running, case):
    words = [w if isinstance(w, str) else running.write(w[0], w[1]()) for w in CASES[case]]
    ran = subprocess.run(
        [sys.executable, "-m", "chordal", "submit", *words],
        env=running.environment | {"BIG": "x" * 100_000},
        cwd=running.folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1500 * 2**20,) * 2),
    )
    assert (ran.returncode, len(ran.stderr.splitlines())) == (2, 1), ran.stderr[-2000:]
    assert "limit" in ran.stderr


def test_a_models_plan_that_is_too_large_is_sent_back_with_the_reason(running, model):
    large = [subtask(f"s{n}", "echo", input="$input") for n in range(100)]
    model.supervisor = steps(delegate(*large), delegate(large[0]), finish())
    job = running.run(input="x" * 30 * 2**20)
    assert (job.state, len(job.subtasks)) == ("done", 1)
    assert "limit of 64 MB" in model.by_supervisor[1].last


def test_a_plan_function_that_never_ends_fails_at_the_limit(cluster):
    cluster.team(TEAM + 'supervisor: {plan: "tools.py:endless", merge: collect}', CODE).start()
    assert "limit of 64 MB" in cluster.run().error

"""A team.py is a team file that takes objects."""

import json
import runpy
import subprocess
import sys

import pytest

from chordal.testing import call, say
from harness.cluster import PRELUDE
from harness.model import steps, subtask
from harness.paths import ROOT

TEAM = """
import functools, chordal, pydantic_ai

print("Loading, for the time number", mark("ran"))


class Receipt(BaseModel):
    euros: int


class Shout(chordal.Hooks):
    def after_tool(self, call, result):
        return result.upper()


def refund(bank: str, euros: int) -> str:
    return f"{bank} paid {euros}"


def plan(job):
    return [{"id": name, "worker": name, "instruction": name} for name in job.input]


by_bank = functools.partial(refund, bank="b")
inner = chordal.Team(
    name="inner",
    supervisor={"plan": lambda job: [{"id": "x", "worker": "x"}], "merge": lambda job: "Inside."},
    workers={"x": {"function": lambda assignment: 1}},
)
team = chordal.Team(
    name="shop",
    hooks=[Shout()],
    supervisor={"plan": plan, "merge": "collect"},
    workers={
        "one": chordal.Worker(function=lambda assignment: 1, process=True),
        "two": {"function": lambda assignment: 2},
        "tools": {
            "tools": [{"use": by_bank, "approval": lambda euros: euros > 9}],
            "output": Receipt,
        },
        "theirs": {"agent": pydantic_ai.Agent("openai-chat:theirs")},
        "below": {"team": inner},
    },
)
"""


def test_it_takes_objects_wherever_a_file_takes_their_names(cluster, model):
    own = steps(call("refund", euros=40), lambda asked: say({"euros": int(asked.last[-2:])}))
    model.worker = lambda asked: own(asked) if asked.tools else "Hello."
    cluster.write("team.py", PRELUDE + TEAM)
    cluster.start()
    ran = cluster.cli(
        "submit", "--input", "-", "--json", stdin='["one", "two", "tools", "theirs", "below"]'
    )
    cluster.use(None)  # So that the test's own process does not run it.
    [request] = cluster.wait(job := ran.json["id"]).requests
    cluster.client.approve(request.id)
    outputs = [each.output for each in cluster.wait(job).subtasks]
    assert outputs == [1, 2, {"euros": 40}, "Hello.", "Inside."]
    assert model.asked[-1].last == "B PAID 40"


TWO_AGENTS = """
import chordal, pydantic_ai

workers = {name: {"agent": pydantic_ai.Agent(f"openai-chat:{name}")} for name in ("faq", "pays")}
team = chordal.Team(name="shop", supervisor={"merge": "collect"}, workers=workers)
"""


def test_each_worker_keeps_its_own_agent_from_job_to_job(cluster, model):
    cluster.write("team.py", TWO_AGENTS)
    cluster.start()
    for worker in (order := ["faq", "faq", "pays"]):
        plan = json.dumps([subtask("s", worker)])
        job = cluster.cli("submit", "--plan", "-", "--json", stdin=plan).json["id"]
        assert cluster.cli("wait", job).status == 0
    assert [each.model for each in model.asked] == order


@pytest.mark.parametrize("words", [["team"], ["jobs"], ["inbox", "--json"]])
def test_a_command_says_that_it_runs_the_file(cluster, words):
    file = cluster.write("team.py", PRELUDE + TEAM)
    ran = cluster.cli(*words, CHORDAL_TEAM=None)
    assert (ran.status, len(cluster.marks("ran"))) == (0, 1)
    assert (
        ran.stderr.count(f"Running {file} to read the team.") == 1 and "Loading" not in ran.stdout
    )


def test_a_team_py_that_nobody_named_or_that_is_no_team_is_never_run(cluster):
    cluster.write("team.py", f"{PRELUDE}mark('ran')\nteam = ['Ada', 'Bob']\n")
    assert cluster.cli("team", CHORDAL_TEAM=None).status == 0
    cluster.write("team.py", PRELUDE + TEAM)
    below = cluster.write("below/team.yaml", "workers: {w: {}}")
    assert cluster.cli("team", CHORDAL_TEAM=below).status == 0 and not cluster.marks("ran")


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("team = chordal.Team(workers={'w': {'tolls': []}})", 'Did you mean "tools"'),
        ("team = chordal.Team(workers={'w': {'model': 'smal'}})", "team.py, at workers.w.model"),
        ("team = 1 / 0", "ZeroDivisionError: division by zero (team.py:2)"),
        ("team = {}", "should be a chordal.Team, but is a dict"),
        ("crew = chordal.Team()", "It should say: team = chordal.Team(...)"),
    ],
)
def test_a_mistake_is_named_as_in_a_team_file(cluster, source, said):
    ran = cluster.cli("team", CHORDAL_TEAM=cluster.write("team.py", f"import chordal\n{source}\n"))
    assert ran.status == 2 and said in ran.stderr and "Traceback" not in ran.stderr


def test_its_types_are_those_of_the_team_files_own_models():
    writer = runpy.run_path(ROOT / "schemas" / "write_team_fields.py")
    assert writer["FILE"].read_text() == writer["source"](), "Run schemas/write_team_fields.py."


def test_a_type_checker_finds_its_mistakes(tmp_path):
    lines = [
        "from chordal_schemas.team.python_team import Team, Worker",
        "Team(name='a', workers={'w': {'tools': ['Read', len]}, 'v': Worker(function=len)})",
        "Team(workers={'w': {'tries': 'two'}})",
        "Team(workers={'w': Worker(tolls=[])})",
    ]
    (file := tmp_path / "team.py").write_text("\n".join(lines))
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--follow-imports=silent",
        "--cache-dir",
        tmp_path / "c",
        file,
    ]
    found = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    assert {line.split(":")[1] for line in found.splitlines() if ": error:" in line} == {"3", "4"}

"""The `chordal_client` fixture, as a user's tests meet it."""

import os
import subprocess
import sys
from unittest.mock import Mock

import psutil
import pytest

from chordal.testing import ScriptedModel, ScriptError, call, say
from chordal_cluster.team import team_code

TEAM = """
name: shop
memory: true
search: {embeddings: "openai:text-embedding-3-small"}
models:
  real: {name: "anthropic:claude-sonnet-5-5", base_url: "DECOY", fallback: "openai:gpt-6.1-sol"}
supervisor: {model: real}
limits: {usd: 0.01}
workers:
  refunds: {model: real, tools: [{use: "tools.py:refund", approval: true}, tools.py:count, Search]}
  slow: {function: "tools.py:slow"}
  desk: {team: desk}
"""
CODE = """
import os, time
seen = []

def refund(euros: int, note: str = "") -> str:
    raise KeyError("no such till")

def count() -> list:
    seen.append(1)
    return [len(seen), os.environ.get("SHOP"), os.environ.get("ANTHROPIC_API_KEY")]

def slow(assignment):
    time.sleep(600)
"""
FINISH = call("finish", answer="", include=["*"])


def plan(*workers):
    return call(
        "delegate", subtasks=[{"worker": each, "instruction": "Do it."} for each in workers]
    )


@pytest.fixture
def team(tmp_path, model, monkeypatch):
    """Its own model is at a server that must never be called."""
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-0123456789")
    monkeypatch.setenv("CHORDAL_REDIS_URL", f"unix://{tmp_path}/users-own.sock")
    (tmp_path / "desk").mkdir()
    (tmp_path / "desk/team.yaml").write_text("name: desk\nworkers: {clerk: {}}")
    (tmp_path / "tools.py").write_text(CODE)
    (tmp_path / "team.yaml").write_text(TEAM.replace("DECOY", model.url))
    yield tmp_path / "team.yaml"
    assert model.asked == []


@pytest.mark.parametrize("shop", ["one", "two"])
def test_each_test_has_its_own_jobs_modules_and_environment(
    team, chordal_client, monkeypatch, shop
):
    monkeypatch.setenv("SHOP", shop)
    scripts = {
        "supervisor": [plan("refunds"), FINISH],
        "refunds": [call("count"), lambda a: a.last],
    }
    client = chordal_client(team, model=ScriptedModel(scripts))
    assert (client.run("Count").answer, len(client.jobs())) == (f'[1, "{shop}", "scripted"]', 1)


def test_a_fake_runs_after_approval_in_place_of_the_tool(team, chordal_client):
    fake = Mock(return_value={"paid": True})
    scripts = {"supervisor": [plan("refunds"), FINISH]}
    model = ScriptedModel(scripts | {"refunds": [call("refund", euros="400"), say("Refunded.")]})
    client = chordal_client(team, model=model, tools={"refund": fake})
    job = client.run("Refund my lamp")
    assert (job.state, fake.call_count) == ("waiting", 0)
    client.approve(job.requests[0].id)
    assert client.wait(job.id).answer == "Refunded."
    fake.assert_called_once_with(euros=400, note="")
    assert model.sent_to("refunds")[-1].last == '{"paid": true}'


def test_a_sub_teams_roles_have_scripts_and_a_search_calls_no_provider(team, chordal_client):
    scripts = {"supervisor": [plan("desk"), FINISH], "desk.supervisor": [plan("clerk"), FINISH]}
    client = chordal_client(team, model=ScriptedModel(scripts | {"clerk": lambda asked: "Filed."}))
    assert client.run("File it").answer == "Filed."
    client.index(team.with_name("tools.py"))
    assert client.search("till")


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ([call("count")], r"(?s)run out, after 1 step.*Do it.*last told:\n\[1,"),
        ([call("cuont")], r'(?s)calls "cuont".*mean "count".*Do it'),
        (lambda asked: 1 / 0, "division by zero"),
        ([None], "A reply is say"),
    ],
)
def test_a_wrong_script_fails_the_test_without_waiting_for_other_work(
    team, chordal_client, script, said
):
    model = ScriptedModel({"supervisor": [plan("refunds", "slow")], "refunds": script})
    with pytest.raises((ScriptError, ZeroDivisionError, TypeError), match=said):
        chordal_client(team, model=model).run("Count")


def test_an_evals_own_models_are_scripted_too(team, chordal_client):
    team.with_name("cases.yaml").write_text("cases: [{name: a, goal: Count}]")
    model = ScriptedModel({"supervisor": [plan("refunds"), FINISH], "refunds": ["Done."]})
    result = chordal_client(team, model=model).eval(team.with_name("cases.yaml"), models=["real"])
    assert result.variants[0].passed == 1


def test_an_unknown_role_or_fake_or_a_real_model_is_refused(team, chordal_client):
    with pytest.raises(ScriptError, match='mean "refunds"'):
        chordal_client(team, model=ScriptedModel({"refund": []}))
    with pytest.raises(ScriptError, match='mean "refund"'):
        chordal_client(team, tools={"refnud": print})
    with pytest.raises(TypeError, match="never calls a real model"):
        chordal_client(team, model="openai:gpt-6.1-sol")


def test_a_tools_exception_shows_its_traceback(team, chordal_client, capsys):
    scripts = {"supervisor": [plan("refunds"), FINISH], "refunds": [call("refund", euros=1), "No."]}
    client = chordal_client(team, model=ScriptedModel(scripts))
    job = client.run("Refund")
    client.approve(job.requests[0].id)
    client.wait(job.id)
    assert 'raise KeyError("no such till")' in capsys.readouterr().err


def test_the_starters_test_passes_under_xdist_and_leaves_no_process(cluster):
    assert "test_team.py" in cluster.cli("init").stdout
    cluster.write("test_more.py", (cluster.folder / "test_team.py").read_text())
    marked = os.environ | {"MARK": str(cluster.folder)}
    command = [sys.executable, "-m", "pytest", "-n2", "--basetemp", cluster.root / "inner"]
    ran = subprocess.run(command, cwd=cluster.folder, env=marked, capture_output=True, text=True)
    assert "2 passed" in ran.stdout, ran.stdout
    others = psutil.process_iter(["environ"])
    assert not [p for p in others if (p.info["environ"] or {}).get("MARK") == marked["MARK"]]


def test_the_plugin_imports_nothing_until_it_is_used():
    code = "import sys, chordal.pytest_plugin; print([m for m in sys.modules if 'chordal' in m])"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.stdout.strip() == "['chordal', 'chordal.pytest_plugin']"


def test_a_team_imports_its_own_files_although_this_process_has_loaded_anothers(
    chordal_client, tmp_path
):
    for name in ("earlier", "own"):
        (folder := tmp_path / name).mkdir()
        (folder / "shop_names.py").write_text(f"NAME = {name!r}")
        (folder / "work.py").write_text(
            "from shop_names import NAME\nrun = lambda assignment: NAME"
        )
    (folder / "team.yaml").write_text(
        "{name: t, supervisor: {merge: collect}, workers: {w: {function: 'work.py:run'}}}"
    )
    team_code.load(tmp_path / "earlier", "work.py:run")
    assert chordal_client(folder).run(plan=[{"id": "a", "worker": "w"}]).answer == ["own"]

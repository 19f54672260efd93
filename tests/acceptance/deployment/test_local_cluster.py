"""With no Redis set, Chordal runs its own: nothing is left running, and nothing is lost."""

import contextlib
import json
import signal
import stat
import subprocess
import sys
from unittest.mock import ANY
from urllib.parse import urlsplit

import psutil
import pytest

from harness.model import call, delegate, finish, steps, subtask
from harness.server import Server
from harness.terminal import Terminal
from harness.waiting import until
from harness.web import fetch

TEAM = """
name: home
supervisor: {plan: "tools.py:plan", merge: collect}
workers: {w: {function: "tools.py:work"}}
"""
CODE = """
def plan(job):
    return [{"id": 1}, {"id": 2, "after": [1], "input": job.goal}, {"after": [2]}]

def work(assignment):
    mark("work", os.getppid())
    if assignment.input:
        hold(assignment.input)
    return os.environ.get("FLAVOUR", "plain")
"""


@pytest.fixture
def local(cluster):
    del cluster.environment["CHORDAL_REDIS_URL"]
    yield cluster.team(TEAM, CODE)
    cluster.cli("down")


def left_running(cluster):
    home = cluster.environment["CHORDAL_HOME"]
    return [
        each.info["cmdline"]
        for each in psutil.process_iter(["environ", "cmdline", "cwd"])
        if (each.info["environ"] or {}).get("CHORDAL_HOME") == home
        or (each.info["cwd"] or "").startswith(home)
    ]


def test_two_runs_at_once_each_get_their_own_settings_and_leave_nothing_running(local):
    slow = local.spawn("run", "gate", FLAVOUR="mint")
    until(lambda: len(local.marks("work")) == 2)
    assert stat.S_IMODE((local.root / "home/redis").stat().st_mode) == 0o700
    quick = local.cli("run", "--json", FLAVOUR="lime")
    local.release("gate")

    assert (quick.json["answer"], json.loads(slow.wait().stdout)) == (["lime"] * 3, ["mint"] * 3)
    assert left_running(local) == []
    assert [job["state"] for job in local.cli("jobs", "--json").json] == ["done", "done"]
    assert "3 done" in local.cli("status", quick.json["id"][:5]).stdout
    assert left_running(local) == []


def test_a_program_that_never_closes_its_async_client_exits_quietly_and_leaves_nothing(local):
    code = "import asyncio, chordal; print(asyncio.run(chordal.AsyncClient().run()).state)"
    how = {"env": local.environment, "cwd": local.folder, "capture_output": True, "text": True}
    ran = subprocess.run([sys.executable, "-c", code], **how)
    assert (ran.stdout, ran.stderr, left_running(local)) == ("done\n", "", [])


def test_a_killed_run_leaves_nothing_running_and_its_job_resumes(local):
    run = local.spawn("run", "gate")
    until(lambda: len(local.marks("work")) == 2)
    run.kill()
    until(lambda: not left_running(local))

    local.release("gate")
    [job] = local.cli("jobs", "--json").json
    assert json.loads(local.cli("resume", job["id"]).stdout) == ["plain"] * 3
    assert len(local.marks("work")) == 4


def test_ctrl_c_pauses_the_job_and_prints_the_command_that_resumes_it(local):
    run = local.spawn("run", "gate")
    until(lambda: len(local.marks("work")) == 2 and "started" in run.log)
    run.signal(signal.SIGINT)
    until(lambda: "paused" in local.cli("jobs").stdout)
    local.release("gate")
    stopped = run.wait()
    assert (stopped.status, len(local.marks("work")), left_running(local)) == (3, 2, [])

    command = stopped.stderr.split("Go on with: chordal ")[1].split()
    assert local.cli(*command).status == 0
    assert len(local.marks("work")) == 3


def test_a_timeout_returns_and_lets_the_step_in_flight_finish(local):
    job = local.cli("submit", "gate").stdout.strip()
    seconds = 2
    while len(local.marks("work")) < 2:  # A busy machine may need it all to start the processes.
        assert local.cli("wait", job, "--timeout", seconds).status == 4
        seconds *= 2
    assert left_running(local)
    local.release("gate")
    until(lambda: not left_running(local))
    done = local.cli("wait", job, "--json").json
    assert (len(local.marks("work")), done["subtasks"][1]["crashes"]) == (3, 0)


def test_what_up_started_serves_runs_with_the_same_code_until_down(local):
    standing = local.cli("up", "--json").json
    assert local.cli("up", "--json").json == standing | {"sign_in": ANY}
    assert local.cli("run").status == 0
    assert set(local.marks("work")) == {str(standing["pid"])}

    flower = urlsplit(standing["flower"])
    assert flower.hostname == "127.0.0.1"
    assert "home.w" in fetch(flower.port, "/broker").text
    until(lambda: len(json.loads(fetch(flower.port, "/workers?json=1").text)["data"]) == 2)

    local.team(TEAM, CODE.replace("plain", "changed"))
    assert "changed" in local.cli("run").stdout
    assert left_running(local)
    assert local.cli("down", "--json").json == {"stopped": ["home"]}
    until(lambda: not left_running(local))


def test_up_starts_again_whatever_dies_and_all_ends_with_it(local):
    daemon = psutil.Process(local.cli("up", "--json").json["pid"])

    def running():
        found = {}
        for each in daemon.children():
            with contextlib.suppress(psutil.Error, IndexError):
                found[each.cmdline()[4]] = each
        return found

    commands = {"supervisor", "worker", "serve", "flower"}
    first = running()
    for command in commands:
        first[command].kill()
    until(lambda: commands <= {c for c, each in running().items() if each != first.get(c)})
    assert local.cli("run").status == 0
    daemon.kill()
    until(lambda: not left_running(local))


def test_serve_runs_its_own_cluster_and_leaves_nothing_running(local):
    server = Server(local)
    token = local.cli("token", "create", "app", "--role", "operator", "--json").json["token"]
    http = server.http(None)
    http.headers["authorization"] = f"Bearer {token}"
    job = http.post("/v1/jobs", json={}).headers["location"]
    assert http.get(job, params={"wait": 50}).json()["answer"] == ["plain"] * 3
    assert "sign-in" not in server.process.log
    server.process.signal(signal.SIGTERM)
    assert (server.process.wait().status, left_running(local)) == (0, [])


def test_code_that_cannot_be_imported_is_reported_and_no_job_is_stored(local):
    local.team(TEAM, CODE + "import no_such_library")
    ran = local.cli("run")
    assert (ran.status, "no_such_library" in ran.stderr) == (2, True)
    assert "Traceback" not in ran.stderr
    assert local.cli("jobs", "--json").json == []


def test_with_no_key_a_refused_download_names_the_alternatives(local):
    unset = dict.fromkeys(["CHORDAL_TEAM", "CHORDAL_MODEL", "OPENAI_API_KEY"])
    (local.folder / "team.yaml").unlink()
    ran = local.cli("run", "Hello.", HF_HOME=local.root / "hub", **unset)
    assert ran.status == 2
    assert all(part in ran.stderr for part in ("Qwen3-4B", "ANTHROPIC_API_KEY", "local:PATH.gguf"))


def test_a_terminal_shows_a_tree_asks_on_the_spot_and_obeys_no_text(cluster, model):
    hostile = "[bold red]x[/] \x1b]0;owned\x07"
    model.supervisor = steps(delegate(subtask("a", "w", hostile)), finish(hostile))
    model.worker = steps(call("pay", to=hostile), "Paid.")
    cluster.team(
        "{name: t, workers: {w: {tools: [{use: 'tools.py:pay', approval: true}]}}}",
        "def pay(to: str): mark('pay')",
    ).start()
    terminal = Terminal([sys.executable, "-m", "chordal", "run", "Pay."], cluster)
    until(lambda: "y to approve" in terminal.screen)
    terminal.type("y\n")

    assert terminal.wait() == 0
    assert len(cluster.marks("pay")) == 1
    assert all(part in terminal.screen for part in ("Round 1: 1 done", "✓ a", "[bold red]x[/]"))
    assert "\x1b]0;" not in terminal.screen

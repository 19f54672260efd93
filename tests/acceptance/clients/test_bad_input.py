"""A user's mistake gets its file, line and cause, status 2 and no traceback. Nothing is stored."""

import json
import subprocess
import sys

import pytest

import chordal

TEAM = """
name: fine
models: {small: "openai-chat:m"}
workers:
  adder: {function: "tools.py:add"}
"""
CODE = "def add(assignment): return assignment.input"
BOMB = "a: &a [x,x,x,x,x,x,x,x,x]\n" + "".join(
    f"{new}: &{new} [{','.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


def refused(cluster, *words):
    before = len(cluster.client.jobs())
    ran = cluster.cli(*words, "--json")
    assert (ran.status, len(cluster.client.jobs())) == (2, before)
    assert "Traceback" not in ran.stderr
    assert ran.json["error"] == ran.stderr.strip()
    return ran.stderr


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("models: {small: 'openai:m'}\nworkers:\n  w:\n    model: smal", 4, 'mean "small"'),
        ("workers:\n  w:\n    instrctions: Hi.", 3, 'mean "instructions"'),
        ("workers:\n  w: {}\n  w: {}", 3, '"w" is repeated'),
        ("workers:\n  w:\n\ttries: 2", 3, "not tabs"),
        ("workers:\n  w:\n    description: Does this: and that", 3, "quote text"),
        ("workers:\n  w:\n    function: tools.py:ad", 3, 'mean "add"'),
        ("workers:\n  w:\n    function: tool.py:add", 3, 'mean "tools.py"'),
        ("workers:\n  w:\n    tools:\n      - Raed", 4, 'mean "Read"'),
        ("workers:\n  w:\n    tries: 0", 3, "greater than or equal to 1"),
        ("workers:\n  w:\n    command: [ls]\n    model: local", 2, 'take no "model"'),
        ("workers:\n  supervisor: {}", 2, "is taken"),
        ("workers:\n  w:\n    description: ${NOT_SET}", 3, "NOT_SET is not set"),
        ("workers:\n  w:\n    model: antropic:claude", 3, 'mean "anthropic:claude"'),
        ("workers:\n  w:\n    output: {type: thing}", 3, "not a JSON Schema"),
        ("workers:\n  w:\n    team: nowhere", 3, "no team file"),
        ("- a\n- list", 1, "is a mapping"),
    ],
)
def test_a_mistake_in_a_team_file(running, text, line, cause):
    said = refused(running, "submit", "Go.", "--team", running.write("bad.yaml", text))
    assert f"bad.yaml:{line}: " in said
    assert cause in said


@pytest.mark.parametrize(
    ("flag", "name", "text", "wanted"),
    [
        ("--plan", "p.json", '[{"id": "a"},\n {"worker": "ader"}]', ["p.json:2", 'mean "adder"']),
        ("--plan", "p.yaml", "subtasks:\n- id: a\n- after: [b]", ["p.yaml:3", "does not exist"]),
        ("--plan", "p.yaml", "- {id: a, after: [a]}", ["p.yaml:1", "cycle"]),
        ("--plan", "p.yaml", "- files: [../up]", ["p.yaml:1", "inside the workspace"]),
        ("--plan", "p.json", "[]", ["p.json:1", "empty"]),
        ("--input", "i.json", '{"a": 1,\n "a": 2}', ["i.json:2", "repeated"]),
        ("--input", "i.json", '{"a":\n 1,}', ["i.json:2", "not valid JSON"]),
        ("--input", "i.json", '["\\" NaN", 0.5,\nNaN]', ["i.json:2", "cannot hold NaN"]),
        ("--context", "c.json", '{"a":\n\n-Infinity}', ["c.json:3", "cannot hold -Infinity"]),
        ("--plan", "p.json", '[\n{"input": 1e999}]', ["p.json:2", "cannot hold 1e999"]),
        ("--input", "i.json", "[" * 100_000, ["nested deeper"]),
        ("--input", "i.yaml", BOMB, ["i.yaml:", "limit"]),
        ("--input", "i.txt", "x" * 33 * 2**20, ["i.txt", "32 MB"]),
        ("--context", "c.json", "[1]", ["c.json:1", "JSON object"]),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_mistake_in_a_plan_input_or_context(running, flag, name, text, wanted):
    said = refused(running, "submit", "Go.", flag, running.write(name, text))
    assert all(part in said for part in wanted), said


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["submit"], "Give the job a goal"),
        (["submit", "Go.", "--limit", "round=3"], 'mean "rounds"'),
        (["submit", "Go.", "--limit", "usd=-1"], "greater than or equal to 0"),
        (["submit", "Go.", "--input", "absent.json"], "No such file"),
        (["submit", "Go.", "--workspace", "absent"], "not a folder"),
        (["submit", "Go.", "--follow", "zzzz"], "No job"),
        (["submit", "Go.", "--model", "gpt"], "provider:model"),
        (["submit", "Go.", "--redis", "localhost"], "redis://"),
        (["submit", "Go.", "--colour"], "--help"),
        (["worker", "ader"], 'mean "adder"'),
        (["approve", "zzzz"], "chordal inbox"),
        (["init"], "already has"),
        (["init", "reveiw"], 'mean "review"'),
    ],
)
def test_a_mistake_on_the_command_line(running, words, cause):
    assert cause in refused(running, *words)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_as_windows_saves_them_read_like_clean_ones(running, encoding):
    folder = running.folder / f"é {encoding}"
    folder.mkdir()
    team = "name: fine\nsupervisor: {merge: collect}\nworkers:\n  adder: {description: Añade.}\n"
    files = {"team.yaml": team, "plan.json": '[{"input":\n"café"}]', "in.txt": "one\ntwo"}
    for name, text in files.items():
        (folder / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))

    with chordal.Client(folder, redis=running.redis.url) as client:
        assert client.team().workers[0].description == "Añade."
        job = client.run(plan=folder / "plan.json", input=folder / "in.txt")
    assert job.subtasks[0].output == "café"


def test_submit_and_team_import_no_code_and_need_no_process_or_key(cluster):
    cluster.team(TEAM, CODE + "\nmark('imported')")
    unset = dict.fromkeys(["CHORDAL_MODEL", "OPENAI_API_KEY"])
    submitted = cluster.cli("--json", "submit", "-", stdin="From stdin.\n", **unset).json
    assert (submitted["state"], submitted["goal"]) == ("pending", "From stdin.")
    view = cluster.cli("team", "--json", CHORDAL_REDIS_URL=None, **unset).json
    assert (view["workers"][0]["queue"], view["mcp_servers"]) == ("fine.adder", [])
    assert (cluster.marks("imported"), (cluster.root / "home").exists()) == ([], False)


def test_a_worker_refuses_a_message_that_is_not_json(running):
    message = {
        "body": "Y29zCm1rZGlyCihWcGlja2xlZAp0Ui4=",  # A pickle that makes the folder "pickled".
        "content-type": "application/x-python-serialize",
        "content-encoding": "binary",
        "headers": {"task": "chordal.subtask", "id": "1"},
        "properties": {"body_encoding": "base64", "delivery_tag": "1", "delivery_info": {}},
    }
    running.redis.client.lpush("fine.adder", json.dumps(message))
    assert running.run(plan=[{"input": 1}]).subtasks[0].output == 1
    assert not (running.folder / "pickled").exists()


def test_help_and_status_import_nothing_slow(running):
    job = running.submit()
    slow = ("celery", "pydantic_ai", "rich", "openai", "rattler", "numpy", "mcp")
    for words in (["--help"], ["status", job], ["jobs"]):
        command = [sys.executable, "-X", "importtime", "-m", "chordal", *words]
        ran = subprocess.run(
            command, env=running.environment, cwd=running.folder, capture_output=True, text=True
        )
        imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
        assert (ran.returncode, "typer" in imported, imported & set(slow)) == (0, True, set())

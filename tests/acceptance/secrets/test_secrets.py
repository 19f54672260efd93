"""Keys are hidden where text comes in, and what the user submitted is never rewritten."""

import json

import pytest

from harness.model import Failure, call, steps, subtask

KEY = 'tok|9f"e/+é\\Zq81xYw'
VARIABLES = {"SHOP_API_KEY": KEY}
FILES = {
    ".mcp.json": json.dumps(
        {"mcpServers": {"jira": {"command": "true", "env": {"JIRA_PROJECT_KEY": "CHECKOUT2"}}}}
    )
}
TEAM = """
name: vault
import: [.mcp.json]
supervisor: {merge: collect}
workers:
  agent: {tools: [tools.py:leak, tools.py:fail], tries: 1}
  returns: {function: "tools.py:leak"}
  raises: {function: "tools.py:fail", tries: 1}
  prints: {command: [sh, -c, 'printenv SHOP_API_KEY']}
  complains: {command: [sh, -c, 'printenv SHOP_API_KEY >&2; exit 1'], tries: 1}
  echo: {function: "tools.py:echo"}
"""
CODE = """
import json
from urllib.parse import quote, quote_plus

def leak(_: str = "") -> str:
    key = os.environ["SHOP_API_KEY"]
    forms = [key, json.dumps(key), repr(key), quote(key, safe=""), quote_plus(key)]
    return " ".join([*forms, quote(json.dumps(key)), str(key.encode())])

def fail(_: str = "") -> str:
    raise ValueError(leak())

def echo(assignment):
    mark("given", assignment.input)
    return f"{assignment.instruction} {assignment.input}"
"""


def assert_hidden(running, model):
    stored = running.redis.everything()
    assert b"[hidden]" in stored
    assert b"Zq81xYw" not in stored
    assert "Zq81xYw" not in running.logs() + "".join(asked.text for asked in model.asked)


@pytest.mark.parametrize("worker", ["returns", "raises", "prints", "complains"])
def test_a_key_from_a_function_or_command_is_hidden_in_every_form(running, model, worker):
    (done,) = running.run(plan=[subtask("a", worker)]).subtasks
    assert "[hidden]" in (done.output or done.error)
    assert_hidden(running, model)


def test_a_key_from_a_tool_or_a_provider_is_hidden(running, model):
    model.worker = steps([call("leak"), call("fail")], Failure(400, f"Bad key {KEY}."))
    (done,) = running.run(plan=[subtask("a", "agent")]).subtasks
    assert [result.count("[hidden]") for result in model.asked[1].results] == [7, 7]
    assert "Bad key [hidden]" in done.error
    assert_hidden(running, model)


def test_what_was_submitted_is_never_rewritten(running):
    plan = [subtask("CHECKOUT2", "echo", "Close CHECKOUT2:", input="CHECKOUT2-41")]
    job = running.run("Tidy CHECKOUT2", plan=plan)
    assert (job.goal, job.subtasks[0].id) == ("Tidy CHECKOUT2", "CHECKOUT2")
    assert running.marks("given") == ["CHECKOUT2-41"]
    assert job.answer == ["Close CHECKOUT2: CHECKOUT2-41"]


def test_workspaces_and_the_index_leave_out_and_name_the_same_credential_files(running):
    for name in (".netrc", ".ssh/config", "deep/.aws/credentials", ".env", "id_rsa"):
        running.write(f"project/{name}", "password hunter2-of-the-project")
    folder = running.write("project/notes.txt", "Notes.").parent
    plan = running.write("plan.json", '[{"worker": "echo"}]')
    submitted = running.cli("run", "--plan", plan, "--workspace", folder)
    indexed = running.cli("index", folder)
    for name in (".netrc", ".ssh", ".aws", ".env", "id_rsa"):
        assert name in submitted.stderr
        assert name in indexed.stdout + indexed.stderr
    assert b"hunter2-of" not in running.redis.everything()
